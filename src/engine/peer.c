/* Peers: how long they live, and what the engine does with their channels' news. */
#include "engine/message/message.h"
#include "engine/rma/rma.h"

/* Programs often leave receives posted as they shut down, and that deserves no warning. */
#define MISSING_TIME (5 * RS_SECOND)
/* Long enough for even a parked channel to be dialled. */
#define PROBE_LIFE (2 * RS_SECOND)

static struct rs_peer *new_peer(struct rs_engine *engine, const struct rs_card *card)
{
    struct rs_peer *peer = malloc(sizeof *peer);

    if (!peer)
        return NULL;
    *peer = (struct rs_peer){.engine = engine, .address = FI_ADDR_NOTAVAIL};
    rs_list_init(&peer->operations);
    rs_list_init(&peer->fragments.sends);
    rs_list_init(&peer->fragments.receives);
    rs_list_init(&peer->pending.operations);
    rs_credit_reset(peer);
    rs_channel_init(&peer->channel, &engine->node, card);
    return peer;
}

struct rs_peer *rs_engine_peer(struct rs_engine *engine, const struct rs_card *card)
{
    struct rs_channel *channel = rs_node_find(&engine->node, card);
    struct rs_peer *peer = channel ? rs_peer_of(channel) : new_peer(engine, card);

    if (peer)
        peer->references++;
    return peer;
}

void rs_peer_destroy(struct rs_peer *peer)
{
    assert(rs_list_empty(&peer->operations) && peer->unfinished == 0 && peer->awaited == 0);
    rs_pending_end(peer, true, FI_ECANCELED, NULL);
    rs_credit_reset(peer);
    rs_channel_destroy(&peer->channel);
    free(peer);
}

/* The failure of a peer that has an address is kept, so that later operations on it fail at once.
 * So is the news that it is gone: a new channel would not know which refusals to believe. */
static RS_COLD bool worth_keeping(struct rs_peer *peer)
{
    const struct rs_channel *channel = &peer->channel;
    bool lost = rs_channel_state(channel) == RS_STATE_FAILED ||
                (rs_channel_state(channel) == RS_STATE_CLOSED &&
                 rs_channel_error(channel) == FI_ECONNREFUSED);

    return lost && !peer->engine->node.closing && rs_peer_address(peer) != FI_ADDR_NOTAVAIL;
}

static bool is_wanted(struct rs_peer *peer)
{
    return rs_channel_has_session(&peer->channel) || peer->references > 0 || peer->awaited > 0 ||
           peer->pending.count > 0 || worth_keeping(peer);
}

void rs_peer_collect(struct rs_peer *peer)
{
    if (rs_unlikely(!is_wanted(peer)))
        rs_peer_destroy(peer);
}

void rs_peer_release(struct rs_peer *peer)
{
    peer->references--;
    rs_peer_collect(peer);
}

size_t rs_peer_end_operations(struct rs_peer *peer, int error, const char *text)
{
    size_t users = 0;

    rs_fragments_stop(peer);
    if (peer->engine->upper)
        peer->engine->upper->lost(peer);
    rs_list_each(member, &peer->operations) {
        struct rs_operation *operation = rs_operation_entry(member);
        users += operation->kind < RS_OP_SERVED_READ;
        if (rs_is_request(operation))
            rs_request_retract(operation);
        rs_operation_end(operation, error, text);
    }
    users += rs_pending_end(peer, false, error, text);
    return users;
}

void rs_peer_close(struct rs_peer *peer)
{
    peer->probed = false;
    rs_peer_end_operations(peer, FI_ECANCELED, "the peer's address was removed");
    peer->pending.then_close = peer->pending.count > 0;
    if (!peer->pending.then_close)
        rs_channel_close(&peer->channel);
    else if (peer->engine->node.closing)
        rs_credit_waive(peer);
}

void rs_peer_set_alarm(struct rs_peer *peer)
{
    if (!rs_channel_alarm_set(&peer->channel))
        rs_channel_set_alarm(&peer->channel, RS_PATIENCE);
}

static void miss_soon(struct rs_peer *peer)
{
    if (rs_channel_state(&peer->channel) == RS_STATE_CLOSED && !peer->missed &&
        !rs_channel_alarm_set(&peer->channel))
        rs_channel_set_alarm(&peer->channel, MISSING_TIME);
}

int rs_peer_await_slowly(struct rs_peer *peer)
{
    if (rs_channel_over(&peer->channel) && (rs_channel_state(&peer->channel) == RS_STATE_FAILED ||
                                            rs_channel_error(&peer->channel) != FI_ESHUTDOWN))
        return rs_channel_admit(&peer->channel);
    rs_channel_await(&peer->channel);
    miss_soon(peer);
    return 0;
}

void rs_peer_note_probe(struct rs_peer *peer)
{
    /* A channel with a link learns of a death by itself. */
    if (rs_channel_state(&peer->channel) == RS_STATE_ACTIVE)
        return;
    peer->probed = true;
    if (!rs_channel_alarm_set(&peer->channel) && !peer->missed)
        rs_channel_set_alarm(&peer->channel, PROBE_LIFE);
}

static struct rs_channel *adopt(struct rs_node *node, const struct rs_card *card)
{
    struct rs_peer *peer = new_peer(rs_container_of(node, struct rs_engine, node), card);

    return peer ? &peer->channel : NULL;
}

