/* Looking at a message before receiving it: peek, claim and discard. */
#include "engine/operation.h"

static void describe(struct rs_queue *queue, const struct rs_receive *request,
                     const struct rs_arrival *arrival)
{
    uint64_t flags = FI_RECV | (request->flags & (FI_MSG | FI_TAGGED));
    struct rs_completion *completion = rs_complete(queue, request->context, flags);

    if (!arrival) {
        completion->entry.tag = request->tag;
        rs_completion_fail(completion, FI_ENOMSG, NULL);
        return;
    }
    completion->entry.flags |= arrival->flags;
    completion->entry.len = arrival->size;
    completion->entry.tag = arrival->tag;
    completion->entry.data = arrival->data;
    completion->source = rs_peer_address(arrival->peer);
}

static void discard(struct rs_message *message)
{
    const struct rs_arrival *arrival = &message->arrival;

    if (!arrival->payload && arrival->era == arrival->peer->era)
        rs_answer(arrival->peer, RS_FRAME_ACK, arrival->id, 0);
    rs_message_free(message);
}

int rs_receive_peek(struct rs_engine *engine, struct rs_peer *from,
                    const struct rs_receive *request)
{
    struct rs_matcher *matcher = rs_matcher_for(engine, request->flags);
    struct rs_queue *queue = rs_engine_reporter(engine)->receive_queue;
    struct rs_unexpected *found =
        rs_matcher_find_unexpected(matcher, request->tag, request->ignore, from);
    struct rs_message *message =
        found ? rs_container_of(found, struct rs_message, unexpected) : NULL;
    int failure = from && !found ? rs_peer_await(from) : 0;

    if (failure)
        return failure;
    if (!queue)
        return -FI_ENOCQ;
    if (!rs_queue_reserve(queue))
        return -FI_ENOMEM;
    if (from && !found)
        rs_peer_note_probe(from);
    /* A peek is nothing without its answer, so selective completion does not apply. */
    describe(queue, request, message ? &message->arrival : NULL);
    if (!message || !(request->flags & (FI_CLAIM | FI_DISCARD)))
        return 0;

    rs_matcher_take(matcher, found);
    if (request->flags & FI_DISCARD) {
        discard(message);
    } else {
        message->claimant = request->context;
        rs_list_append(&engine->claimed, &found->in_order);
    }
    return 0;
}

static struct rs_message *find_claimed(const struct rs_engine *engine, const void *context)
{
    rs_list_each(member, &engine->claimed)
        if (rs_message_entry(member)->claimant == context)
            return rs_message_entry(member);
    return NULL;
}

static int discard_claimed(struct rs_message *message, const struct rs_receive *request)
{
    struct rs_engine *engine = message->arrival.peer->engine;

    if (engine->receive_queue && (request->flags | engine->forced) & FI_COMPLETION) {
        if (!rs_queue_reserve(engine->receive_queue))
            return -FI_ENOMEM;
        describe(engine->receive_queue, request, &message->arrival);
    }
    rs_list_unlink(&message->unexpected.in_order);
    discard(message);
    return 0;
}

int rs_receive_claimed(struct rs_engine *engine, const struct rs_receive *request)
{
    struct rs_message *message = find_claimed(engine, request->context);
    uint64_t flags = FI_RECV | (request->flags & (FI_MSG | FI_TAGGED | FI_COMPLETION));

    if (!message)
        return -FI_EINVAL;
    if (request->flags & FI_DISCARD)
        return discard_claimed(message, request);

    struct rs_operation *receive =
        rs_operation_new(engine, RS_OP_RECEIVE, engine->receive_queue, flags, request->context);
    if (!receive)
        return -FI_ENOMEM;
    receive->receive.whole = NULL;
    rs_buffer_init(&receive->transfer.buffer, request->iov, request->count);
    rs_list_unlink(&message->unexpected.in_order);
    rs_receive_fill(receive, &message->arrival);
    rs_message_free(message);
    return 0;
}
