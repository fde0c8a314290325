/* A session with no healthy link: when the user is told, and when the peer is given up. Liveness
 * rests on the peer's kernel alone, so a peer that computes or sits in a debugger is never taken
 * for dead. */
#include "channel/connect/lookup.h"
#include "channel/session.h"

#define MINUTE (60 * RS_SECOND)
#define FIRST_WARNING (5 * RS_SECOND)
#define REFUSAL_TIMEOUT (3 * RS_SECOND)
/* About as long as the kernel tries to make a TCP connection. */
#define REQUEST_TIMEOUT (2 * MINUTE)
/* A program that keeps probing for a peer needs it all along, though not at every review. */
#define NEED_LAPSE (2 * RS_PULSE)

rs_time rs_session_warning_age(const struct rs_session *session)
{
    return session->life.reminder ? session->life.reminder : FIRST_WARNING;
}

void rs_session_warn(struct rs_session *session, const char *what, rs_time age, bool of_outage)
{
    struct rs_scheduler *scheduler = rs_scheduler_of(session->channel);
    char line[RS_LINE_SIZE];

    session->life.reminder = MINUTE;
    while (session->life.reminder <= age)
        session->life.reminder *= 2;
    session->life.warned_of_outage = of_outage;
    rs_report_trouble(session->channel, what, line);
    rs_append(line, sizeof line, "; still trying");
    scheduler->host->say(scheduler, line);
}

/* A healthy link ends an outage, but only a delivery ends a run of links that deliver nothing. */
static void lift_warning(struct rs_session *session, rs_time now)
{
    if (!session->life.reminder || (session->life.stalled_at && !session->life.warned_of_outage))
        return;
    rs_report_relief(session, now);
    session->life.reminder = 0;
}

/* Whether it shows that the peer's kernel is there; keepalives will tell if that stops being true.
 * A call that was taken a moment ago shows nothing yet: a stranger may be about to answer it. */
static bool shows_life(const struct rs_path *path, rs_time now)
{
    if (path->state == RS_PATH_DIALLING || path->silent || path->owed_since)
        return false;
    return rs_path_joined(path) ||
           (now >= path->since + RS_PULSE && rs_route_plausible(path->channel, path->route));
}

void rs_outage_discount_absence(struct rs_session *session, rs_time now)
{
    rs_time absence = now - session->life.reviewed_at;

    session->life.reviewed_at = now;
    if (!session->life.lost_at || absence < 2 * RS_PULSE)
        return;
    absence -= RS_PULSE;
    session->life.lost_at += absence;
    session->life.alive_at = rs_min(session->life.alive_at + absence, now);
    if (session->life.needed_since)
        session->life.needed_since = rs_min(session->life.needed_since + absence, now);
    rs_routes_restart_refusals(session, now);
}

/* Whether anything is owed to the peer or awaited from it. Sends to a lookup that is not yet bound
 * are put off, and so leave no trace. */
static bool is_needed(struct rs_session *session)
{
    struct rs_channel *channel = session->channel;

    return session->bulk.transfers > 0 || rs_session_owes_messages(session) ||
           rs_channel_closing(channel) || rs_channel_unbound(channel) ||
           channel->node->user->waiting(channel);
}

static void note_need(struct rs_session *session, rs_time now)
{
    if (is_needed(session)) {
        if (!session->life.needed_since) {
            session->life.needed_since = now;
            rs_routes_try_afresh(session);
        }
        session->life.needed_at = now;
    } else if (now >= session->life.needed_at + NEED_LAPSE) {
        session->life.needed_since = 0;
    }
}

static void begin_outage(struct rs_session *session, rs_time now)
{
    if (session->channel->state == RS_STATE_ACTIVE)
        rs_record(session->channel, "no link answers; recovering");
    session->life.faults.had_link = session->life.announced && !session->retired;
    session->life.lost_at = now;
    session->life.alive_at = now;
    session->life.needed_since = 0;
    rs_routes_forget_refusals(session);
    rs_routes_try_afresh(session);
}

