/* Looking at a message before receiving it, and libfabric's peek and claim in those terms. */
#include "engine/message/message.h"

static struct rs_envelope envelope_of(struct rs_message *message)
{
    const struct rs_arrival *arrival = &message->arrival;

    return (struct rs_envelope){.source = rs_peer_address(arrival->peer),
                                .tag = arrival->tag,
                                .data = arrival->data,
                                .flags = arrival->flags,
                                .size = arrival->size};
}

int rs_engine_probe(struct rs_engine *engine, struct rs_peer *from,
                    const struct rs_receive *pattern, struct rs_envelope *envelope,
                    struct rs_message **claimed)
{
    struct rs_matcher *matcher = rs_matcher_for(engine, pattern->flags);
    struct rs_message *message = rs_oldest_message(matcher, from, pattern);

    if (!message) {
        int failure = from ? rs_peer_await(from) : 0;

        engine->missed_probes++;
        if (from && !failure)
            rs_peer_note_probe(from);
        return failure ? failure : -FI_ENOMSG;
    }
    *envelope = envelope_of(message);
    if (claimed) {
        rs_matcher_take(matcher, &message->unexpected);
        rs_list_append(&engine->claimed, &message->unexpected.in_order);
        message->claimant = pattern->context;
        *claimed = message;
    }
    return 0;
}

int rs_engine_receive_claimed(struct rs_engine *engine, struct rs_message *message,
                              const struct rs_receive *request)
{
    struct rs_operation *receive = rs_receive_new(engine, request, request->flags);

    if (!receive)
        return -FI_ENOMEM;
    rs_list_unlink(&message->unexpected.in_order);
    rs_receive_fill(receive, &message->arrival);
    rs_message_free(message);
    return 0;
}

void rs_message_discard(struct rs_message *message)
{
    const struct rs_arrival *arrival = &message->arrival;

    if (!arrival->payload && arrival->era == arrival->peer->era)
        rs_answer(arrival->peer, RS_FRAME_ACK, arrival->id, 0);
    rs_list_unlink(&message->unexpected.in_order);
    rs_message_free(message);
}

static struct rs_completion *report(struct rs_queue *queue, const struct rs_receive *request,
                                    struct rs_envelope envelope)
{
    uint64_t flags = FI_RECV | (request->flags & RS_MESSAGE_KINDS) | envelope.flags;
    struct rs_completion *completion = rs_complete(queue, request->context, flags);

    completion->entry.len = envelope.size;
    completion->entry.tag = envelope.tag;
    completion->entry.data = envelope.data;
    completion->source = envelope.source;
    return completion;
}

/* A peek is nothing without its answer, so selective completion does not apply. */
int rs_receive_peek(struct rs_engine *engine, struct rs_peer *from,
                    const struct rs_receive *request)
{
    struct rs_queue *queue = rs_engine_reporter(engine)->receive_queue;
    struct rs_envelope envelope = {.source = FI_ADDR_NOTAVAIL, .tag = request->tag};
    struct rs_message *message = NULL;

    if (!queue)
        return -FI_ENOCQ;
    if (!rs_queue_reserve(queue))
        return -FI_ENOMEM;

    int result = rs_engine_probe(engine, from, request, &envelope,
                                 request->flags & (FI_CLAIM | FI_DISCARD) ? &message : NULL);
    if (result && result != -FI_ENOMSG) {
        rs_queue_unreserve(queue);
        return result;
    }

    struct rs_completion *completion = report(queue, request, envelope);
    if (result)
        rs_completion_fail(completion, FI_ENOMSG, NULL);
    if (message && request->flags & FI_DISCARD)
        rs_message_discard(message);
    return 0;
}

static int discard_claimed(struct rs_message *message, const struct rs_receive *request)
{
    struct rs_engine *engine = message->arrival.peer->engine;

    if (engine->receive_queue && (request->flags | engine->forced) & FI_COMPLETION) {
        if (!rs_queue_reserve(engine->receive_queue))
            return -FI_ENOMEM;
        report(engine->receive_queue, request, envelope_of(message));
    }
    rs_message_discard(message);
    return 0;
}

int rs_receive_by_context(struct rs_engine *engine, const struct rs_receive *request)
{
    rs_list_each(member, &engine->claimed) {
        struct rs_message *message = rs_message_entry(member);

        if (message->claimant == request->context)
            return request->flags & FI_DISCARD
                       ? discard_claimed(message, request)
                       : rs_engine_receive_claimed(engine, message, request);
    }
    return -FI_EINVAL;
}
