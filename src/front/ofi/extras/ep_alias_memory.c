/* An alias's reads, writes and atomics. A list that is unfit to be measured gets a range of length
 * 0, and the endpoint then refuses the list. */
#include "front/ofi/extras/ep_alias.h"
#include "front/ofi/transfer/post.h"

static struct fi_rma_iov byte_range(const struct iovec *iov, size_t count, uint64_t offset,
                                    uint64_t key)
{
    return (struct fi_rma_iov){offset, rs_parts_fit(iov, count) ? rs_iov_size(iov, count) : 0, key};
}

static ssize_t read_vector(struct fid_ep *fid, const struct iovec *iov, void **descs, size_t count,
                           fi_addr_t address, uint64_t offset, uint64_t key, void *context)
{
    struct fi_rma_iov range = byte_range(iov, count, offset, key);
    struct fi_msg_rma message = {iov, descs, count, address, &range, 1, context, 0};

    return fi_readmsg(rs_aliased(fid), &message, rs_ep_alias_of(fid)->transmit_flags);
}

static ssize_t read_buffer(struct fid_ep *fid, void *buffer, size_t size, void *desc,
                           fi_addr_t address, uint64_t offset, uint64_t key, void *context)
{
    return read_vector(fid, &(struct iovec){buffer, size}, &desc, 1, address, offset, key, context);
}

static ssize_t write_vector(struct fid_ep *fid, const struct iovec *iov, void **descs, size_t count,
                            fi_addr_t address, uint64_t offset, uint64_t key, void *context)
{
    struct fi_rma_iov range = byte_range(iov, count, offset, key);
    struct fi_msg_rma message = {iov, descs, count, address, &range, 1, context, 0};

    return fi_writemsg(rs_aliased(fid), &message, rs_ep_alias_of(fid)->transmit_flags);
}

static ssize_t write_buffer(struct fid_ep *fid, const void *buffer, size_t size, void *desc,
                            fi_addr_t address, uint64_t offset, uint64_t key, void *context)
{
    struct iovec iov = {(void *)buffer, size};

    return write_vector(fid, &iov, &desc, 1, address, offset, key, context);
}

static ssize_t write_with_data(struct fid_ep *fid, const void *buffer, size_t size, void *desc,
                               uint64_t data, fi_addr_t address, uint64_t offset, uint64_t key,
                               void *context)
{
    struct iovec iov = {(void *)buffer, size};
    struct fi_rma_iov range = {offset, size, key};
    struct fi_msg_rma message = {&iov, &desc, 1, address, &range, 1, context, data};

    return fi_writemsg(rs_aliased(fid), &message,
                       rs_ep_alias_of(fid)->transmit_flags | FI_REMOTE_CQ_DATA);
}

RS_PASS_ON(ssize_t, rma, readmsg, (const struct fi_msg_rma *message, uint64_t flags),
           (message, flags))
RS_PASS_ON(ssize_t, rma, writemsg, (const struct fi_msg_rma *message, uint64_t flags),
           (message, flags))
RS_PASS_ON(ssize_t, rma, inject,
           (const void *buffer, size_t size, fi_addr_t address, uint64_t offset, uint64_t key),
           (buffer, size, address, offset, key))
RS_PASS_ON(ssize_t, rma, injectdata,
           (const void *buffer, size_t size, uint64_t data, fi_addr_t address, uint64_t offset,
            uint64_t key),
           (buffer, size, data, address, offset, key))

struct fi_ops_rma rs_ep_alias_rma_calls = {
    .size = sizeof rs_ep_alias_rma_calls,
    .read = read_buffer,
    .readv = read_vector,
    .readmsg = rma_readmsg,
    .write = write_buffer,
    .writev = write_vector,
    .writemsg = rma_writemsg,
    .inject = rma_inject,
    .writedata = write_with_data,
    .injectdata = rma_injectdata,
};

static struct fi_rma_ioc element_range(const struct fi_ioc *parts, size_t count, uint64_t offset,
                                       uint64_t key)
{
    struct fi_rma_ioc range = {.addr = offset, .key = key};

    for (size_t i = 0; i < count && rs_parts_fit(parts, count); i++)
        range.count += parts[i].count;
    return range;
}

static ssize_t apply_vector(struct fid_ep *fid, const struct fi_ioc *iov, void **descs,
                            size_t count, fi_addr_t address, uint64_t offset, uint64_t key,
                            enum fi_datatype type, enum fi_op op, void *context)
{
    struct fi_rma_ioc range = element_range(iov, count, offset, key);
    struct fi_msg_atomic message = {iov, descs, count, address, &range, 1, type, op, context, 0};

    return fi_atomicmsg(rs_aliased(fid), &message, rs_ep_alias_of(fid)->transmit_flags);
}

static ssize_t apply_buffer(struct fid_ep *fid, const void *buffer, size_t count, void *desc,
                            fi_addr_t address, uint64_t offset, uint64_t key, enum fi_datatype type,
                            enum fi_op op, void *context)
{
    struct fi_ioc operand = {(void *)buffer, count};