void rs_outage_note_life(struct rs_session *session, rs_time now)
{
    session->life.alive_at = now;
}

void rs_outage_note(struct rs_session *session, rs_time now)
{
    bool reachable = false;

    rs_list_each(member, &session->paths) {
        const struct rs_path *path = rs_path_entry(member);
        reachable = reachable || rs_path_healthy(path);
        if (shows_life(path, now))
            session->life.alive_at = now;
    }
    if (reachable) {
        if (session->life.lost_at) {
            rs_record(session->channel, "reached after %llu ms",
                      (unsigned long long)((now - session->life.lost_at) / RS_MILLISECOND));
            rs_faults_note_relief(session, now);
        }
        lift_warning(session, now);
        session->life.lost_at = 0;
        return;
    }
    if (!session->life.lost_at)
        begin_outage(session, now);
    note_need(session, now);
}

/* A firewall refuses calls just as a host does whose process is gone. Where a launcher deals with
 * deaths, nothing is gained by guessing, unless no network is between us or the peer has closed. */
static bool is_gone(struct rs_session *session, rs_time now)
{
    struct rs_channel *channel = session->channel;
    rs_time refused_since = rs_dial_refused_since(session);

    if (rs_channel_in_job(channel) && !rs_channel_is_local(channel) &&
        !rs_channel_in(channel, RS_PEER_HAS_CLOSED))
        return false;
    return refused_since && rs_channel_due(channel, refused_since + REFUSAL_TIMEOUT, now);
}

static bool is_out_of_time(struct rs_session *session, rs_time now)
{
    struct rs_channel *channel = session->channel;
    rs_time timeout = rs_scheduler_of(channel)->settings->peer_timeout;

    if (rs_channel_unbound(channel) && channel->lookup->request)
        timeout = rs_min(timeout, REQUEST_TIMEOUT);
    return session->life.needed_since && session->life.needed_at == now &&
           rs_channel_due(
               channel, rs_max(session->life.alive_at, session->life.needed_since) + timeout, now);
}

static void warn_in_time(struct rs_session *session, rs_time now)
{
    rs_time age = now - session->life.lost_at;
    char text[RS_LINE_SIZE] = "";

    /* A peer whose links were parked is free to leave without a word. */
    if ((session->retired && !session->life.needed_since) ||
        !rs_channel_due(session->channel, session->life.lost_at + rs_session_warning_age(session),
                        now))
        return;
    rs_append(text, sizeof text, "%s %u %s",
              session->confirmed ? "the connection has been down for" : "no connection after",
              (unsigned)(age < MINUTE ? FIRST_WARNING / RS_SECOND : age / MINUTE),
              age < MINUTE ? "s" : "min");
    rs_session_warn(session, text, age, true);
}

void rs_outage_judge(struct rs_session *session, rs_time now)
{
    struct rs_channel *channel = session->channel;
    const char *hopeless = rs_routes_why_hopeless(session);

    rs_channel_review_at(channel, now + RS_PULSE);
    if (hopeless)
        rs_channel_abort(channel, FI_EHOSTUNREACH, hopeless);
    else if (rs_routes_keys_differ(session) &&
             rs_channel_due(channel, session->life.lost_at + REFUSAL_TIMEOUT, now))
        rs_channel_abort(channel, FI_EKEYREJECTED, "we share no job key (FI_RIPSTOP_KEY_FILE)");
    else if (is_gone(session, now))
        rs_channel_abort(channel, FI_ECONNREFUSED, "its process is gone");
    else if (is_out_of_time(session, now))
        rs_channel_abort(channel, FI_ETIMEDOUT, "it cannot be reached (FI_RIPSTOP_PEER_TIMEOUT)");
    else
        warn_in_time(session, now);
}

bool rs_channel_in_outage(const struct rs_channel *channel)
{
    return channel->session && channel->session->life.lost_at;
}
