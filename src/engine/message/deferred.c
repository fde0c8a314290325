/* Small messages whose payload stays with the sender.
 *
 * A receiver that is past its limit, and waits for a later message, needs only the envelopes of
 * those before it. But programs also count on small sends to complete without a receive. So when
 * both applications wait and nothing moves, the receiver sends for the payloads after all. */
#include "engine/message/message.h"

enum { FETCHED_AT_ONCE = 8 * RS_MIB };

/* A sender with nothing else unfinished may well be blocked in this very send. */
bool rs_deferred_wanted(const struct rs_peer *peer, size_t size, bool followed)
{
    return size > RS_MESSAGE_COST && (followed || peer->unfinished > 0);
}

void rs_deferred_alarm(struct rs_peer *peer)
{
    struct rs_deferred *deferred = &peer->deferred;

    if (deferred->sent == 0)
        return;
    /* While we wait for credit we are not stuck: the awaited message may be yet to leave. */
    if (rs_channel_state(&peer->channel) == RS_STATE_ACTIVE && !peer->credit.begged &&
        rs_channel_has_room(&peer->channel) &&
        rs_application_waits(peer->engine, deferred->polls_as_sender)) {
        rs_answer(peer, RS_FRAME_STARVED, 1, 0);
        deferred->polls_as_sender = peer->engine->node.scheduler->empty_polls;
    }
    rs_peer_set_alarm(peer);
}

/* From here on it is like a prepaid message. */
static bool fetch(struct rs_message *message)
{
    struct rs_arrival *arrival = &message->arrival;
    void *room = malloc(arrival->size);

    if (!room || !rs_credit_stretch(arrival->peer, arrival->size)) {
        free(room);
        return false;
    }
    message->fetched = room;
    arrival->deferred = false;
    arrival->prepaid = true;
    arrival->peer->deferred.kept--;
    rs_message_hold(message, room);
    rs_answer(arrival->peer, RS_FRAME_CTS, arrival->id, arrival->size);
    return true;
}

static void fetch_oldest(struct rs_peer *peer, struct rs_matcher *matcher)
{
    size_t fetched = 0;

    rs_list_each(member, &matcher->unexpected) {
        struct rs_message *message = rs_message_entry(member);
        const struct rs_arrival *arrival = &message->arrival;

        if (arrival->peer != peer || arrival->era != peer->era || !arrival->deferred)
            continue;
        if (fetched >= FETCHED_AT_ONCE || !fetch(message))
            return;
        fetched += arrival->size;
    }
}

void rs_deferred_on_stuck(struct rs_peer *peer)
{
    struct rs_deferred *deferred = &peer->deferred;
    struct rs_engine *engine = peer->engine;
    struct rs_engine *owner = engine->shared ? engine->shared : engine;
    bool waits = rs_application_waits(engine, deferred->polls_as_receiver);
    bool moved = deferred->kept != deferred->kept_seen;

    if (waits && !moved && deferred->kept > 0) {
        fetch_oldest(peer, &owner->matchers[RS_SPACE_UNTAGGED]);
        fetch_oldest(peer, &owner->matchers[RS_SPACE_TAGGED]);
        fetch_oldest(peer, &engine->matchers[RS_SPACE_COLLECTIVE]);
        /* It evidently needs its sends buffered, so it is to defer no more. */
        rs_answer(peer, RS_FRAME_CREDIT, 0, 0);
    }
    if (waits || moved)
        deferred->polls_as_receiver = engine->node.scheduler->empty_polls;
    deferred->kept_seen = deferred->kept;
}
