/* Untagged messages. */
#include "front/ofi/calls.h"
#include "front/ofi/transfer/post.h"
#include "front/ofi/transfer/request.h"

static ssize_t receive_vector(struct fid_ep *fid, const struct iovec *iov, RS_UNUSED void **descs,
                              size_t count, fi_addr_t source, void *context)
{
    struct rs_receive receive = {
        .iov = iov,
        .count = count,
        .flags = rs_endpoint_of(fid)->receive.flags | FI_MSG,
        .context = context,
    };

    return rs_post_receive(fid, source, &receive);
}

static ssize_t receive_buffer(struct fid_ep *fid, void *buffer, size_t size, RS_UNUSED void *desc,
                              fi_addr_t source, void *context)
{
    return receive_vector(fid, &(struct iovec){buffer, size}, NULL, 1, source, context);
}

static ssize_t receive_message(struct fid_ep *fid, const struct fi_msg *message, uint64_t flags)
{
    struct rs_receive receive = {
        .iov = message->msg_iov,
        .count = message->iov_count,
        .flags = (flags & RS_RECEIVE_DEFAULTS) | rs_endpoint_of(fid)->receive.forced | FI_MSG,
        .context = message->context,
    };

    if (flags & (RS_REFUSED_FLAGS | RS_WAITING_FLAGS | RS_PROBE_FLAGS))
        return rs_request_receive(fid, message->addr, flags, receive);
    return rs_post_receive(fid, message->addr, &receive);
}

static ssize_t send_buffer(struct fid_ep *fid, const void *buffer, size_t size,
                           RS_UNUSED void *desc, fi_addr_t address, void *context)
{
    struct iovec iov = {(void *)buffer, size};

    return rs_post_send_parts(fid, FI_MSG, &iov, 1, address, 0, 0, context);
}

static ssize_t send_with_data(struct fid_ep *fid, const void *buffer, size_t size,
                              RS_UNUSED void *desc, uint64_t data, fi_addr_t address, void *context)
{
    struct iovec iov = {(void *)buffer, size};

    return rs_post_send_parts(fid, FI_MSG | FI_REMOTE_CQ_DATA, &iov, 1, address, 0, data, context);
}

static ssize_t send_vector(struct fid_ep *fid, const struct iovec *iov, RS_UNUSED void **descs,
                           size_t count, fi_addr_t address, void *context)
{
    return rs_post_send_parts(fid, FI_MSG, iov, count, address, 0, 0, context);
}

static ssize_t send_message(struct fid_ep *fid, const struct fi_msg *message, uint64_t flags)
{
    struct rs_send send = {
        .iov = message->msg_iov,
        .count = message->iov_count,
        .data = flags & FI_REMOTE_CQ_DATA ? message->data : 0,
        .flags = rs_send_flags_from(fid, FI_MSG, flags),
        .context = message->context,
    };

    if (flags & (RS_REFUSED_FLAGS | RS_WAITING_FLAGS))
        return rs_request_send(fid, message->addr, flags, send);
    return rs_post_send(fid, message->addr, &send);
}

static ssize_t inject(struct fid_ep *fid, const void *buffer, size_t size, fi_addr_t address)
{
    return rs_post_inject(fid, address, buffer, size, 0, 0, FI_MSG);
}

static ssize_t inject_with_data(struct fid_ep *fid, const void *buffer, size_t size, uint64_t data,
                                fi_addr_t address)
{
    return rs_post_inject(fid, address, buffer, size, 0, data, FI_MSG | FI_REMOTE_CQ_DATA);
}

struct fi_ops_msg rs_msg_calls = {
    .size = sizeof rs_msg_calls,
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
