/* All that a channel does because time has passed or its links have changed. Liveness rests on the
 * peer's kernel alone, so a peer that computes or sits in a debugger is never taken for dead. */
#include <errno.h>

#include "channel/rails.h"
#include "channel/session.h"

#define REFUSAL_TIMEOUT (3 * RS_SECOND)
/* A channel with no link is reviewed this often, so a longer gap is our own absence. */
#define PULSE RS_SECOND
/* How long a closing endpoint that owes a peer nothing tries to say goodbye. */
#define LINGER RS_SECOND
/* Both are over before refusals can add up to a death. */
#define TRIAL_DIAL RS_SECOND
#define CALL_BACK (2 * RS_SECOND)

void rs_session_warn_once(struct rs_session *session, const char *what, bool of_outage)
{
    struct rs_site *site = rs_site_of(session->channel);
    char line[RS_LINE_SIZE];

    if (session->warned)
        return;
    session->warned = true;
    session->warned_of_outage = of_outage;
    rs_report_trouble(session->channel, what, line);
    rs_append(line, sizeof line, "; still trying");
    site->host->say(site, line);
}

/* A healthy link ends an outage, but only a delivery ends a run of links that deliver nothing. */
static void lift_warning(struct rs_session *session, rs_time now)
{
    if (!session->warned || (session->stalled_at && !session->warned_of_outage))
        return;
    rs_report_relief(session, now);
    session->warned = false;
}

static void note_last_link_gone(struct rs_session *session)
{
    if (session->paths_up > 0 || rs_list_empty(&session->in_linked))
        return;
    rs_list_remove(&session->in_linked);
    session->drop_count = 0;
    rs_channel_raise(session->channel, session->retired ? RS_EVENT_RETIRED : RS_EVENT_LINKS_LOST);
}

/* Whether it shows that the peer's kernel is there; keepalives will tell if that stops being true.
 * A call that was taken a moment ago shows nothing yet: a stranger may be about to answer it. */
static bool shows_life(const struct rs_path *path, rs_time now)
{
    uint32_t proved = path->channel->proved_routes;

    if (path->state == RS_PATH_DIALLING || path->silent || path->owed_since)
        return false;
    return rs_path_joined(path) ||
           (now >= path->since + PULSE && (!proved || proved & 1U << path->route));
}

/* While this process was stopped it could not try, so that time is not held against the peer. */
static void discount_absence(struct rs_session *session, rs_time now)
{
    rs_time absence = now - session->reviewed_at;

    session->reviewed_at = now;
    if (!session->lost_at || absence < 2 * PULSE)
        return;
    absence -= PULSE;
    session->lost_at += absence;
    session->alive_at = rs_min(session->alive_at + absence, now);
    for (unsigned route = 0; route < RS_ROUTES; route++)
        if (session->routes[route].refused_since)
            session->routes[route].refused_since = now;
}

static void note_reachability(struct rs_session *session, rs_time now)
{
    bool reachable = false;

    rs_list_each(member, &session->paths) {
        const struct rs_path *path = rs_path_entry(member);
        reachable = reachable || rs_path_healthy(path);
        if (shows_life(path, now))
            session->alive_at = now;
    }
    if (reachable) {
        lift_warning(session, now);
        session->lost_at = 0;
    } else if (!session->lost_at) {
        session->lost_at = now;
        session->alive_at = now;
        for (unsigned route = 0; route < RS_ROUTES; route++) {
            struct rs_route *state = &session->routes[route];
            state->next_try = state->failures > 0 ? 0 : state->next_try;
            state->refused_since = 0;
            state->failures = 0;
        }
    }
}

/* NULL if there is a route to try. */
static const char *why_hopeless(const struct rs_channel *channel)
{
    const struct rs_route *local = &channel->session->routes[RS_ROUTE_LOCAL];
    struct rs_target target;

    if (rs_route_target(channel, RS_ROUTE_LOCAL + 1, &target) != RS_LINK_KINDS)
        return NULL;
    if (rs_route_target(channel, RS_ROUTE_LOCAL, &target) == RS_LINK_KINDS)
        return "we have no kind of link in common with it";
    /* A local listener exists before its card does. */
    if (local->error == ECONNREFUSED && !channel->proved_routes)
        return "it is not running on this host, and we have no other kind of link in common with "
               "it";
    return NULL;
}

/* Until an address has led to the peer, whoever answers with the wrong key is most likely it. */
static bool keys_differ(const struct rs_session *session)
{
    for (unsigned route = 0; route < RS_ROUTES && !session->channel->proved_routes; route++)
        if (session->routes[route].error == EKEYREJECTED || session->routes[route].error == ENOKEY)
            return true;
    return false;
}