static const struct handler {
    size_t body_size; /* the least */
    const char *(*handle)(struct rs_peer *peer, unsigned flags, struct rs_reader *body);
} handlers[RS_FRAME_TYPES] = {
    [RS_FRAME_RTS] = {32, rs_on_rts},           [RS_FRAME_CTS] = {16, rs_on_cts},
    [RS_FRAME_ACK] = {16, rs_on_ack},           [RS_FRAME_RELEASE] = {16, rs_on_release},
    [RS_FRAME_CREDIT] = {16, rs_on_credit},     [RS_FRAME_STARVED] = {16, rs_on_starved},
    [RS_FRAME_WRITE] = {24, rs_on_write},       [RS_FRAME_READ] = {24, rs_on_read},
    [RS_FRAME_FRAGMENT] = {16, rs_on_fragment}, [RS_FRAME_ATOMIC] = {24, rs_on_atomic},
};

static RS_NOINLINE const char *handle_by_table(struct rs_peer *peer, unsigned type, unsigned flags,
                                               const void *bytes, size_t size)
{
    struct rs_reader body = rs_reader_of(bytes, size);

    if (type >= RS_FRAME_TYPES || !handlers[type].handle || size < handlers[type].body_size)
        return "it sent a frame of an unknown type or size";
    return handlers[type].handle(peer, flags, &body);
}

RS_NOINLINE void rs_peer_frame(struct rs_channel *channel, unsigned type, unsigned flags,
                               const void *bytes, size_t size)
{
    struct rs_peer *peer = rs_peer_of(channel);
    struct rs_reader body = rs_reader_of(bytes, size);

    /* Injects may still wait for credit, on either side. */
    if (rs_unlikely(rs_channel_node(channel)->closing) && type != RS_FRAME_CREDIT) {
        if (type == RS_FRAME_STARVED)
            rs_credit_waive(peer);
        return;
    }

    const char *violation = rs_likely(type == RS_FRAME_MESSAGE)
                                ? rs_on_message(peer, flags, &body)
                                : handle_by_table(peer, type, flags, bytes, size);
    if (rs_unlikely(violation))
        rs_channel_abort(channel, FI_EIO, violation);
}

static void fail_receives(struct rs_peer *peer, struct rs_matcher *matcher, int error,
                          const char *text)
{
    rs_list_each(member, &matcher->posted) {
        if (peer->awaited == 0)
            return;
        if (rs_posted_entry(member)->receive.posted.source == peer)
            rs_receive_withdraw(peer->engine, matcher, rs_posted_entry(member), error, text);
    }
}

/* The lost sends have no operation left to fail, and Open MPI 5 ignores an error entry without. */
static void fail_next_read(struct rs_queue *queue, int error)
{
    if (queue && rs_queue_reserve(queue))
        rs_completion_fail(rs_complete(queue, NULL, 0), -error, NULL);
}

static void ended(struct rs_channel *channel, int error, const char *text)
{
    struct rs_peer *peer = rs_peer_of(channel);
    struct rs_scheduler *scheduler = rs_channel_node(channel)->scheduler;
    int outcome = error ? error : FI_ECONNABORTED;
    size_t unfinished = rs_peer_end_operations(peer, outcome, text);

    /* If only this session is over, waiting injects leave in the next. */
    if (rs_channel_over(channel)) {
        unfinished += rs_pending_end(peer, true, outcome, text);
        peer->pending.then_close = false;
    }
    if (unfinished > 0 && !error)
        scheduler->host->say(scheduler, text);
    for (size_t space = 0; error && space < RS_SPACES; space++)
        fail_receives(peer, &peer->engine->matchers[space], error, text);
    if (rs_channel_spoilt_job(channel))
        fail_next_read(peer->engine->send_queue, error);
    peer->probed = false;
    peer->era++;
    peer->deferred = (struct rs_deferred){0};
    peer->pending.allowance = 0;
    rs_credit_reset(peer);
    if (peer->engine->events && peer->engine->events->ended)
        peer->engine->events->ended(peer, error, text);
}

static bool waiting(struct rs_channel *channel)
{
    const struct rs_peer *peer = rs_peer_of(channel);

    /* A peer that has credit to give ends the parking itself. */
    return peer->awaited > 0 || peer->probed || peer->watched || rs_peer_unfinished(peer) > 0 ||
           !rs_list_empty(&peer->fragments.receives) ||
           (peer->credit.begged && rs_channel_state(channel) != RS_STATE_PARKED);
}

static void alarm_rang(struct rs_channel *channel)
{
    struct rs_peer *peer = rs_peer_of(channel);

    if (rs_channel_state(channel) != RS_STATE_CLOSED) {
        rs_credit_alarm(peer);
        rs_pending_alarm(peer);
        rs_deferred_alarm(peer);
    } else if (waiting(channel)) {
        peer->missed = true;
        rs_channel_say(channel, "it has closed its endpoint, and a receive still waits for it");
    }
    peer->probed = false;
}

static void writable(struct rs_channel *channel)
{
    rs_pending_start(rs_peer_of(channel));
    rs_fragments_pump(rs_peer_of(channel));
}

static void at_rest(struct rs_channel *channel)
{
    struct rs_peer *peer = rs_peer_of(channel);

    if (!is_wanted(peer))
        rs_peer_destroy(peer);
    else if (waiting(channel))
        miss_soon(peer);
}

const struct rs_node_user rs_engine_user = {
    .adopt = adopt,
    .frame = rs_shortcut_frame,
    .ended = ended,
    .waiting = waiting,
    .alarm = alarm_rang,
    .writable = writable,
    .at_rest = at_rest,
    .linked = rs_peer_linked,
    .answered = rs_peer_answered,
    .merged = rs_peer_merged,
};
