/* The collective calls: each is checked here, and then queued on its group. */
#include "core/core.h"
#include "front/ofi/calls.h"
#include "front/ofi/rdm/collective_group.h"
#include "front/ofi/transfer/post.h"

#define REFUSED_FLAGS (FI_TRIGGER | FI_FENCE | FI_COMMIT_COMPLETE | FI_INJECT | FI_REMOTE_CQ_DATA)
/* No more than this can be multiplied by the size of any group. */
#define BLOCK_MOST (SIZE_MAX / 4 / RS_MEMBERS_MOST)

/* Who must give a buffer. */
enum need { NOBODY, ROOT, EVERYONE };

static const struct shape {
    bool rooted, reduces;
    enum need input, result;
} shapes[] = {
    [FI_BARRIER] = {false, false, NOBODY, NOBODY},
    [FI_BROADCAST] = {true, false, NOBODY, EVERYONE},
    [FI_ALLTOALL] = {false, false, EVERYONE, EVERYONE},
    [FI_ALLREDUCE] = {false, true, EVERYONE, EVERYONE},
    [FI_ALLGATHER] = {false, false, EVERYONE, EVERYONE},
    [FI_REDUCE_SCATTER] = {false, true, EVERYONE, EVERYONE},
    [FI_REDUCE] = {true, true, EVERYONE, ROOT},
    [FI_SCATTER] = {true, false, ROOT, EVERYONE},
    [FI_GATHER] = {true, false, EVERYONE, ROOT},
};

/* A call as the program made it. */
struct collective_call {
    enum fi_collective_op kind;
    const void *input;
    void *result;
    size_t count;
    fi_addr_t group, root;
    enum fi_datatype type;
    enum fi_op op;
    uint64_t flags;
    void *context;
};

static bool is_supported(unsigned kind, unsigned type, unsigned op)
{
    if (kind >= rs_countof(shapes))
        return false;
    if (shapes[kind].reduces)
        return rs_reducer_for(type, op);
    return kind == FI_BARRIER || rs_arithmetic_size(type) > 0;
}

int rs_collective_query(RS_UNUSED struct fid_domain *domain, enum fi_collective_op kind,
                        struct fi_collective_attr *attr, uint64_t flags)
{
    if (!attr || attr->mode)
        return -FI_EINVAL;
    if (flags)
        return -FI_EBADFLAGS;
    if (!is_supported(kind, attr->datatype, attr->op))
        return -FI_EOPNOTSUPP;

    size_t size = kind == FI_BARRIER ? 0 : rs_arithmetic_size(attr->datatype);
    attr->datatype_attr = (struct fi_atomic_attr){.count = size ? BLOCK_MOST / size : 0, size};
    attr->max_members = RS_MEMBERS_MOST;
    return 0;
}

static bool lacks(const void *buffer, enum need need, bool is_root)
{
    return !buffer && (need == EVERYONE || (need == ROOT && is_root));
}

static int queue_on_group(struct rs_endpoint *endpoint, const struct collective_call *request)
{
    const struct shape *shape = &shapes[request->kind];
    struct rs_collective_group *group = rs_collective_find(endpoint->engine, request->group);

    if (!group)
        return -FI_EINVAL;

    struct rs_collective call = {
        .kind = request->kind,
        .type = request->type,
        .op = shape->reduces ? request->op : 0,
        .root = shape->rooted ? rs_collective_rank_of(group, request->root) : 0,
        .size = request->count * rs_arithmetic_size(request->type),
        .input = request->input,
        .result = request->result,
    };
    bool is_root = call.root == group->rank;
    if (call.root == group->size || (call.size > 0 && (lacks(call.input, shape->input, is_root) ||
                                                       lacks(call.result, shape->result, is_root))))
        return -FI_EINVAL;
    return rs_collective_post(group, &call,
                              (request->flags | endpoint->transmit.forced) & FI_COMPLETION,
                              request->context);
}

RS_INLINE ssize_t post(struct fid_ep *fid, struct collective_call request)
{
    struct rs_endpoint *endpoint = rs_endpoint_of(fid);
    int result;

    if (request.flags & REFUSED_FLAGS)
        return -FI_EBADFLAGS;
    if (!is_supported(request.kind, request.type, request.op))
        return -FI_EOPNOTSUPP;
    if (request.count > BLOCK_MOST || request.count * rs_arithmetic_size(request.type) > BLOCK_MOST)
        return -FI_EMSGSIZE;
    result = rs_post_begin(endpoint, FI_COLLECTIVE);
    return result ? result : rs_post_end(endpoint, queue_on_group(endpoint, &request));
}

static ssize_t barrier_with_flags(struct fid_ep *fid, fi_addr_t group, uint64_t flags,
                                  void *context)
{
    return post(fid, (struct collective_call){
                         .kind = FI_BARRIER, .group = group, .flags = flags, .context = context});
}

