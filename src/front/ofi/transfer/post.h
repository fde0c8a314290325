/* The way from a data transfer call to the engine. It is inlined into each call, where most of its
 * tests are on constants and vanish. */
#ifndef RS_FRONT_OFI_TRANSFER_POST_H
#define RS_FRONT_OFI_TRANSFER_POST_H

#include "front/ofi/endpoint.h"

/* Flags whose promise we cannot keep. Others that do not apply to a call are ignored, because
 * programs pass one set of flags to calls of several kinds. */
#define RS_REFUSED_FLAGS (FI_COMMIT_COMPLETE | FI_MULTICAST)

#define RS_SEND_FLAGS                                                                              \
    (FI_COMPLETION | FI_REMOTE_CQ_DATA | FI_INJECT | FI_TRANSMIT_COMPLETE | FI_DELIVERY_COMPLETE | \
     FI_MATCH_COMPLETE)
#define RS_PROBE_FLAGS (FI_PEEK | FI_CLAIM | FI_DISCARD)

/* Why the endpoint cannot be used in some direction. */
RS_COLD int rs_post_refusal(const struct rs_endpoint *endpoint);
/* Leaves the worker and returns the error. After -FI_EAGAIN it polls first, since the caller may
 * only try again. */
RS_COLD int rs_post_failed(struct rs_endpoint *endpoint, int error);
/* The peer at an address, which may be its first use. Returns 0 or a negative FI_E* code. */
int rs_post_look_up(struct rs_endpoint *origin, fi_addr_t address, struct rs_peer **peer);
/* The same into `found`. It fails as rs_post_failed does. */
RS_COLD int rs_post_find_peer(struct rs_endpoint *endpoint, fi_addr_t address);
/* A receive with any of RS_PROBE_FLAGS. */
int rs_post_probe(struct rs_endpoint *endpoint, fi_addr_t source, const struct rs_receive *receive);

RS_INLINE bool rs_parts_fit(const void *parts, size_t count)
{
    return count <= RS_IOV_MOST && (parts || count == 0);
}

/* Enters the worker if it returns 0. `direction` is a mask of capabilities, of which one suffices.
 */
RS_INLINE int rs_post_begin(struct rs_endpoint *endpoint, uint64_t direction)
{
    if (rs_unlikely(!(endpoint->usable & direction)))
        return rs_post_refusal(endpoint);
    rs_worker_enter(endpoint->worker);
    return 0;
}

/* The same, and on success `endpoint->peers[*address]` is set. */
RS_INLINE int rs_post_begin_with(struct rs_endpoint *endpoint, uint64_t direction,
                                 fi_addr_t *address)
{
    int result = rs_post_begin(endpoint, direction);

    if (rs_unlikely(result))
        return result;
    if (rs_likely(*address < endpoint->peer_count && endpoint->peers[*address]))
        return 0;

    fi_addr_t whole = *address;
    *address &= ~endpoint->ignored_address_bits;
    if (*address < endpoint->peer_count && endpoint->peers[*address])
        return 0;
    return rs_post_find_peer(endpoint, whole);
}

/* The same for a receive, whose source may be any. */
RS_INLINE int rs_post_begin_receive(struct rs_endpoint *endpoint, fi_addr_t source,
                                    struct rs_peer **from)
{
    int result;

    *from = NULL;
    if ((source | endpoint->source_mask) == FI_ADDR_UNSPEC)
        return rs_post_begin(endpoint, FI_RECV);
    result = rs_post_begin_with(endpoint, FI_RECV, &source);
    if (rs_likely(result == 0))
        *from = endpoint->peers[source];
    return result;
}

/* Leaves the worker, and passes on the engine's result. */
RS_INLINE ssize_t rs_post_end(struct rs_endpoint *endpoint, int result)
{
    if (rs_unlikely(result))
        return rs_post_failed(endpoint, result);
    rs_worker_leave(endpoint->worker);
    return 0;
}

RS_INLINE ssize_t rs_post_inject(struct fid_ep *fid, fi_addr_t address, const void *bytes,
                                 size_t size, uint64_t tag, uint64_t data, uint64_t flags)
{
    struct rs_endpoint *endpoint = rs_endpoint_of(fid);
    int result;

    if (rs_unlikely(size > RS_INJECT_SIZE))
        return -FI_EMSGSIZE;
    result = rs_post_begin_with(endpoint, FI_SEND, &address);
    if (rs_unlikely(result))
        return result;
    return rs_post_end(endpoint,
                       rs_engine_inject(endpoint->peers[address], bytes, size, tag, data, flags));
}

/* The flags for a send of this kind (FI_MSG or FI_TAGGED) by a call that takes some. */
RS_INLINE uint64_t rs_send_flags_from(struct fid_ep *fid, uint64_t kind, uint64_t flags)
{
    return (flags & RS_SEND_FLAGS) | rs_endpoint_of(fid)->transmit.forced | kind;
}

RS_INLINE int rs_check_send(const struct rs_send *send)
{
    if (rs_unlikely(!rs_parts_fit(send->iov, send->count)))
        return -FI_EINVAL;
    if (rs_likely(!(send->flags & FI_INJECT)))
        return 0;
    /* Only a message whose payload stays with the sender learns of its match. */
    if (send->flags & FI_MATCH_COMPLETE)
        return -FI_EBADFLAGS;
    return rs_iov_size(send->iov, send->count) > RS_INJECT_SIZE ? -FI_EMSGSIZE : 0;
}

RS_INLINE int rs_check_receive(const struct rs_receive *receive)
{
    if (rs_unlikely(!rs_parts_fit(receive->iov, receive->count)))
        return -FI_EINVAL;
    return rs_unlikely((receive->flags & FI_MULTI_RECV) && receive->count != 1) ? -FI_EINVAL : 0;
}

RS_INLINE ssize_t rs_post_send(struct fid_ep *fid, fi_addr_t address, const struct rs_send *send)
{
    struct rs_endpoint *endpoint = rs_endpoint_of(fid);
    int result = rs_check_send(send);

    if (rs_likely(result == 0))
        result = rs_post_begin_with(endpoint, FI_SEND, &address);
    if (rs_unlikely(result))
        return result;
    return rs_post_end(endpoint, rs_engine_send(endpoint->peers[address], send));
}

/* For the calls that take no flags. `kind` may include FI_REMOTE_CQ_DATA. */
RS_INLINE ssize_t rs_post_send_parts(struct fid_ep *fid, uint64_t kind, const struct iovec *iov,
                                     size_t count, fi_addr_t address, uint64_t tag, uint64_t data,
                                     void *context)
{
    uint64_t flags = (rs_endpoint_of(fid)->transmit.flags & RS_SEND_FLAGS) | kind;

    return rs_post_send(fid, address, &(struct rs_send){iov, count, tag, data, flags, context});
}

RS_INLINE ssize_t rs_post_receive(struct fid_ep *fid, fi_addr_t source,
                                  const struct rs_receive *receive)
{
    struct rs_endpoint *endpoint = rs_endpoint_of(fid);
    struct rs_peer *from;
    int result = rs_check_receive(receive);

    if (rs_likely(result == 0))
        result = rs_post_begin_receive(endpoint, source, &from);
    if (rs_unlikely(result))
        return result;
    return rs_post_end(endpoint, rs_engine_receive(endpoint->engine, from, receive));
}

#endif
