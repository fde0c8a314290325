/* When a close is over. Each side puts a CLOSE in its lane and waits, as TCP does, until that is
 * acknowledged and the other's is here. An endpoint that goes away says goodbye with a final CLOSE,
 * which needs no answer but the acknowledgement. The steps are rows of the table in state.c. */
#include "channel/session.h"

/* How long a closing endpoint that owes a peer nothing tries to say goodbye. */
#define LINGER RS_SECOND

void rs_channel_close(struct rs_channel *channel)
{
    channel->dial_at = RS_NEVER;
    rs_channel_raise(channel, RS_EVENT_CLOSE);
    rs_channel_review_soon(channel);
}

void rs_close_note_acknowledgement(struct rs_channel *channel)
{
    if (channel->state != RS_STATE_CLOSE_ACKED && !channel->error &&
        rs_lane_acknowledged(&channel->lane) > channel->lane.close_position)
        rs_channel_raise(channel, RS_EVENT_ACKED);
}

bool rs_session_peer_may_doubt(const struct rs_session *session, uint64_t position)
{
    return rs_channel_in_job(session->channel) && !session->to_self &&
           !rs_link_kind_is_local(session->channel->lane.kind) &&
           session->channel->lane.assured < position;
}

static bool refused_anywhere(const struct rs_session *session)
{
    return session->life.lost_at && rs_dial_refused_since(session);
}

/* The peer hangs up once it has heard that all has arrived, and one that
 * refuses our calls has either left or is about to call us. */
bool rs_close_may_see_off(struct rs_session *session, rs_time now)
{
    return !rs_session_peer_may_doubt(session, session->channel->lane.received) ||
           (session->retired && session->paths_up == 0) ||
           (refused_anywhere(session) &&
            rs_channel_due(session->channel, rs_dial_refused_since(session) + LINGER, now));
}

bool rs_close_is_moot(struct rs_session *session, rs_time now)
{
    struct rs_channel *channel = session->channel;

    if (channel->node->closing ? rs_session_owes_messages(session) : rs_session_owes(session))
        return false;
    /* A peer that may still await our CLOSE, or an acknowledgement, is dialled again. */
    if (session->connect.theirs == 0 ||
        (rs_channel_in(channel, RS_PEER_AWAITS_CLOSE) && refused_anywhere(session)))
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
