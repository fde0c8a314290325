/* An alias's collectives. All but the plain barrier take flags of their own. */
#include "front/ofi/extras/ep_alias.h"

static ssize_t barrier(struct fid_ep *fid, fi_addr_t group, void *context)
{
    return rs_aliased(fid)->collective->barrier2(
        rs_aliased(fid), group,
        rs_ep_alias_of(fid)->transmit_flags & (FI_COMPLETION | FI_TRIGGER | FI_FENCE), context);
}

RS_PASS_ON(ssize_t, collective, broadcast,
           (void *buffer, size_t count, void *desc, fi_addr_t group, fi_addr_t root,
            enum fi_datatype type, uint64_t flags, void *context),
           (buffer, count, desc, group, root, type, flags, context))
RS_PASS_ON(ssize_t, collective, alltoall,
           (const void *input, size_t count, void *desc, void *result, void *result_desc,
            fi_addr_t group, enum fi_datatype type, uint64_t flags, void *context),
           (input, count, desc, result, result_desc, group, type, flags, context))
RS_PASS_ON(ssize_t, collective, allreduce,
           (const void *input, size_t count, void *desc, void *result, void *result_desc,
            fi_addr_t group, enum fi_datatype type, enum fi_op op, uint64_t flags, void *context),
           (input, count, desc, result, result_desc, group, type, op, flags, context))
RS_PASS_ON(ssize_t, collective, allgather,
           (const void *input, size_t count, void *desc, void *result, void *result_desc,
            fi_addr_t group, enum fi_datatype type, uint64_t flags, void *context),
           (input, count, desc, result, result_desc, group, type, flags, context))
RS_PASS_ON(ssize_t, collective, reduce_scatter,
           (const void *input, size_t count, void *desc, void *result, void *result_desc,
            fi_addr_t group, enum fi_datatype type, enum fi_op op, uint64_t flags, void *context),
           (input, count, desc, result, result_desc, group, type, op, flags, context))
RS_PASS_ON(ssize_t, collective, reduce,
           (const void *input, size_t count, void *desc, void *result, void *result_desc,
            fi_addr_t group, fi_addr_t root, enum fi_datatype type, enum fi_op op, uint64_t flags,
            void *context),
           (input, count, desc, result, result_desc, group, root, type, op, flags, context))
RS_PASS_ON(ssize_t, collective, scatter,
           (const void *input, size_t count, void *desc, void *result, void *result_desc,
            fi_addr_t group, fi_addr_t root, enum fi_datatype type, uint64_t flags, void *context),
           (input, count, desc, result, result_desc, group, root, type, flags, context))
RS_PASS_ON(ssize_t, collective, gather,
           (const void *input, size_t count, void *desc, void *result, void *result_desc,
            fi_addr_t group, fi_addr_t root, enum fi_datatype type, uint64_t flags, void *context),
           (input, count, desc, result, result_desc, group, root, type, flags, context))
RS_PASS_ON(ssize_t, collective, msg,
           (const struct fi_msg_collective *message, struct fi_ioc *results, void **result_descs,
            size_t result_count, uint64_t flags),
           (message, results, result_descs, result_count, flags))
RS_PASS_ON(ssize_t, collective, barrier2, (fi_addr_t group, uint64_t flags, void *context),
           (group, flags, context))

struct fi_ops_collective rs_ep_alias_collective_calls = {
    .size = sizeof rs_ep_alias_collective_calls,
    .barrier = barrier,
    .broadcast = collective_broadcast,
    .alltoall = collective_alltoall,
    .allreduce = collective_allreduce,
    .allgather = collective_allgather,
    .reduce_scatter = collective_reduce_scatter,
    .reduce = collective_reduce,
    .scatter = collective_scatter,
    .gather = collective_gather,
    .msg = collective_msg,
    .barrier2 = collective_barrier2,
};
