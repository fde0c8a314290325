/* Atomic operations on a peer's memory. Programs count in elements, and the engine in bytes. */
#include "core/core.h"
#include "front/ofi/calls.h"
#include "front/ofi/transfer/post.h"
#include "front/ofi/transfer/request.h"

#define ATOMIC_FLAGS (FI_COMPLETION | FI_REMOTE_CQ_DATA | FI_INJECT)

_Static_assert((size_t)RS_ATOMIC_SIZE <= RS_INJECT_SIZE, "any atomic can be injected");

/* The three families of calls. */
enum form { PLAIN, FETCHING, COMPARING };

struct elements {
    const struct fi_ioc *parts;
    size_t count;
};

/* What a call adds to an fi_msg_atomic. */
struct extras {
    enum form form;
    struct elements compare, result;
    uint64_t flags;
};

/* Room for an operation's lists, in bytes. */
struct lists {
    struct iovec operand[RS_IOV_MOST], compare[RS_IOV_MOST], result[RS_IOV_MOST];
    struct fi_rma_iov remote[RS_IOV_MOST];
};

static bool is_valid(enum form form, enum fi_datatype type, enum fi_op op)
{
    return rs_arithmetic_valid(type, op) && rs_arithmetic_compares(op) == (form == COMPARING) &&
           (op != FI_ATOMIC_READ || form == FETCHING);
}

/* Saturates, so that no sum of a few can wrap around. */
static size_t bounded(size_t count)
{
    return rs_min(count, RS_ATOMIC_SIZE + 1);
}

static size_t total_count(struct elements list)
{
    size_t total = 0;

    for (size_t i = 0; i < list.count; i++)
        total += bounded(list.parts[i].count);
    return total;
}

/* False unless the list is well formed and covers exactly `size` bytes. */
static bool convert(struct elements list, size_t element_size, size_t size, struct iovec *iov)
{
    if (!rs_parts_fit(list.parts, list.count) || total_count(list) * element_size != size)
        return false;
    for (size_t i = 0; i < list.count; i++)
        iov[i] = (struct iovec){list.parts[i].addr, list.parts[i].count * element_size};
    return true;
}

/* Returns the bytes that the ranges cover. */
static size_t convert_remote(const struct fi_msg_atomic *message, size_t element_size,
                             struct fi_rma_iov *remote)
{
    size_t size = 0;

    for (size_t i = 0; i < message->rma_iov_count; i++) {
        const struct fi_rma_ioc *range = &message->rma_iov[i];

        remote[i] =
            (struct fi_rma_iov){range->addr, bounded(range->count) * element_size, range->key};
        size += remote[i].len;
    }
    return size;
}

static int convert_lists(const struct fi_msg_atomic *message, const struct extras *extras,
                         struct lists *lists)
{
    struct elements operand = {message->msg_iov, message->iov_count};
    size_t element_size = rs_arithmetic_size(message->datatype);
    size_t size;

    if (!rs_parts_fit(message->rma_iov, message->rma_iov_count) || message->rma_iov_count == 0)
        return -FI_EINVAL;
    size = convert_remote(message, element_size, lists->remote);
    if (size > RS_ATOMIC_SIZE)
        return -FI_EMSGSIZE;
    if (message->op != FI_ATOMIC_READ && !convert(operand, element_size, size, lists->operand))
        return -FI_EINVAL;
    if (extras->form == COMPARING && !convert(extras->compare, element_size, size, lists->compare))
        return -FI_EINVAL;
    if (extras->form != PLAIN &&
        (extras->result.count == 0 || !convert(extras->result, element_size, size, lists->result)))
        return -FI_EINVAL;
    return 0;
}

static struct rs_atomic describe(const struct fi_msg_atomic *message, const struct extras *extras,
                                 const struct lists *lists)
{
    struct rs_rma rma = {
        .iov = lists->operand,
        .count = message->op == FI_ATOMIC_READ ? 0 : message->iov_count,
        .remote = lists->remote,
        .remote_count = message->rma_iov_count,
        .data = extras->flags & FI_REMOTE_CQ_DATA ? message->data : 0,
        .flags = extras->flags & ATOMIC_FLAGS,
        .context = message->context,
    };

    return (struct rs_atomic){
        .rma = rma,
        .compare = lists->compare,
        .compare_count = extras->compare.count,
        .result = lists->result,
        .result_count = extras->result.count,
        .type = message->datatype,
        .op = message->op,
    };
}