static ssize_t barrier(struct fid_ep *fid, fi_addr_t group, void *context)
{
    uint64_t flags = rs_endpoint_of(fid)->transmit.flags & (FI_COMPLETION | FI_TRIGGER | FI_FENCE);

    return barrier_with_flags(fid, group, flags, context);
}

static ssize_t broadcast(struct fid_ep *fid, void *buffer, size_t count, RS_UNUSED void *desc,
                         fi_addr_t group, fi_addr_t root, enum fi_datatype type, uint64_t flags,
                         void *context)
{
    return post(fid, (struct collective_call){FI_BROADCAST, NULL, buffer, count, group, root, type,
                                              0, flags, context});
}

static ssize_t alltoall(struct fid_ep *fid, const void *input, size_t count, RS_UNUSED void *desc,
                        void *result, RS_UNUSED void *result_desc, fi_addr_t group,
                        enum fi_datatype type, uint64_t flags, void *context)
{
    return post(fid, (struct collective_call){FI_ALLTOALL, input, result, count, group, 0, type, 0,
                                              flags, context});
}

static ssize_t allreduce(struct fid_ep *fid, const void *input, size_t count, RS_UNUSED void *desc,
                         void *result, RS_UNUSED void *result_desc, fi_addr_t group,
                         enum fi_datatype type, enum fi_op op, uint64_t flags, void *context)
{
    return post(fid, (struct collective_call){FI_ALLREDUCE, input, result, count, group, 0, type,
                                              op, flags, context});
}

static ssize_t allgather(struct fid_ep *fid, const void *input, size_t count, RS_UNUSED void *desc,
                         void *result, RS_UNUSED void *result_desc, fi_addr_t group,
                         enum fi_datatype type, uint64_t flags, void *context)
{
    return post(fid, (struct collective_call){FI_ALLGATHER, input, result, count, group, 0, type, 0,
                                              flags, context});
}

static ssize_t reduce_scatter(struct fid_ep *fid, const void *input, size_t count,
                              RS_UNUSED void *desc, void *result, RS_UNUSED void *result_desc,
                              fi_addr_t group, enum fi_datatype type, enum fi_op op, uint64_t flags,
                              void *context)
{
    return post(fid, (struct collective_call){FI_REDUCE_SCATTER, input, result, count, group, 0,
                                              type, op, flags, context});
}

static ssize_t reduce(struct fid_ep *fid, const void *input, size_t count, RS_UNUSED void *desc,
                      void *result, RS_UNUSED void *result_desc, fi_addr_t group, fi_addr_t root,
                      enum fi_datatype type, enum fi_op op, uint64_t flags, void *context)
{
    return post(fid, (struct collective_call){FI_REDUCE, input, result, count, group, root, type,
                                              op, flags, context});
}

static ssize_t scatter(struct fid_ep *fid, const void *input, size_t count, RS_UNUSED void *desc,
                       void *result, RS_UNUSED void *result_desc, fi_addr_t group, fi_addr_t root,
                       enum fi_datatype type, uint64_t flags, void *context)
{
    return post(fid, (struct collective_call){FI_SCATTER, input, result, count, group, root, type,
                                              0, flags, context});
}

static ssize_t gather(struct fid_ep *fid, const void *input, size_t count, RS_UNUSED void *desc,
                      void *result, RS_UNUSED void *result_desc, fi_addr_t group, fi_addr_t root,
                      enum fi_datatype type, uint64_t flags, void *context)
{
    return post(fid, (struct collective_call){FI_GATHER, input, result, count, group, root, type, 0,
                                              flags, context});
}

/* Each side has one part at most. libfabric has no wrapper for this slot, and does not say what its
 * counts mean, so the first that is given counts as in the other calls. */
static ssize_t by_message(struct fid_ep *fid, const struct fi_msg_collective *message,
                          struct fi_ioc *results, RS_UNUSED void **result_descs,
                          size_t result_count, uint64_t flags)
{
    if (!message || message->iov_count > 1 || result_count > 1 ||
        !rs_parts_fit(message->msg_iov, message->iov_count) || !rs_parts_fit(results, result_count))
        return -FI_EINVAL;
    if (message->coll == FI_BARRIER)
        return barrier_with_flags(fid, message->coll_addr, flags, message->context);

    struct fi_ioc result = result_count ? *results : (struct fi_ioc){0};
    struct fi_ioc input = message->iov_count ? *message->msg_iov : (struct fi_ioc){0, result.count};
    return post(fid,
                (struct collective_call){message->coll, input.addr,
                                         message->coll == FI_BROADCAST ? input.addr : result.addr,
                                         input.count, message->coll_addr, message->root_addr,
                                         message->datatype, message->op, flags, message->context});
}

struct fi_ops_collective rs_collective_calls = {
    .size = sizeof rs_collective_calls,
    .barrier = barrier,
    .broadcast = broadcast,
    .alltoall = alltoall,
    .allreduce = allreduce,
    .allgather = allgather,
    .reduce_scatter = reduce_scatter,
    .reduce = reduce,
    .scatter = scatter,
    .gather = gather,
    .msg = by_message,
    .barrier2 = barrier_with_flags,
};
