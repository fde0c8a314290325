/* The engine's invariants: its counts agree with its lists, and no credit is made or lost. */
#include "engine/message/message.h"
#include "engine/rma/rma.h"

/* What the lists hold for one peer. */
struct tally {
    size_t unfinished, requests, served, deferred_sent, collective_sends;
    size_t awaited;
    size_t messages, deferred_kept, credit, unmetered;
};

static void count_operations(const struct rs_list *operations, struct tally *tally)
{
    rs_list_each(member, operations) {
        const struct rs_operation *operation = rs_operation_entry(member);
        enum rs_operation_kind kind = operation->kind;

        tally->served += kind == RS_OP_SERVED_READ || kind == RS_OP_SERVED_WRITE;
        if (!rs_is_request(operation))
            continue;
        tally->unfinished++;
        tally->collective_sends += !!(operation->flags & FI_COLLECTIVE);
        tally->requests += kind != RS_OP_SEND;
        tally->deferred_sent += operation->request.deferred;
    }
}

static void count_messages(const struct rs_list *messages, const struct rs_peer *peer,
                           struct tally *tally)
{
    rs_list_each(member, messages) {
        const struct rs_arrival *arrival = &rs_message_entry(member)->arrival;

        tally->messages += arrival->peer == peer;
        if (arrival->peer == peer && arrival->unmetered) {
            tally->unmetered += rs_arrival_cost(arrival);
        } else if (arrival->peer == peer && arrival->era == peer->era) {
            tally->deferred_kept += arrival->deferred;
            tally->credit += rs_arrival_cost(arrival);
        }
    }
}

static void count_matching(const struct rs_engine *engine, const struct rs_peer *peer,
                           struct tally *tally)
{
    count_messages(&engine->claimed, peer, tally);
    for (size_t space = 0; space < RS_SPACES; space++) {
        count_messages(&engine->matchers[space].unexpected, peer, tally);
        rs_list_each(member, &engine->matchers[space].posted)
            tally->awaited += rs_posted_entry(member)->receive.posted.source == peer;
    }
}

static const char *check_peer(const struct rs_peer *peer)
{
    const struct rs_engine *engine = peer->engine;
    const struct rs_credit *credit = &peer->credit;
    struct tally tally = {0};
    size_t pending = 0;

    count_operations(&peer->operations, &tally);
    count_operations(&peer->fragments.sends, &tally);
    count_matching(engine, peer, &tally);
    if (engine->shared)
        count_matching(engine->shared, peer, &tally);
    rs_list_each(member, &peer->pending.operations)
        pending++;

    if (tally.unfinished != peer->unfinished || tally.requests != peer->requests ||
        tally.served != peer->served || pending != peer->pending.count)
        return "a peer's operations are miscounted";
    if (tally.collective_sends != peer->collective_sends || tally.unmetered != peer->unmetered)
        return "a peer's collective messages are miscounted";
    if (tally.requests > RS_REQUESTS_MOST || tally.served > RS_REQUESTS_MOST)
        return "a peer has too many reads and writes in flight";
    if (tally.awaited > peer->awaited || tally.messages > peer->references)
        return "a receive or message does not hold its peer";
    /* These drop messages without an account of them. */
    if (engine->node.closing || rs_channel_error(&peer->channel))
        return NULL;
    if (tally.deferred_sent != peer->deferred.sent || tally.deferred_kept != peer->deferred.kept)
        return "a peer's deferred messages are miscounted";
    if (credit->allowed + credit->freed + tally.credit != credit->window)
        return "a peer's credit does not add up to its window";
    return NULL;
}

const char *rs_engine_check(const struct rs_engine *engine)
{
    size_t unfinished = 0, pending = 0, copied = 0, promised = 0;

    rs_list_each(member, &engine->node.all) {
        const struct rs_peer *peer = rs_peer_entry(member);
        const char *broken = check_peer(peer);

        if (broken)
            return broken;
        unfinished += peer->unfinished;
        pending += peer->pending.count;
        copied += peer->pending.copied;
        promised += peer->credit.window - RS_FIRST_CREDIT;
    }
    if (unfinished != engine->by_id.count || pending != engine->pending_count ||
        copied != engine->pending_copied || promised != engine->promised)
        return "the engine's sums are not those of its peers";
    if (rs_queue_first(&engine->callbacks.due) &&
        rs_list_empty(&engine->callbacks.task.in_scheduler))
        return "a callback is due, and nothing will run it";
    return NULL;
}
