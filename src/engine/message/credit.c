/* Peers share FI_RIPSTOP_UNEXPECTED_LIMIT. A hard limit would deadlock legal MPI programs, which
 * may send any amount before the message that the receiver is waiting for. So a peer's window also
 * grows while that peer is blocked and the application waits without consuming anything of its.
 * Such credit is marked as scarce, and the peer spends it on envelopes where it can. */
#include "engine/message/credit.h"

#include "engine/message/message.h"

enum {
    /* Enough to keep any link busy. A window grows past this only when its peer runs out. */
    AMPLE_WINDOW = 4 * RS_MIB,
    /* Fewer empty polls than this may be a slow consumer's glances, and not waiting. */
    WAITING_POLLS = 64,
};

#define WINDOW_CEILING (2 * RS_GIB)

bool rs_application_waits(const struct rs_engine *engine, uint64_t empty_polls)
{
    const struct rs_scheduler *scheduler = engine->node.scheduler;

    return scheduler->sleepers > 0 || scheduler->empty_polls - empty_polls >= WAITING_POLLS;
}

static size_t ceiling_of(const struct rs_peer *peer)
{
    return rs_max(WINDOW_CEILING, peer->engine->node.scheduler->settings->unexpected_limit);
}

static void resize_window(struct rs_peer *peer, size_t window)
{
    assert(window >= RS_FIRST_CREDIT);
    peer->engine->promised += window - peer->credit.window;
    peer->credit.freed += window - peer->credit.window;
    peer->credit.window = window;
}

bool rs_credit_stretch(struct rs_peer *peer, size_t size)
{
    if (peer->credit.window + size > ceiling_of(peer))
        return false;
    peer->engine->promised += size;
    peer->credit.window += size;
    return true;
}

void rs_credit_waive(struct rs_peer *peer)
{
    rs_answer(peer, RS_FRAME_CREDIT, WINDOW_CEILING, 0);
}

void rs_credit_reset(struct rs_peer *peer)
{
    if (peer->credit.window)
        resize_window(peer, RS_FIRST_CREDIT);
    peer->credit = (struct rs_credit){
        .available = RS_FIRST_CREDIT,
        .allowed = RS_FIRST_CREDIT,
        .window = RS_FIRST_CREDIT,
    };
}

int rs_credit_beg(struct rs_peer *peer)
{
    if (!peer->credit.begged)
        rs_answer(peer, RS_FRAME_STARVED, 0, 0);
    peer->credit.begged = true;
    return -FI_EAGAIN;
}

const char *rs_on_credit(struct rs_peer *peer, RS_UNUSED unsigned flags, struct rs_reader *body)
{
    uint64_t amount = rs_get_u64(body);

    if (amount > SIZE_MAX / 2 - peer->credit.available)
        return "it granted more credit than there can be";
    peer->credit.available += amount;
    peer->credit.begged = false;
    peer->credit.scarce = rs_get_u64(body) != 0;
    rs_pending_wake(peer);
    return NULL;
}

static void move_window_toward_share(struct rs_peer *peer)
{
    struct rs_engine *engine = peer->engine;
    struct rs_credit *credit = &peer->credit;
    size_t limit = engine->node.scheduler->settings->unexpected_limit;
    size_t share = rs_max(limit / rs_max(engine->node.sessions, 1), RS_FIRST_CREDIT);
    size_t wanted = credit->starved ? share : rs_min(share, AMPLE_WINDOW);
    size_t unpromised = limit > engine->promised ? limit - engine->promised : 0;

    if (credit->window > share)
        resize_window(peer, rs_max(share, credit->window - credit->freed));
    else if (credit->window < wanted)
        resize_window(peer, rs_min(wanted, credit->window + unpromised));
}

static void send_grant(struct rs_peer *peer, bool scarce)
{
    struct rs_credit *credit = &peer->credit;

    if (credit->freed == 0)
        return;
    rs_answer(peer, RS_FRAME_CREDIT, credit->freed, scarce);
    credit->allowed += credit->freed;
    assert(credit->allowed <= credit->window);
    credit->freed = 0;
    credit->starved = false;
}

void rs_credit_grant(struct rs_peer *peer)
{
    peer->credit.consumed = true;
    move_window_toward_share(peer);
    send_grant(peer, false);
}

/* An RTS takes too little credit to bring about the first grant, which lets the peer prepay. */
void rs_credit_note_rts(struct rs_peer *peer, size_t size)
{
    if (peer->credit.window > RS_FIRST_CREDIT || size > rs_channel_prepaid_most(&peer->channel))
        return;
    move_window_toward_share(peer);
    if (peer->credit.window > RS_FIRST_CREDIT)
        send_grant(peer, false);
}

static void watch_starving_peer(struct rs_peer *peer)
{
    peer->credit.consumed = false;
    peer->credit.polls_seen = peer->engine->node.scheduler->empty_polls;
    rs_channel_set_alarm(&peer->channel, RS_PATIENCE);
}

const char *rs_on_starved(struct rs_peer *peer, RS_UNUSED unsigned flags, struct rs_reader *body)
{
    if (rs_get_u64(body) != 0) {
        rs_deferred_on_stuck(peer);
        return NULL;
    }
    /* With room for any message, it has begged before our last grant reached it. */
    if (peer->credit.allowed >= RS_MESSAGE_COST + RS_PAYLOAD_MOST)
        return NULL;
    peer->credit.starved = true;
    rs_credit_grant(peer);
    if (peer->credit.starved)
        watch_starving_peer(peer);
    return NULL;
}

static void widen(struct rs_peer *peer)
{
    struct rs_credit *credit = &peer->credit;
    size_t ceiling = ceiling_of(peer);

    if (credit->window < ceiling) {
        resize_window(peer, rs_min(2 * credit->window, ceiling));
        send_grant(peer, true);
    } else if (!credit->warned) {
        credit->warned = true;
        rs_channel_say(
            &peer->channel,
            "it is blocked: its messages that match no receive have reached the ceiling; "
            "receive them, or raise FI_RIPSTOP_UNEXPECTED_LIMIT (the ceiling is at least 2 GiB)");
    }
}

void rs_credit_alarm(struct rs_peer *peer)
{
    if (!peer->credit.starved)
        return;
    if (rs_application_waits(peer->engine, peer->credit.polls_seen) && !peer->credit.consumed)
        widen(peer);
    if (!peer->credit.starved)
        return;
    /* Empty polls add up for as long as nothing is consumed, however seldom they come. */
    if (peer->credit.consumed)
        watch_starving_peer(peer);
    else
        rs_channel_set_alarm(&peer->channel, RS_PATIENCE);
}