    return apply_vector(fid, &operand, &desc, 1, address, offset, key, type, op, context);
}

static ssize_t fetch_vector(struct fid_ep *fid, const struct fi_ioc *iov, void **descs,
                            size_t count, struct fi_ioc *results, void **result_descs,
                            size_t result_count, fi_addr_t address, uint64_t offset, uint64_t key,
                            enum fi_datatype type, enum fi_op op, void *context)
{
    struct fi_rma_ioc range = element_range(results, result_count, offset, key);
    struct fi_msg_atomic message = {iov, descs, count, address, &range, 1, type, op, context, 0};

    return fi_fetch_atomicmsg(rs_aliased(fid), &message, results, result_descs, result_count,
                              rs_ep_alias_of(fid)->transmit_flags);
}

static ssize_t fetch_buffer(struct fid_ep *fid, const void *buffer, size_t count, void *desc,
                            void *result, void *result_desc, fi_addr_t address, uint64_t offset,
                            uint64_t key, enum fi_datatype type, enum fi_op op, void *context)
{
    struct fi_ioc operand = {(void *)buffer, count};
    struct fi_ioc old = {result, count};

    return fetch_vector(fid, &operand, &desc, 1, &old, &result_desc, 1, address, offset, key, type,
                        op, context);
}

static ssize_t compare_vector(struct fid_ep *fid, const struct fi_ioc *iov, void **descs,
                              size_t count, const struct fi_ioc *compares, void **compare_descs,
                              size_t compare_count, struct fi_ioc *results, void **result_descs,
                              size_t result_count, fi_addr_t address, uint64_t offset, uint64_t key,
                              enum fi_datatype type, enum fi_op op, void *context)
{
    struct fi_rma_ioc range = element_range(results, result_count, offset, key);
    struct fi_msg_atomic message = {iov, descs, count, address, &range, 1, type, op, context, 0};

    return fi_compare_atomicmsg(rs_aliased(fid), &message, compares, compare_descs, compare_count,
                                results, result_descs, result_count,
                                rs_ep_alias_of(fid)->transmit_flags);
}

static ssize_t compare_buffer(struct fid_ep *fid, const void *buffer, size_t count, void *desc,
                              const void *compare, void *compare_desc, void *result,
                              void *result_desc, fi_addr_t address, uint64_t offset, uint64_t key,
                              enum fi_datatype type, enum fi_op op, void *context)
{
    struct fi_ioc operand = {(void *)buffer, count};
    struct fi_ioc expected = {(void *)compare, count};
    struct fi_ioc old = {result, count};

    return compare_vector(fid, &operand, &desc, 1, &expected, &compare_desc, 1, &old, &result_desc,
                          1, address, offset, key, type, op, context);
}

RS_PASS_ON(ssize_t, atomic, writemsg, (const struct fi_msg_atomic *message, uint64_t flags),
           (message, flags))
RS_PASS_ON(ssize_t, atomic, inject,
           (const void *buffer, size_t count, fi_addr_t address, uint64_t offset, uint64_t key,
            enum fi_datatype type, enum fi_op op),
           (buffer, count, address, offset, key, type, op))
RS_PASS_ON(ssize_t, atomic, readwritemsg,
           (const struct fi_msg_atomic *message, struct fi_ioc *results, void **result_descs,
            size_t result_count, uint64_t flags),
           (message, results, result_descs, result_count, flags))
RS_PASS_ON(ssize_t, atomic, compwritemsg,
           (const struct fi_msg_atomic *message, const struct fi_ioc *compares,
            void **compare_descs, size_t compare_count, struct fi_ioc *results, void **result_descs,
            size_t result_count, uint64_t flags),
           (message, compares, compare_descs, compare_count, results, result_descs, result_count,
            flags))
RS_PASS_ON(int, atomic, writevalid, (enum fi_datatype type, enum fi_op op, size_t *count),
           (type, op, count))
RS_PASS_ON(int, atomic, readwritevalid, (enum fi_datatype type, enum fi_op op, size_t *count),
           (type, op, count))
RS_PASS_ON(int, atomic, compwritevalid, (enum fi_datatype type, enum fi_op op, size_t *count),
           (type, op, count))

struct fi_ops_atomic rs_ep_alias_atomic_calls = {
    .size = sizeof rs_ep_alias_atomic_calls,
    .write = apply_buffer,
    .writev = apply_vector,
    .writemsg = atomic_writemsg,
    .inject = atomic_inject,
    .readwrite = fetch_buffer,
    .readwritev = fetch_vector,
    .readwritemsg = atomic_readwritemsg,
    .compwrite = compare_buffer,
    .compwritev = compare_vector,
    .compwritemsg = atomic_compwritemsg,
    .writevalid = atomic_writevalid,
    .readwritevalid = atomic_readwritevalid,
    .compwritevalid = atomic_compwritevalid,
};
