/* All that a channel does because time has passed or its links have changed. */
#include "channel/life/rails.h"
#include "channel/session.h"

/* How long a closing endpoint that owes a peer nothing tries to say goodbye. */
#define LINGER RS_SECOND
/* Both are over before refusals can add up to a death. */
#define TRIAL_DIAL RS_SECOND
#define CALL_BACK (2 * RS_SECOND)

static void note_last_link_gone(struct rs_session *session)
{
    if (session->paths_up > 0 || rs_list_empty(&session->in_linked))
        return;
    rs_list_remove(&session->in_linked);
    session->drop_count = 0;
    rs_channel_raise(session->channel, session->retired ? RS_EVENT_RETIRED : RS_EVENT_LINKS_LOST);
}

static bool refused_anywhere(const struct rs_session *session)
{
    return session->life.lost_at && rs_dial_refused_since(session);
}

/* The peer has said goodbye. It hangs up once it has heard that all has arrived, and one that
 * refuses our calls has either left or is about to call us. */
static bool may_see_off(struct rs_session *session, rs_time now)
{
    return !rs_session_peer_may_doubt(session, session->channel->lane.received) ||
           (session->retired && session->paths_up == 0) ||
           (refused_anywhere(session) &&
            rs_channel_due(session->channel, rs_dial_refused_since(session) + LINGER, now));
}

/* Whether a close can end without the rest of its handshake. */
static bool close_is_moot(struct rs_session *session, rs_time now)
{
    struct rs_channel *channel = session->channel;

    if (channel->node->closing ? rs_session_owes_messages(session) : rs_session_owes(session))
        return false;
    /* A peer that may still await our CLOSE, or an acknowledgement, is dialled again. */
    if (session->connect.theirs == 0 ||
        (session->life.peer_closed && !session->life.peer_leaving && refused_anywhere(session)))
        return true;
    if (!channel->node->closing)
        return false;
    if (!session->life.linger_until)
        session->life.linger_until = now + LINGER;
    if (channel->state == RS_STATE_CLOSE_ACKED || (session->retired && session->paths_up == 0))
        return true;
    /* A peer that refuses has either left or is about to call us. */
    if (rs_session_peer_may_doubt(session, channel->lane.received))
        return refused_anywhere(session) &&
               rs_channel_due(channel, session->life.linger_until, now);
    return refused_anywhere(session) || rs_channel_due(channel, session->life.linger_until, now);
}

/* A channel stays parked only once each side is known to reach the other. Until then the one that
 * has never dialled tries to, and the other calls back in case it cannot, which pins the channel.
 */
static bool must_show_way(struct rs_session *session, rs_time now)
{
    struct rs_channel *channel = session->channel;

    if ((session->connect.dialled && session->connect.called && !session->connect.pinned) ||
        rs_channel_is_local(channel))
        return false;
    return rs_channel_due(
        channel, session->life.parked_at + (session->connect.dialled ? CALL_BACK : TRIAL_DIAL),
        now);
}

static void review_parked(struct rs_session *session, rs_time now)
{
    struct rs_channel *channel = session->channel;

    if (rs_session_owes(session) || session->bulk.transfers > 0 || must_show_way(session, now))
        rs_channel_demand(channel);
    else if (channel->node->user->waiting(channel))
        rs_channel_await(channel);
}

static void review_session(struct rs_session *session, rs_time now)
{
    struct rs_channel *channel = session->channel;

    rs_outage_discount_absence(session, now);
    rs_paths_review(session, now);
    rs_paths_prune(session);
    rs_lane_choose_path(session);
    if (channel->error)
        return;
    rs_rails_review(session);
    if (session->life.peer_leaving && may_see_off(session, now)) {
        rs_channel_raise(channel, RS_EVENT_PEER_LEFT);
        return;
    }
    note_last_link_gone(session);
    if (channel->state == RS_STATE_PARKED) {
        review_parked(session, now);
        return;
    }
    rs_outage_note(session, now);
    if (rs_channel_closing(channel) && close_is_moot(session, now)) {
        rs_channel_raise(channel, RS_EVENT_MOOT);
        return;
    }
    rs_dial_review(session, now);
    if (session->life.lost_at)
        rs_outage_judge(session, now);
}

/* A peer that is found gone has wronged nobody if it was free to leave without a word. */
static enum rs_channel_event meaning_of_error(struct rs_channel *channel)
{
    const struct rs_session *session = channel->session;
    bool gone = channel->error == FI_ECONNREFUSED || channel->error == FI_ESHUTDOWN;

    if (channel->error == FI_ENOMEM || channel->error == FI_EIO || channel->error == FI_EFAULT)
        return RS_EVENT_FAULT;
    if (session->life.peer_leaving)
        return RS_EVENT_PEER_LEFT;
    /* A peer that closes leaves once it has our CLOSE, and its last acknowledgement can be lost. */
    if (session->life.peer_closed && (gone || channel->error == FI_ECONNRESET))
        return RS_EVENT_MOOT;
    if (rs_session_owes(session))
        return RS_EVENT_FAULT;
    if (rs_channel_closing(channel))
        return RS_EVENT_MOOT;
    if (channel->error == FI_ESHUTDOWN ||
        (gone && session->retired && !channel->node->user->waiting(channel)))
        return RS_EVENT_PEER_LEFT;
    return RS_EVENT_FAULT;
}

static void end_by_error(struct rs_channel *channel)
{
    bool closed_by_user = channel->session->life.closed_by_user;

    /* Such news reaches a parked channel by a new link, which ends the parking. */
    rs_channel_demand(channel);
    rs_channel_raise(channel, meaning_of_error(channel));
    if (closed_by_user && channel->state == RS_STATE_FAILED)
        rs_channel_raise(channel, RS_EVENT_CLOSE);
}

static void dial_if_awaited(struct rs_channel *channel)
{
    channel->dial_at = RS_NEVER;
    if (channel->node->user->waiting(channel) && !rs_channel_demand(channel))
        rs_channel_await(channel);
}

void rs_channel_review(struct rs_channel *channel)
{
    rs_time now = rs_scheduler_now(rs_scheduler_of(channel));

    rs_lane_leave_direct(channel);
    if (rs_channel_due(channel, channel->alarm_at, now)) {
        channel->alarm_at = RS_NEVER;
        channel->node->user->alarm(channel);
    }
    if (rs_channel_due(channel, channel->dial_at, now))
        dial_if_awaited(channel);
    if (channel->session && !channel->error && !channel->session->to_self)
        review_session(channel->session, now);
    if (channel->session && channel->error)
        end_by_error(channel);
}
