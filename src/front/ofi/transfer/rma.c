/* Reads and writes of a peer's memory. */
#include "front/ofi/calls.h"
#include "front/ofi/transfer/post.h"
#include "front/ofi/transfer/request.h"

#define READ_FLAGS FI_COMPLETION
#define WRITE_FLAGS (FI_COMPLETION | FI_REMOTE_CQ_DATA | FI_INJECT)

static bool same_size(const struct rs_rma *rma)
{
    size_t left = rs_iov_size(rma->iov, rma->count);

    for (size_t i = 0; i < rma->remote_count; i++)
        if (__builtin_sub_overflow(left, rma->remote[i].len, &left))
            return false;
    return left == 0;
}

static int check(const struct rs_rma *rma)
{
    if (!rs_parts_fit(rma->iov, rma->count) || !rs_parts_fit(rma->remote, rma->remote_count) ||
        rma->remote_count == 0 || !same_size(rma))
        return -FI_EINVAL;
    if ((rma->flags & FI_INJECT) && rs_iov_size(rma->iov, rma->count) > RS_INJECT_SIZE)
        return -FI_EMSGSIZE;
    return 0;
}

/* `direction` is FI_READ or FI_WRITE. The flags are complete, but may include some that do not
 * apply. */
static ssize_t post(struct fid_ep *fid, uint64_t direction, const struct fi_msg_rma *message,
                    uint64_t flags)
{
    struct rs_endpoint *endpoint = rs_endpoint_of(fid);
    struct rs_rma rma = {
        .iov = message->msg_iov,
        .count = message->iov_count,
        .remote = message->rma_iov,
        .remote_count = message->rma_iov_count,
        .data = flags & FI_REMOTE_CQ_DATA ? message->data : 0,
        .flags = flags & (direction == FI_READ ? READ_FLAGS : WRITE_FLAGS),
        .context = message->context,
    };
    int result = flags & RS_REFUSED_FLAGS ? -FI_EBADFLAGS : check(&rma);
    fi_addr_t address = message->addr;
    struct rs_peer *peer;

    if (rs_unlikely(flags & RS_WAITING_FLAGS) && result == 0)
        return rs_request_post(&(struct rs_request){
            endpoint->origin, direction == FI_READ ? RS_REQUEST_READ : RS_REQUEST_WRITE,
            message->addr, flags, message->context, .rma = rma});
    if (result == 0)
        result = rs_post_begin_with(endpoint, direction, &address);
    if (result)
        return result;
    peer = endpoint->peers[address];
    result = direction == FI_READ ? rs_engine_read(peer, &rma) : rs_engine_write(peer, &rma);
    return rs_post_end(endpoint, result);
}

/* For the calls that name one range of the peer's, as long as all the local parts together. */
static ssize_t post_to_range(struct fid_ep *fid, uint64_t direction, struct fi_msg_rma message,
                             uint64_t offset, uint64_t key, uint64_t flags)
{
    struct fi_rma_iov range = {.addr = offset, .key = key};

    if (!rs_parts_fit(message.msg_iov, message.iov_count))
        return -FI_EINVAL;
    range.len = rs_iov_size(message.msg_iov, message.iov_count);
    message.rma_iov = &range;
    message.rma_iov_count = 1;
    return post(fid, direction, &message, flags);
}

static struct fi_msg_rma local_part(const struct iovec *iov, size_t count, fi_addr_t address,
                                    uint64_t data, void *context)
{
    return (struct fi_msg_rma){
        .msg_iov = iov, .iov_count = count, .addr = address, .data = data, .context = context};
}

static ssize_t read_vector(struct fid_ep *fid, const struct iovec *iov, RS_UNUSED void **descs,
                           size_t count, fi_addr_t address, uint64_t offset, uint64_t key,
                           void *context)
{
    return post_to_range(fid, FI_READ, local_part(iov, count, address, 0, context), offset, key,
                         rs_endpoint_of(fid)->transmit.flags);
}

static ssize_t read_buffer(struct fid_ep *fid, void *buffer, size_t size, RS_UNUSED void *desc,
                           fi_addr_t address, uint64_t offset, uint64_t key, void *context)
{
    return read_vector(fid, &(struct iovec){buffer, size}, NULL, 1, address, offset, key, context);
}

static ssize_t read_message(struct fid_ep *fid, const struct fi_msg_rma *message, uint64_t flags)
{
    return post(fid, FI_READ, message, flags | rs_endpoint_of(fid)->transmit.forced);
}

static ssize_t write_vector(struct fid_ep *fid, const struct iovec *iov, RS_UNUSED void **descs,
                            size_t count, fi_addr_t address, uint64_t offset, uint64_t key,
                            void *context)
{
    return post_to_range(fid, FI_WRITE, local_part(iov, count, address, 0, context), offset, key,
                         rs_endpoint_of(fid)->transmit.flags);
}

static ssize_t write_buffer(struct fid_ep *fid, const void *buffer, size_t size,
                            RS_UNUSED void *desc, fi_addr_t address, uint64_t offset, uint64_t key,
                            void *context)
{
    struct iovec iov = {(void *)buffer, size};

    return write_vector(fid, &iov, NULL, 1, address, offset, key, context);
}

static ssize_t write_with_data(struct fid_ep *fid, const void *buffer, size_t size,
                               RS_UNUSED void *desc, uint64_t data, fi_addr_t address,
                               uint64_t offset, uint64_t key, void *context)
{
    struct iovec iov = {(void *)buffer, size};

    return post_to_range(fid, FI_WRITE, local_part(&iov, 1, address, data, context), offset, key,
                         rs_endpoint_of(fid)->transmit.flags | FI_REMOTE_CQ_DATA);
}

static ssize_t write_message(struct fid_ep *fid, const struct fi_msg_rma *message, uint64_t flags)
{
    return post(fid, FI_WRITE, message, flags | rs_endpoint_of(fid)->transmit.forced);
}

static ssize_t inject(struct fid_ep *fid, const void *buffer, size_t size, fi_addr_t address,
                      uint64_t offset, uint64_t key)
{
    struct iovec iov = {(void *)buffer, size};

    return post_to_range(fid, FI_WRITE, local_part(&iov, 1, address, 0, NULL), offset, key,
                         FI_INJECT);
}

static ssize_t inject_with_data(struct fid_ep *fid, const void *buffer, size_t size, uint64_t data,
                                fi_addr_t address, uint64_t offset, uint64_t key)
{
    struct iovec iov = {(void *)buffer, size};

    return post_to_range(fid, FI_WRITE, local_part(&iov, 1, address, data, NULL), offset, key,
                         FI_INJECT | FI_REMOTE_CQ_DATA);
}

struct fi_ops_rma rs_rma_calls = {
    .size = sizeof rs_rma_calls,
    .read = read_buffer,
    .readv = read_vector,
    .readmsg = read_message,
    .write = write_buffer,
    .writev = write_vector,
    .writemsg = write_message,
    .inject = inject,
    .writedata = write_with_data,
    .injectdata = inject_with_data,
};
