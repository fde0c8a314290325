/* The data transfer calls of a datagram endpoint. */
#include "front/ofi/address/av.h"
#include "front/ofi/dgram/dgram.h"
#include "front/ofi/transfer/post.h"

/* Nothing comes back from the peer, and nothing travels beside the payload. */
#define REFUSED_FLAGS                                                                \
    (RS_UNPLAIN_FLAGS | RS_PROBE_FLAGS | FI_REMOTE_CQ_DATA | FI_TRIGGER | FI_FENCE | \
     FI_COMMIT_COMPLETE)

/* Enters the worker if it returns 0. */
static int begin(struct rs_endpoint *endpoint, uint64_t direction, const struct iovec *iov,
                 size_t count, uint64_t flags)
{
    if (!endpoint->usable || !(endpoint->caps & direction))
        return rs_post_refusal(endpoint);
    if (flags & REFUSED_FLAGS)
        return -FI_EBADFLAGS;
    if (!rs_parts_fit(iov, count))
        return -FI_EINVAL;
    rs_worker_enter(endpoint->worker);
    return 0;
}

static ssize_t receive(struct fid_ep *fid, const struct iovec *iov, size_t count, uint64_t flags,
                       void *context)
{
    struct rs_dgram *dgram = rs_dgram_of(&fid->fid);
    struct rs_ticket ticket = {context, flags & FI_COMPLETION};
    int result = begin(&dgram->endpoint, FI_RECV, iov, count, flags);

    if (result)
        return result;
    return rs_post_end(&dgram->endpoint, rs_dgram_receive(dgram, iov, count, ticket));
}

static ssize_t receive_vector(struct fid_ep *fid, const struct iovec *iov, RS_UNUSED void **descs,
                              size_t count, RS_UNUSED fi_addr_t source, void *context)
{
    return receive(fid, iov, count, rs_endpoint_of(fid)->receive.flags, context);
}

static ssize_t receive_buffer(struct fid_ep *fid, void *buffer, size_t size, RS_UNUSED void *desc,
                              fi_addr_t source, void *context)
{
    return receive_vector(fid, &(struct iovec){buffer, size}, NULL, 1, source, context);
}

static ssize_t receive_message(struct fid_ep *fid, const struct fi_msg *message, uint64_t flags)
{
    return receive(fid, message->msg_iov, message->iov_count,
                   flags | rs_endpoint_of(fid)->receive.forced, message->context);
}

static bool fits_datagram(const struct iovec *iov, size_t count)
{
    size_t left = RS_DATAGRAM_MOST;

    for (size_t i = 0; i < count; i++)
        if (__builtin_sub_overflow(left, iov[i].iov_len, &left))
            return false;
    return true;
}

static int find_destination(struct rs_dgram *dgram, fi_addr_t address, uint64_t flags,
                            const struct rs_ip_port **to)
{
    if (flags & FI_MULTICAST)
        return rs_multicast_find(dgram, address, to);
    *to = rs_name_table_ip_port(&dgram->endpoint.av->name_table, address);
    if (!*to || (dgram->outbox->family == AF_INET && !rs_ip_is_v4(&(*to)->ip)))
        return -FI_EINVAL;
    return 0;
}

static ssize_t send_parts(struct fid_ep *fid, const struct iovec *iov, size_t count,
                          fi_addr_t address, uint64_t flags, void *context)
{
    struct rs_dgram *dgram = rs_dgram_of(&fid->fid);
    int result = begin(&dgram->endpoint, FI_SEND, iov, count, flags);
    const struct rs_ip_port *to = NULL;

    if (result)
        return result;
    result =
        fits_datagram(iov, count) ? find_destination(dgram, address, flags, &to) : -FI_EMSGSIZE;
    if (result == 0)
        result = rs_dgram_send(dgram, to, iov, count, (struct rs_ticket){context, flags});
    return rs_post_end(&dgram->endpoint, result);
}

static ssize_t send_vector(struct fid_ep *fid, const struct iovec *iov, RS_UNUSED void **descs,
                           size_t count, fi_addr_t address, void *context)
{
    return send_parts(fid, iov, count, address, rs_endpoint_of(fid)->transmit.flags, context);
}

static ssize_t send_buffer(struct fid_ep *fid, const void *buffer, size_t size,
                           RS_UNUSED void *desc, fi_addr_t address, void *context)
{
    return send_vector(fid, &(struct iovec){(void *)buffer, size}, NULL, 1, address, context);
}

static ssize_t send_message(struct fid_ep *fid, const struct fi_msg *message, uint64_t flags)
{
    return send_parts(fid, message->msg_iov, message->iov_count, message->addr,
                      flags | rs_endpoint_of(fid)->transmit.forced, message->context);
}

static ssize_t inject(struct fid_ep *fid, const void *buffer, size_t size, fi_addr_t address)
{
    return send_parts(fid, &(struct iovec){(void *)buffer, size}, 1, address,
                      rs_endpoint_of(fid)->transmit.flags & FI_MULTICAST, NULL);
}

static ssize_t no_send_with_data(RS_UNUSED struct fid_ep *fid, RS_UNUSED const void *buffer,
                                 RS_UNUSED size_t size, RS_UNUSED void *desc,
                                 RS_UNUSED uint64_t data, RS_UNUSED fi_addr_t address,
                                 RS_UNUSED void *context)
{
    return -FI_ENOSYS;
}

static ssize_t no_inject_with_data(RS_UNUSED struct fid_ep *fid, RS_UNUSED const void *buffer,
                                   RS_UNUSED size_t size, RS_UNUSED uint64_t data,
                                   RS_UNUSED fi_addr_t address)
{
    return -FI_ENOSYS;
}

struct fi_ops_msg rs_dgram_calls = {
    .size = sizeof rs_dgram_calls,
    .recv = receive_buffer,
    .recvv = receive_vector,
    .recvmsg = receive_message,
    .send = send_buffer,
    .sendv = send_vector,
    .sendmsg = send_message,
    .inject = inject,
    .senddata = no_send_with_data,
    .injectdata = no_inject_with_data,
};
