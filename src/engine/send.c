/* Sending. A small message is copied into its frame. A large one is offered, and moves as a
 * transfer once a receive has accepted it. */
#include "engine/operation.h"

enum { OFFER_SIZE = RS_MESSAGE_HEADER_SIZE + 2 * sizeof(uint64_t) };

#define KIND_FLAGS (FI_MSG | FI_TAGGED)
#define CONFIRM_FLAGS (FI_TRANSMIT_COMPLETE | FI_DELIVERY_COMPLETE | FI_MATCH_COMPLETE)

RS_INLINE int admit(struct rs_peer *peer, size_t cost)
{
    int refusal = rs_channel_admit(&peer->channel);

    if (rs_unlikely(refusal))
        return refusal;
    return rs_likely(peer->credit.available >= cost) ? 0 : rs_credit_beg(peer);
}

RS_INLINE int send_copied(struct rs_peer *peer, const struct iovec *iov, size_t count, size_t size,
                          uint64_t tag, uint64_t data, uint64_t flags)
{
    size_t frame_size = RS_MESSAGE_HEADER_SIZE + size;
    int refusal = admit(peer, RS_MESSAGE_COST + size);

    if (rs_unlikely(refusal))
        return refusal;

    void *room = rs_channel_reserve(&peer->channel, frame_size);
    if (rs_unlikely(!room))
        return -FI_ENOMEM;

    struct rs_writer frame = rs_writer_of(room, frame_size);
    rs_put_envelope(&frame, RS_FRAME_MESSAGE, 0, tag, data, flags);
    rs_iov_gather(frame.next, iov, count);
    rs_channel_commit(&peer->channel, frame_size);
    peer->credit.available -= RS_MESSAGE_COST + size;
    rs_counter_count(peer->engine->counters[RS_COUNT_SEND], 0);
    return 0;
}

RS_NOINLINE int rs_send_inject(struct rs_peer *peer, const void *bytes, size_t size, uint64_t tag,
                               uint64_t data, uint64_t flags)
{
    struct iovec iov = {(void *)bytes, size};

    return send_copied(peer, &iov, 1, size, tag, data, flags);
}

/* For a send that ends with the peer's reply: an offer, or a copy that the peer confirms. */
static RS_NOINLINE int send_request(struct rs_peer *peer, const struct rs_send *send, size_t size,
                                    bool offer)
{
    size_t cost = RS_MESSAGE_COST + (offer ? 0 : size);
    size_t frame_size = offer ? OFFER_SIZE : RS_MESSAGE_HEADER_SIZE + sizeof(uint64_t) + size;
    uint64_t flags = FI_SEND | (send->flags & (KIND_FLAGS | FI_COMPLETION));
    struct rs_writer frame;
    int refusal = admit(peer, cost);

    if (refusal)
        return refusal;

    struct rs_operation *request =
        rs_request_start(peer, RS_OP_SEND, flags, send->context, frame_size, &frame);
    if (!request)
        return -FI_ENOMEM;
    rs_put_envelope(&frame, offer ? RS_FRAME_OFFER : RS_FRAME_MESSAGE, offer ? 0 : RS_FLAG_CONFIRM,
                    send->tag, send->data, send->flags);
    rs_put_u64(&frame, request->id);
    if (offer) {
        rs_put_u64(&frame, size);
        rs_buffer_init(&request->transfer.buffer, send->iov, send->count);
    } else {
        rs_iov_gather(frame.next, send->iov, send->count);
    }
    request->request.bulk = offer;
    request->request.credit = cost;
    peer->credit.available -= cost;
    rs_channel_commit(&peer->channel, frame_size);
    return 0;
}

int rs_engine_send(struct rs_peer *peer, const struct rs_send *send)
{
    size_t size = rs_iov_size(send->iov, send->count);
    struct rs_queue *queue = send->flags & FI_COMPLETION ? peer->engine->send_queue : NULL;

    if (!(send->flags & FI_INJECT) &&
        (size > peer->channel.eager_size || send->flags & FI_MATCH_COMPLETE))
        return send_request(peer, send, size, true);
    if (send->flags & CONFIRM_FLAGS)
        return send_request(peer, send, size, false);
    if (queue && !rs_queue_reserve(queue))
        return -FI_ENOMEM;

    int result =
        send_copied(peer, send->iov, send->count, size, send->tag, send->data, send->flags);
    if (queue && result == 0)
        rs_complete(queue, send->context, FI_SEND | (send->flags & KIND_FLAGS));
    else if (queue)
        rs_queue_unreserve(queue);
    return result;
}