static ssize_t post(struct fid_ep *fid, const struct fi_msg_atomic *message,
                    const struct extras *extras)
{
    struct rs_endpoint *endpoint = rs_endpoint_of(fid);
    uint64_t directions = extras->form == PLAIN ? FI_WRITE : FI_READ | FI_WRITE;
    fi_addr_t address = message->addr;
    struct rs_atomic atomic;
    struct lists lists;
    int result;

    /* FI_TAGGED would aim it at a posted receive. */
    if (extras->flags & (RS_REFUSED_FLAGS | FI_TAGGED))
        return -FI_EBADFLAGS;
    if (!is_valid(extras->form, message->datatype, message->op))
        return -FI_EOPNOTSUPP;
    result = convert_lists(message, extras, &lists);
    if (rs_unlikely(extras->flags & RS_WAITING_FLAGS) && result == 0)
        return rs_request_post(&(struct rs_request){endpoint->origin, RS_REQUEST_ATOMIC,
                                                    message->addr, extras->flags, message->context,
                                                    .atomic = describe(message, extras, &lists)});
    if (result == 0)
        result = rs_post_begin_with(endpoint, directions, &address);
    if (result)
        return result;
    atomic = describe(message, extras, &lists);
    return rs_post_end(endpoint, rs_engine_atomic(endpoint->peers[address], &atomic));
}

/* For the calls that name one range of the peer's, as long as the local lists. */
static ssize_t post_to_range(struct fid_ep *fid, struct elements operand, fi_addr_t address,
                             uint64_t offset, uint64_t key, enum fi_datatype type, enum fi_op op,
                             void *context, const struct extras *extras)
{
    struct elements measure = extras->form == PLAIN ? operand : extras->result;
    struct fi_rma_ioc range = {.addr = offset, .key = key};
    struct fi_msg_atomic message = {
        .msg_iov = operand.parts,
        .iov_count = operand.count,
        .addr = address,
        .rma_iov = &range,
        .rma_iov_count = 1,
        .datatype = type,
        .op = op,
        .context = context,
    };

    if (!rs_parts_fit(measure.parts, measure.count))
        return -FI_EINVAL;
    range.count = total_count(measure);
    return post(fid, &message, extras);
}

static ssize_t apply_vector(struct fid_ep *fid, const struct fi_ioc *iov, RS_UNUSED void **descs,
                            size_t count, fi_addr_t address, uint64_t offset, uint64_t key,
                            enum fi_datatype type, enum fi_op op, void *context)
{
    struct extras extras = {.form = PLAIN, .flags = rs_endpoint_of(fid)->transmit.flags};

    return post_to_range(fid, (struct elements){iov, count}, address, offset, key, type, op,
                         context, &extras);
}

static ssize_t apply_buffer(struct fid_ep *fid, const void *buffer, size_t count,
                            RS_UNUSED void *desc, fi_addr_t address, uint64_t offset, uint64_t key,
                            enum fi_datatype type, enum fi_op op, void *context)
{
    struct fi_ioc operand = {(void *)buffer, count};

    return apply_vector(fid, &operand, NULL, 1, address, offset, key, type, op, context);
}

static ssize_t apply_message(struct fid_ep *fid, const struct fi_msg_atomic *message,
                             uint64_t flags)
{
    struct extras extras = {.form = PLAIN, .flags = flags | rs_endpoint_of(fid)->transmit.forced};

    return post(fid, message, &extras);
}

static ssize_t inject(struct fid_ep *fid, const void *buffer, size_t count, fi_addr_t address,
                      uint64_t offset, uint64_t key, enum fi_datatype type, enum fi_op op)
{
    struct fi_ioc operand = {(void *)buffer, count};
    struct extras extras = {.form = PLAIN, .flags = FI_INJECT};

    return post_to_range(fid, (struct elements){&operand, 1}, address, offset, key, type, op, NULL,
                         &extras);
}

static ssize_t fetch_vector(struct fid_ep *fid, const struct fi_ioc *iov, RS_UNUSED void **descs,
                            size_t count, struct fi_ioc *results, RS_UNUSED void **result_descs,
                            size_t result_count, fi_addr_t address, uint64_t offset, uint64_t key,
                            enum fi_datatype type, enum fi_op op, void *context)
{
    struct extras extras = {
        .form = FETCHING,
        .result = {results, result_count},
        .flags = rs_endpoint_of(fid)->transmit.flags,
    };

    return post_to_range(fid, (struct elements){iov, count}, address, offset, key, type, op,
                         context, &extras);
}

static ssize_t fetch_buffer(struct fid_ep *fid, const void *buffer, size_t count,
                            RS_UNUSED void *desc, void *result, RS_UNUSED void *result_desc,
                            fi_addr_t address, uint64_t offset, uint64_t key, enum fi_datatype type,
                            enum fi_op op, void *context)
{
    struct fi_ioc operand = {(void *)buffer, count};
    struct fi_ioc old = {result, count};

    return fetch_vector(fid, &operand, NULL, 1, &old, NULL, 1, address, offset, key, type, op,
                        context);
}

