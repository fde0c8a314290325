/* Tagged messages. */
#include "front/ofi/calls.h"
#include "front/ofi/transfer/post.h"
#include "front/ofi/transfer/request.h"

RS_INLINE ssize_t receive_parts(struct fid_ep *fid, const struct iovec *iov, size_t count,
                                fi_addr_t source, uint64_t tag, uint64_t ignore, void *context)
{
    struct rs_receive receive = {
        .iov = iov,
        .count = count,
        .tag = tag,
        .ignore = ignore,
        .flags = (rs_endpoint_of(fid)->receive.flags & FI_COMPLETION) | FI_TAGGED,
        .context = context,
    };

    return rs_post_receive(fid, source, &receive);
}

static ssize_t receive_buffer(struct fid_ep *fid, void *buffer, size_t size, RS_UNUSED void *desc,
                              fi_addr_t source, uint64_t tag, uint64_t ignore, void *context)
{
    return receive_parts(fid, &(struct iovec){buffer, size}, 1, source, tag, ignore, context);
}

static ssize_t receive_vector(struct fid_ep *fid, const struct iovec *iov, RS_UNUSED void **descs,
                              size_t count, fi_addr_t source, uint64_t tag, uint64_t ignore,
                              void *context)
{
    return receive_parts(fid, iov, count, source, tag, ignore, context);
}

static ssize_t receive_message(struct fid_ep *fid, const struct fi_msg_tagged *message,
                               uint64_t flags)
{
    struct rs_endpoint *endpoint = rs_endpoint_of(fid);
    struct rs_receive receive = {
        .iov = message->msg_iov,
        .count = message->iov_count,
        .tag = message->tag,
        .ignore = message->ignore,
        .flags = (flags & (FI_COMPLETION | RS_PROBE_FLAGS)) | endpoint->receive.forced | FI_TAGGED,
        .context = message->context,
    };

    if (flags & (RS_REFUSED_FLAGS | RS_WAITING_FLAGS | FI_MULTI_RECV))
        return flags & FI_MULTI_RECV ? -FI_EBADFLAGS
                                     : rs_request_receive(fid, message->addr, flags, receive);
    if (flags & RS_PROBE_FLAGS)
        return rs_post_probe(endpoint, message->addr, &receive);
    return rs_post_receive(fid, message->addr, &receive);
}

static ssize_t send_buffer(struct fid_ep *fid, const void *buffer, size_t size,
                           RS_UNUSED void *desc, fi_addr_t address, uint64_t tag, void *context)
{
    struct iovec iov = {(void *)buffer, size};

    return rs_post_send_parts(fid, FI_TAGGED, &iov, 1, address, tag, 0, context);
}

static ssize_t send_with_data(struct fid_ep *fid, const void *buffer, size_t size,
                              RS_UNUSED void *desc, uint64_t data, fi_addr_t address, uint64_t tag,
                              void *context)
{
    struct iovec iov = {(void *)buffer, size};

    return rs_post_send_parts(fid, FI_TAGGED | FI_REMOTE_CQ_DATA, &iov, 1, address, tag, data,
                              context);
}

static ssize_t send_vector(struct fid_ep *fid, const struct iovec *iov, RS_UNUSED void **descs,
                           size_t count, fi_addr_t address, uint64_t tag, void *context)
{
    return rs_post_send_parts(fid, FI_TAGGED, iov, count, address, tag, 0, context);
}

static ssize_t send_message(struct fid_ep *fid, const struct fi_msg_tagged *message, uint64_t flags)
{
    struct rs_send send = {
        .iov = message->msg_iov,
        .count = message->iov_count,
        .tag = message->tag,
        .data = flags & FI_REMOTE_CQ_DATA ? message->data : 0,
        .flags = rs_send_flags_from(fid, FI_TAGGED, flags),
        .context = message->context,
    };

    if (flags & (RS_REFUSED_FLAGS | RS_WAITING_FLAGS))
        return rs_request_send(fid, message->addr, flags, send);
    return rs_post_send(fid, message->addr, &send);
}

static ssize_t inject(struct fid_ep *fid, const void *buffer, size_t size, fi_addr_t address,
                      uint64_t tag)
{
    return rs_post_inject(fid, address, buffer, size, tag, 0, FI_TAGGED);
}

static ssize_t inject_with_data(struct fid_ep *fid, const void *buffer, size_t size, uint64_t data,
                                fi_addr_t address, uint64_t tag)
{
    return rs_post_inject(fid, address, buffer, size, tag, data, FI_TAGGED | FI_REMOTE_CQ_DATA);
}

struct fi_ops_tagged rs_tagged_calls = {
    .size = sizeof rs_tagged_calls,
    .recv = receive_buffer,
    .recvv = receive_vector,
    .recvmsg = receive_message,
    .send = send_buffer,
    .sendv = send_vector,
    .sendmsg = send_message,
    .inject = inject,
    .senddata = send_with_data,
    .injectdata = inject_with_data,
};