static void review_outage(struct rs_session *session, rs_time now)
{
    struct rs_channel *channel = session->channel;
    rs_time refused_since = rs_dial_refused_since(session);
    rs_time timeout = rs_site_of(channel)->settings->peer_timeout;
    const char *hopeless = why_hopeless(channel);

    rs_channel_review_at(channel, now + PULSE);
    if (hopeless)
        rs_channel_abort(channel, FI_EHOSTUNREACH, hopeless);
    else if (keys_differ(session) &&
             rs_channel_due(channel, session->lost_at + REFUSAL_TIMEOUT, now))
        rs_channel_abort(channel, FI_EKEYREJECTED, "we share no job key (FI_RIPSTOP_KEY_FILE)");
    else if (refused_since && rs_channel_due(channel, refused_since + REFUSAL_TIMEOUT, now))
        rs_channel_abort(channel, FI_ECONNREFUSED, "its process is gone");
    else if (rs_channel_due(channel, session->alive_at + timeout, now))
        rs_channel_abort(channel, FI_ETIMEDOUT, "it cannot be reached (FI_RIPSTOP_PEER_TIMEOUT)");
    else if (rs_channel_due(channel, session->lost_at + RS_WARNING_TIME, now))
        rs_session_warn_once(session,
                             session->confirmed ? "the connection has been down for 5 s"
                                                : "no connection after 5 s",
                             true);
}

static bool refused_anywhere(const struct rs_session *session)
{
    return session->lost_at && rs_dial_refused_since(session);
}

/* Whether a close can end without the rest of its handshake. */
static bool close_is_moot(struct rs_session *session, rs_time now)
{
    struct rs_channel *channel = session->channel;

    if (rs_session_owes(session))
        return false;
    /* A peer that may still await our CLOSE, or an acknowledgement, is dialled again. */
    if (session->theirs == 0 || (session->peer_closed && refused_anywhere(session)))
        return true;
    if (!channel->node->closing)
        return false;
    if (!session->linger_until)
        session->linger_until = now + LINGER;
    return channel->state == RS_STATE_CLOSE_ACKED || refused_anywhere(session) ||
           (session->retired && session->paths_up == 0) ||
           rs_channel_due(channel, session->linger_until, now);
}

/* A channel stays parked only once each side is known to reach the other. Until then the one that
 * has never dialled tries to, and the other calls back in case it cannot, which pins the channel.
 */
static bool must_show_way(struct rs_session *session, rs_time now)
{
    struct rs_channel *channel = session->channel;

    if ((session->dialled && session->called && !session->pinned) ||
        channel->proved_routes & 1U << RS_ROUTE_LOCAL)
        return false;
    return rs_channel_due(channel, session->parked_at + (session->dialled ? CALL_BACK : TRIAL_DIAL),
                          now);
}

static void review_parked(struct rs_session *session, rs_time now)
{
    struct rs_channel *channel = session->channel;

    if (rs_session_owes(session) || session->transfers > 0 || must_show_way(session, now))
        rs_channel_demand(channel);
    else if (channel->node->user->waiting(channel))
        rs_channel_await(channel);
}

static void review_session(struct rs_session *session, rs_time now)
{
    struct rs_channel *channel = session->channel;

    discount_absence(session, now);
    rs_paths_review(session, now);
    rs_paths_prune(session);
    rs_lane_choose_path(session);
    if (channel->error)
        return;
    rs_rails_review(session);
    note_last_link_gone(session);
    if (channel->state == RS_STATE_PARKED) {
        review_parked(session, now);
        return;
    }
    note_reachability(session, now);
    if (rs_channel_closing(channel) && close_is_moot(session, now)) {
        rs_channel_raise(channel, RS_EVENT_MOOT);
        return;
    }
    rs_dial_review(session, now);
    if (session->lost_at)
        review_outage(session, now);
}

/* A peer that is found gone has wronged nobody if it was free to leave without a word. */
static enum rs_channel_event meaning_of_error(struct rs_channel *channel)
{
    const struct rs_session *session = channel->session;
    bool gone = channel->error == FI_ECONNREFUSED || channel->error == FI_ESHUTDOWN;

    if (channel->error == FI_ENOMEM || channel->error == FI_EIO || channel->error == FI_EFAULT)
        return RS_EVENT_FAULT;
    /* A peer that closes leaves once it has our CLOSE, and its last acknowledgement can be lost. */
    if (session->peer_closed && (gone || channel->error == FI_ECONNRESET))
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
    bool closed_by_user = channel->session->closed_by_user;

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
    rs_time now = rs_site_now(rs_site_of(channel));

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
