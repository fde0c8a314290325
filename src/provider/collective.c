/* Collective calls, which are all refused: libfabric's wrappers would call through a missing table.
 */
#include "provider/calls.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

static ssize_t no_barrier(struct fid_ep *fid, fi_addr_t group, void *context)
{
    return -FI_ENOSYS;
}

static ssize_t no_barrier_with_flags(struct fid_ep *fid, fi_addr_t group, uint64_t flags,
                                     void *context)
{
    return -FI_ENOSYS;
}

static ssize_t no_broadcast(struct fid_ep *fid, void *buffer, size_t count, void *desc,
                            fi_addr_t group, fi_addr_t root, enum fi_datatype type, uint64_t flags,
                            void *context)
{
    return -FI_ENOSYS;
}

static ssize_t no_exchange(struct fid_ep *fid, const void *buffer, size_t count, void *desc,
                           void *result, void *result_desc, fi_addr_t group, enum fi_datatype type,
                           uint64_t flags, void *context)
{
    return -FI_ENOSYS;
}

static ssize_t no_rooted_exchange(struct fid_ep *fid, const void *buffer, size_t count, void *desc,
                                  void *result, void *result_desc, fi_addr_t group, fi_addr_t root,
                                  enum fi_datatype type, uint64_t flags, void *context)
{
    return -FI_ENOSYS;
}

static ssize_t no_reduction(struct fid_ep *fid, const void *buffer, size_t count, void *desc,
                            void *result, void *result_desc, fi_addr_t group, enum fi_datatype type,
                            enum fi_op op, uint64_t flags, void *context)
{
    return -FI_ENOSYS;
}

static ssize_t no_rooted_reduction(struct fid_ep *fid, const void *buffer, size_t count, void *desc,
                                   void *result, void *result_desc, fi_addr_t group, fi_addr_t root,
                                   enum fi_datatype type, enum fi_op op, uint64_t flags,
                                   void *context)
{
    return -FI_ENOSYS;
}

static ssize_t no_message(struct fid_ep *fid, const struct fi_msg_collective *message,
                          struct fi_ioc *results, void **result_descs, size_t result_count,
                          uint64_t flags)
{
    return -FI_ENOSYS;
}

struct fi_ops_collective rs_collective_calls = {
    .size = sizeof rs_collective_calls,
    .barrier = no_barrier,
    .broadcast = no_broadcast,
    .alltoall = no_exchange,
    .allreduce = no_reduction,
    .allgather = no_exchange,
    .reduce_scatter = no_reduction,
    .reduce = no_rooted_reduction,
    .scatter = no_rooted_exchange,
    .gather = no_rooted_exchange,
    .msg = no_message,
    .barrier2 = no_barrier_with_flags,
};
