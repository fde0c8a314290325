/* An alias's messages, with and without tags. */
#include "front/ofi/extras/ep_alias.h"

static ssize_t receive_vector(struct fid_ep *fid, const struct iovec *iov, void **descs,
                              size_t count, fi_addr_t source, void *context)
{
    return fi_recvmsg(rs_aliased(fid), &(struct fi_msg){iov, descs, count, source, context, 0},
                      rs_ep_alias_of(fid)->receive_flags);
}

static ssize_t receive_buffer(struct fid_ep *fid, void *buffer, size_t size, void *desc,
                              fi_addr_t source, void *context)
{
    return receive_vector(fid, &(struct iovec){buffer, size}, &desc, 1, source, context);
}

static ssize_t send_vector(struct fid_ep *fid, const struct iovec *iov, void **descs, size_t count,
                           fi_addr_t address, void *context)
{
    return fi_sendmsg(rs_aliased(fid), &(struct fi_msg){iov, descs, count, address, context, 0},
                      rs_ep_alias_of(fid)->transmit_flags);
}

static ssize_t send_buffer(struct fid_ep *fid, const void *buffer, size_t size, void *desc,
                           fi_addr_t address, void *context)
{
    return send_vector(fid, &(struct iovec){(void *)buffer, size}, &desc, 1, address, context);
}

static ssize_t send_with_data(struct fid_ep *fid, const void *buffer, size_t size, void *desc,
                              uint64_t data, fi_addr_t address, void *context)
{
    struct iovec iov = {(void *)buffer, size};

    return fi_sendmsg(rs_aliased(fid), &(struct fi_msg){&iov, &desc, 1, address, context, data},
                      rs_ep_alias_of(fid)->transmit_flags | FI_REMOTE_CQ_DATA);
}

RS_PASS_ON(ssize_t, msg, recvmsg, (const struct fi_msg *message, uint64_t flags), (message, flags))
RS_PASS_ON(ssize_t, msg, sendmsg, (const struct fi_msg *message, uint64_t flags), (message, flags))
RS_PASS_ON(ssize_t, msg, inject, (const void *buffer, size_t size, fi_addr_t address),
           (buffer, size, address))
RS_PASS_ON(ssize_t, msg, injectdata,
           (const void *buffer, size_t size, uint64_t data, fi_addr_t address),
           (buffer, size, data, address))

struct fi_ops_msg rs_ep_alias_msg_calls = {
    .size = sizeof rs_ep_alias_msg_calls,
    .recv = receive_buffer,
    .recvv = receive_vector,
    .recvmsg = msg_recvmsg,
    .send = send_buffer,
    .sendv = send_vector,
    .sendmsg = msg_sendmsg,
    .inject = msg_inject,
    .senddata = send_with_data,
    .injectdata = msg_injectdata,
};

/* FI_MULTI_RECV as a default is for untagged receives alone. */
static ssize_t receive_tagged_vector(struct fid_ep *fid, const struct iovec *iov, void **descs,
                                     size_t count, fi_addr_t source, uint64_t tag, uint64_t ignore,
                                     void *context)
{
    struct fi_msg_tagged message = {iov, descs, count, source, tag, ignore, context, 0};

    return fi_trecvmsg(rs_aliased(fid), &message,
                       rs_ep_alias_of(fid)->receive_flags & ~FI_MULTI_RECV);
}

static ssize_t receive_tagged_buffer(struct fid_ep *fid, void *buffer, size_t size, void *desc,
                                     fi_addr_t source, uint64_t tag, uint64_t ignore, void *context)
{
    struct iovec iov = {buffer, size};

    return receive_tagged_vector(fid, &iov, &desc, 1, source, tag, ignore, context);
}

static ssize_t send_tagged_vector(struct fid_ep *fid, const struct iovec *iov, void **descs,
                                  size_t count, fi_addr_t address, uint64_t tag, void *context)
{
    struct fi_msg_tagged message = {iov, descs, count, address, tag, 0, context, 0};

    return fi_tsendmsg(rs_aliased(fid), &message, rs_ep_alias_of(fid)->transmit_flags);
}

static ssize_t send_tagged_buffer(struct fid_ep *fid, const void *buffer, size_t size, void *desc,
                                  fi_addr_t address, uint64_t tag, void *context)
{
    struct iovec iov = {(void *)buffer, size};

    return send_tagged_vector(fid, &iov, &desc, 1, address, tag, context);
}

static ssize_t send_tagged_with_data(struct fid_ep *fid, const void *buffer, size_t size,
                                     void *desc, uint64_t data, fi_addr_t address, uint64_t tag,
                                     void *context)
{
    struct iovec iov = {(void *)buffer, size};
    struct fi_msg_tagged message = {&iov, &desc, 1, address, tag, 0, context, data};

    return fi_tsendmsg(rs_aliased(fid), &message,
                       rs_ep_alias_of(fid)->transmit_flags | FI_REMOTE_CQ_DATA);
}

RS_PASS_ON(ssize_t, tagged, recvmsg, (const struct fi_msg_tagged *message, uint64_t flags),
           (message, flags))
RS_PASS_ON(ssize_t, tagged, sendmsg, (const struct fi_msg_tagged *message, uint64_t flags),
           (message, flags))
RS_PASS_ON(ssize_t, tagged, inject,
           (const void *buffer, size_t size, fi_addr_t address, uint64_t tag),
           (buffer, size, address, tag))
RS_PASS_ON(ssize_t, tagged, injectdata,
           (const void *buffer, size_t size, uint64_t data, fi_addr_t address, uint64_t tag),
           (buffer, size, data, address, tag))

struct fi_ops_tagged rs_ep_alias_tagged_calls = {
    .size = sizeof rs_ep_alias_tagged_calls,
    .recv = receive_tagged_buffer,
    .recvv = receive_tagged_vector,
    .recvmsg = tagged_recvmsg,
    .send = send_tagged_buffer,
    .sendv = send_tagged_vector,
    .sendmsg = tagged_sendmsg,
    .inject = tagged_inject,
    .senddata = send_tagged_with_data,
    .injectdata = tagged_injectdata,
};