static ssize_t fetch_message(struct fid_ep *fid, const struct fi_msg_atomic *message,
                             struct fi_ioc *results, RS_UNUSED void **result_descs,
                             size_t result_count, uint64_t flags)
{
    struct extras extras = {
        .form = FETCHING,
        .result = {results, result_count},
        .flags = flags | rs_endpoint_of(fid)->transmit.forced,
    };

    return post(fid, message, &extras);
}

static ssize_t compare_vector(struct fid_ep *fid, const struct fi_ioc *iov, RS_UNUSED void **descs,
                              size_t count, const struct fi_ioc *compares,
                              RS_UNUSED void **compare_descs, size_t compare_count,
                              struct fi_ioc *results, RS_UNUSED void **result_descs,
                              size_t result_count, fi_addr_t address, uint64_t offset, uint64_t key,
                              enum fi_datatype type, enum fi_op op, void *context)
{
    struct extras extras = {
        .form = COMPARING,
        .compare = {compares, compare_count},
        .result = {results, result_count},
        .flags = rs_endpoint_of(fid)->transmit.flags,
    };

    return post_to_range(fid, (struct elements){iov, count}, address, offset, key, type, op,
                         context, &extras);
}

static ssize_t compare_buffer(struct fid_ep *fid, const void *buffer, size_t count,
                              RS_UNUSED void *desc, const void *compare,
                              RS_UNUSED void *compare_desc, void *result,
                              RS_UNUSED void *result_desc, fi_addr_t address, uint64_t offset,
                              uint64_t key, enum fi_datatype type, enum fi_op op, void *context)
{
    struct fi_ioc operand = {(void *)buffer, count};
    struct fi_ioc expected = {(void *)compare, count};
    struct fi_ioc old = {result, count};

    return compare_vector(fid, &operand, NULL, 1, &expected, NULL, 1, &old, NULL, 1, address,
                          offset, key, type, op, context);
}

static ssize_t compare_message(struct fid_ep *fid, const struct fi_msg_atomic *message,
                               const struct fi_ioc *compares, RS_UNUSED void **compare_descs,
                               size_t compare_count, struct fi_ioc *results,
                               RS_UNUSED void **result_descs, size_t result_count, uint64_t flags)
{
    struct extras extras = {
        .form = COMPARING,
        .compare = {compares, compare_count},
        .result = {results, result_count},
        .flags = flags | rs_endpoint_of(fid)->transmit.forced,
    };

    return post(fid, message, &extras);
}

static int most_elements(enum form form, enum fi_datatype type, enum fi_op op, size_t *count)
{
    if (!is_valid(form, type, op))
        return -FI_EOPNOTSUPP;
    if (count)
        *count = RS_ATOMIC_SIZE / rs_arithmetic_size(type);
    return 0;
}

static int apply_valid(RS_UNUSED struct fid_ep *fid, enum fi_datatype type, enum fi_op op,
                       size_t *count)
{
    return most_elements(PLAIN, type, op, count);
}

static int fetch_valid(RS_UNUSED struct fid_ep *fid, enum fi_datatype type, enum fi_op op,
                       size_t *count)
{
    return most_elements(FETCHING, type, op, count);
}

static int compare_valid(RS_UNUSED struct fid_ep *fid, enum fi_datatype type, enum fi_op op,
                         size_t *count)
{
    return most_elements(COMPARING, type, op, count);
}

int rs_atomic_query(RS_UNUSED struct fid_domain *domain, enum fi_datatype type, enum fi_op op,
                    struct fi_atomic_attr *attr, uint64_t flags)
{
    enum form form = flags == FI_COMPARE_ATOMIC ? COMPARING : flags ? FETCHING : PLAIN;
    int result;

    if (flags & FI_TAGGED)
        return -FI_EOPNOTSUPP;
    if (flags && flags != FI_FETCH_ATOMIC && flags != FI_COMPARE_ATOMIC)
        return -FI_EBADFLAGS;
    result = most_elements(form, type, op, attr ? &attr->count : NULL);
    if (result == 0 && attr)
        attr->size = rs_arithmetic_size(type);
    return result;
}

struct fi_ops_atomic rs_atomic_calls = {
    .size = sizeof rs_atomic_calls,
    .write = apply_buffer,
    .writev = apply_vector,
    .writemsg = apply_message,
    .inject = inject,
    .readwrite = fetch_buffer,
    .readwritev = fetch_vector,
    .readwritemsg = fetch_message,
    .compwrite = compare_buffer,
    .compwritev = compare_vector,
    .compwritemsg = compare_message,
    .writevalid = apply_valid,
    .readwritevalid = fetch_valid,
    .compwritevalid = compare_valid,
};
