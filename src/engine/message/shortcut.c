/* The commonest cases of sending, posting and arriving, cut down to what they need.
 *
 * Each tests everything first and changes nothing unless it can finish, so the general code is
 * always right as well. They take a third off the instructions of a small message. */
#include "engine/message/message.h"

/* Up to this, rs_copy makes no call. */
enum { TINY = 16 };

RS_INLINE bool put_tiny(struct rs_peer *peer, const void *bytes, size_t size, uint64_t tag,
                        uint64_t data, uint64_t flags)
{
    struct rs_link *link = rs_channel_direct(&peer->channel);
    void *room = rs_channel_room_at_hand(&peer->channel);
    size_t cost = RS_MESSAGE_COST + size;

    if (rs_unlikely(!room || size > TINY || peer->credit.available < cost || peer->pending.count ||
                    peer->engine->counters[RS_COUNT_SEND]))
        return false;

    struct rs_writer frame = rs_writer_of(room, RS_MESSAGE_HEADER_SIZE + size);
    peer->credit.available -= cost;
    rs_put_envelope(&frame, RS_FRAME_MESSAGE, 0, tag, data, flags);
    rs_copy(frame.next, bytes, size);
    rs_channel_commit_in_place(&peer->channel, link, RS_MESSAGE_HEADER_SIZE + size);
    return true;
}

RS_HOT int rs_engine_inject(struct rs_peer *peer, const void *bytes, size_t size, uint64_t tag,
                            uint64_t data, uint64_t flags)
{
    return rs_likely(put_tiny(peer, bytes, size, tag, data, flags))
               ? 0
               : rs_send_inject(peer, bytes, size, tag, data, flags);
}

RS_HOT bool rs_engine_try_send(struct rs_peer *peer, const void *bytes, size_t size, uint64_t tag,
                               uint64_t data, uint64_t flags)
{
    return rs_likely(put_tiny(peer, bytes, size, tag, data, flags)) ||
           rs_send_try(peer, bytes, size, tag, data, flags);
}

RS_INLINE bool can_post_plainly(const struct rs_engine *engine, const struct rs_peer *from,
                                const struct rs_receive *request)
{
    const struct rs_queue *queue = engine->receive_queue;

    return request->flags == (FI_TAGGED | FI_COMPLETION) && request->count == 1 && queue &&
           queue->spare > 0 && !queue->notifier && !engine->counters[RS_COUNT_RECV] &&
           engine->operations.spare &&
           rs_list_empty(&engine->matchers[RS_SPACE_TAGGED].unexpected) &&
           (!from || rs_channel_state(&from->channel) == RS_STATE_ACTIVE);
}

/* The copies let the caller keep its request in registers. */
RS_INLINE int post_generally(struct rs_engine *engine, struct rs_peer *from,
                             struct rs_receive request)
{
    struct iovec part = request.count == 1 ? *request.iov : (struct iovec){0};

    if (request.count == 1)
        request.iov = &part;
    return rs_receive_post(engine, from, &request);
}

RS_HOT int rs_engine_receive(struct rs_engine *engine, struct rs_peer *from,
                             const struct rs_receive *request)
{
    if (rs_unlikely(!can_post_plainly(engine, from, request)))
        return post_generally(engine, from, *request);

    struct rs_operation *receive = rs_pool_take_spare(&engine->operations);
    struct rs_posted *posted = &receive->receive.posted;

    receive->queue = engine->receive_queue;
    receive->queue->spare--;
    receive->kind = RS_OP_RECEIVE;
    receive->flags = FI_RECV | FI_TAGGED | FI_COMPLETION;
    receive->context = request->context;
    receive->transfer.buffer.size = request->iov->iov_len;
    receive->transfer.buffer.count = 1;
    receive->transfer.buffer.parts[0] = *request->iov;
    receive->receive.whole = NULL;
    receive->receive.is_plain = true;
    posted->tag = request->tag;
    posted->ignore = request->ignore;
    posted->source = from;
    rs_matcher_post(&engine->matchers[RS_SPACE_TAGGED], posted);
    if (from)
        from->awaited++;
    return 0;
}

RS_INLINE bool credit_needs_no_care(const struct rs_credit *credit, size_t cost)
{
    return cost <= credit->allowed && credit->freed + cost < credit->window / 4 && !credit->starved;
}

RS_INLINE bool complete_plainly(struct rs_peer *peer, unsigned flags, struct rs_reader body)
{
    struct rs_engine *engine = peer->engine;
    uint64_t tag = rs_get_u64(&body);
    struct rs_posted *posted =
        rs_matcher_find_posted(&engine->matchers[RS_SPACE_TAGGED], tag, peer);
    size_t size = body.left - sizeof(uint64_t);
    size_t cost = RS_MESSAGE_COST + size;

    if (!posted)
        return false;

    struct rs_operation *receive = rs_container_of(posted, struct rs_operation, receive.posted);
    if (!receive->receive.is_plain || size > receive->transfer.buffer.size ||
        !credit_needs_no_care(&peer->credit, cost) || engine->operations.room == 0 ||
        (peer->address == FI_ADDR_NOTAVAIL && engine->identify))
        return false;

    struct rs_completion *completion = rs_queue_add_unheard(receive->queue);
    void *buffer = receive->transfer.buffer.parts[0].iov_base;
    uint64_t data = rs_get_u64(&body);

    peer->credit.allowed -= cost;
    peer->credit.freed += cost;
    peer->awaited -= posted->source != NULL;
    rs_matcher_unpost(&engine->matchers[RS_SPACE_TAGGED], posted);
    completion->entry = (struct fi_cq_tagged_entry){
        .op_context = receive->context,
        .flags = FI_RECV | FI_TAGGED | (flags & RS_FLAG_DATA ? FI_REMOTE_CQ_DATA : 0),
        .len = size,
        .buf = buffer,
        .data = flags & RS_FLAG_DATA ? data : 0,
        .tag = tag,
    };
    completion->source = peer->address;
    completion->error = 0;
    rs_pool_keep(&engine->operations, receive);
    rs_copy(buffer, body.next, size);
    return true;
}

void rs_shortcut_frame(struct rs_channel *channel, unsigned type, unsigned flags, const void *bytes,
                       size_t size)
{
    if (rs_unlikely(type != RS_FRAME_MESSAGE ||
                    (flags & ~(unsigned)RS_FLAG_DATA) != RS_FLAG_TAGGED ||
                    size < RS_MESSAGE_HEADER_SIZE - RS_FRAME_HEADER_SIZE ||
                    !complete_plainly(rs_peer_of(channel), flags, rs_reader_of(bytes, size))))
        rs_peer_frame(channel, type, flags, bytes, size);
}
