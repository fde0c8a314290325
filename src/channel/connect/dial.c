/* Finding the way to a peer: racing its addresses, trying again, and adding rails. */
#include <errno.h>

#include "channel/connect/lookup.h"
#include "channel/session.h"

#define STAGGER (10 * RS_MILLISECOND)
/* Whoever listens under the peer's local name is almost surely the peer, if a busy one. */
#define LOCAL_HEAD_START (5 * RS_SECOND)
/* A link that has been joining for longer no longer keeps others from joining. */
#define JOIN_TIME (500 * RS_MILLISECOND)
/* A dial that has had no answer for this long, while the peer gets through to us, is filtered. */
#define ONE_WAY_TIME (500 * RS_MILLISECOND)
#define FIRST_BACKOFF (4 * RS_MILLISECOND)
#define LONGEST_BACKOFF (500 * RS_MILLISECOND)
#define LONGEST_BUSY_BACKOFF (64 * RS_MILLISECOND)
/* For an address that has never led to the peer, while another does. */
#define LONGEST_IDLE_BACKOFF (30 * RS_SECOND)
/* For a peer that is not needed. */
#define LONGEST_LEISURE (10 * RS_SECOND)

enum rs_link_kind rs_route_target(const struct rs_channel *channel, unsigned route,
                                  struct rs_target *target)
{
    struct rs_ip ips[RS_CARD_ADDRESSES_MOST];
    size_t count = rs_card_addresses(&channel->card, ips);
    unsigned common = rs_card_links(&channel->card) & rs_card_links(&channel->node->card);

    *target = (struct rs_target){.port = rs_card_port(&channel->card), .ordinal = route - 1};
    if (route == RS_ROUTE_LOCAL)
        target->local_name = rs_card_local_name(&channel->card);
    else if (route <= count)
        target->ip = ips[route - 1];
    else
        return RS_LINK_KINDS;

    for (enum rs_link_kind kind = 0; kind < RS_LINK_KINDS; kind++)
        if (common & 1U << kind && rs_link_kind_is_local(kind) == (route == RS_ROUTE_LOCAL))
            return kind;
    return RS_LINK_KINDS;
}

static bool proved(const struct rs_session *session, unsigned route)
{
    return session->channel->proved_routes & 1U << route;
}

/* The peer is there, or we could not even try. */
static bool passing_trouble(int error)
{
    return error == EAGAIN || error == EMFILE || error == ENFILE || error == ENOMEM;
}

static bool is_refusal(int error)
{
    return error == ECONNREFUSED || error == EIDRM;
}

/* These tell nothing of whether the peer is there: a refusal can be cut short, too. */
static bool inconclusive(int error)
{
    return error == EPIPE || error == ECONNRESET || (passing_trouble(error) && error != EAGAIN);
}

/* It may need us, from behind a firewall that lets only us dial, so its time-out is a bound too. */
static rs_time leisurely_backoff(const struct rs_session *session)
{
    struct rs_scheduler *scheduler = rs_scheduler_of(session->channel);
    rs_time longest = rs_min(scheduler->settings->peer_timeout / 64, LONGEST_LEISURE);

    return rs_max(rs_min((rs_scheduler_now(scheduler) - session->life.lost_at) / 16, longest),
                  LONGEST_BACKOFF);
}

static rs_time backoff(const struct rs_session *session, unsigned index)
{
    const struct rs_route *route = &session->connect.routes[index];
    struct rs_scheduler *scheduler = rs_scheduler_of(session->channel);
    rs_time longest = LONGEST_BACKOFF;
    rs_time delay = FIRST_BACKOFF << rs_min(route->failures, 16);
    uint16_t jitter;

    if (!session->life.lost_at && !proved(session, index))
        return rs_min(64 * delay, LONGEST_IDLE_BACKOFF);
    if (session->life.lost_at && !session->life.needed_since)
        longest = leisurely_backoff(session);
    /* A refusal that was cut short holds up the news of a death. */
    if (session->life.lost_at &&
        (passing_trouble(route->error) || (route->refused_since && inconclusive(route->error))))
        longest = LONGEST_BUSY_BACKOFF;
    delay = rs_min(delay, longest);
    scheduler->host->random(scheduler, &jitter, sizeof jitter);
    return delay / 2 + delay / 2 * jitter / UINT16_MAX;
}

void rs_dial_failed(struct rs_session *session, unsigned index, int error)
{
    struct rs_route *route = &session->connect.routes[index];
    rs_time now = rs_scheduler_now(rs_scheduler_of(session->channel));

    if (!is_refusal(error))
        route->refused_since = inconclusive(error) ? route->refused_since : 0;
    else if (!route->refused_since)
        route->refused_since = now;
    route->error = error;
    route->next_try = now + backoff(session, index);
    if (route->failures < UINT8_MAX)
        route->failures++;
    session->connect.next_dial = 0;
    if (rs_channel_unbound(session->channel))
        rs_lookup_unanswered(session->channel, error);
}

rs_time rs_dial_refused_since(const struct rs_session *session)
{
    const struct rs_channel *channel = session->channel;
    uint32_t known = channel->proved_routes ? channel->proved_routes : channel->vouched_routes;
    rs_time latest = 0;

    /* No other route is tried then, though the session may have begun on one. */
    if (proved(session, RS_ROUTE_LOCAL))
        known = 1U << RS_ROUTE_LOCAL;
    for (unsigned route = 0; route < RS_ROUTES; route++) {
        if (!(known & 1U << route))
            continue;
        if (!session->connect.routes[route].refused_since ||
            !is_refusal(session->connect.routes[route].error))
            return 0;
        latest = rs_max(latest, session->connect.routes[route].refused_since);
    }
    return latest;
}

static bool being_tried(const struct rs_session *session, unsigned route)
{
    rs_list_each(member, &session->paths)
        if (rs_path_entry(member)->route == route && rs_path_entry(member)->state != RS_PATH_UP)
            return true;
    return false;
}

/* Healthy links, and those about to be, on one rail or on any. */
static unsigned links_in_hand(const struct rs_session *session, const uint64_t *rail, rs_time now)
{
    unsigned count = 0;

    rs_list_each(member, &session->paths) {
        const struct rs_path *path = rs_path_entry(member);
        if (rs_path_joined(path) && !path->silent && (!rail || path->rail == *rail) &&
            (path->state == RS_PATH_UP || now < path->since + JOIN_TIME))
            count++;
    }
    return count;
}

static void dial(struct rs_session *session, unsigned route, enum rs_link_kind kind,
                 const struct rs_target *target)
{
    struct rs_channel *channel = session->channel;
    struct rs_dialer *dialer = channel->node->dialer;
    struct rs_link *link = NULL;
    int result = dialer->dial(dialer, kind, target, &link);
    struct rs_path *path =
        result ? NULL : rs_path_new(rs_scheduler_of(channel), link, RS_PATH_DIALLING);

    if (!path) {
        rs_dial_failed(session, route, result ? -result : ENOMEM);
        rs_channel_review_at(channel, session->connect.routes[route].next_try);
        return;
    }
    path->channel = channel;
    path->route = route;
    rs_list_append(&session->paths, &path->in_owner);
    session->connect.next_dial = path->since + STAGGER;
    rs_session_watch(session);
}

static void try_route(struct rs_session *session, unsigned route, rs_time now)
{
    struct rs_target target;
    enum rs_link_kind kind = rs_route_target(session->channel, route, &target);
    rs_time when = rs_max(session->connect.routes[route].next_try, session->connect.next_dial);

    if (kind == RS_LINK_KINDS || being_tried(session, route))
        return;
    if (now < when)
        rs_channel_review_at(session->channel, when);
    else
        dial(session, route, kind, &target);
}

static void seek_any_link(struct rs_session *session, rs_time now)
{
    const struct rs_route *local = &session->connect.routes[RS_ROUTE_LOCAL];
    rs_time head_start_end = session->life.lost_at + LOCAL_HEAD_START;

    /* A peer that was not on this host the first time has not moved here since. */
    if (local->error != ECONNREFUSED || session->channel->proved_routes <= 1U << RS_ROUTE_LOCAL)
        try_route(session, RS_ROUTE_LOCAL, now);
    if (proved(session, RS_ROUTE_LOCAL))
        return;
    if (now < head_start_end && (being_tried(session, RS_ROUTE_LOCAL) ||
                                 passing_trouble(local->error) || inconclusive(local->error))) {
        rs_channel_review_at(session->channel, head_start_end);
        return;
    }
    for (unsigned route = RS_ROUTE_LOCAL + 1; route < RS_ROUTES; route++)
        try_route(session, route, now);
}

static bool adding_rails(const struct rs_session *session)
{
    return session->bulk.wants_rails && session->channel->state == RS_STATE_ACTIVE &&
           session->channel->lane.path &&
           !rs_path_has(session->channel->lane.path, RS_LINK_EXCLUSIVE);
}

static void seek_rails(struct rs_session *session, rs_time now)
{
    for (unsigned index = RS_ROUTE_LOCAL + 1; index < RS_ROUTES; index++) {
        const struct rs_route *route = &session->connect.routes[index];
        if (!route->rail_known ||
            links_in_hand(session, &route->rail, now) <
                rs_session_links_per_rail(session, session->channel->lane.path))
            try_route(session, index, now);
    }
}

static void call_off_race(struct rs_session *session)
{
    rs_list_each(member, &session->paths) {
        struct rs_path *path = rs_path_entry(member);
        if (!rs_path_joined(path) && !rs_path_has(path, RS_LINK_SAME_HOST))
            rs_path_close(path, false);
    }
}

/* A close may end on the link in hand at any moment. The peer would then refuse or drop this one,
 * and that news could overtake its last acknowledgement. */
static void call_off_local(struct rs_session *session)
{
    rs_list_each(member, &session->paths) {
        struct rs_path *path = rs_path_entry(member);
        if (path->route == RS_ROUTE_LOCAL && path->state != RS_PATH_UP)
            rs_path_close(path, false);
    }
}

static void seek_local(struct rs_session *session, rs_time now)
{
    int error = session->connect.routes[RS_ROUTE_LOCAL].error;

    if (rs_channel_closing(session->channel))
        call_off_local(session);
    else if (!rs_session_path_with(session, RS_LINK_EXCLUSIVE) &&
             (!error || passing_trouble(error) || inconclusive(error)))
        try_route(session, RS_ROUTE_LOCAL, now);
}

void rs_dial_review(struct rs_session *session, rs_time now)
{
    if (!session->life.lost_at && session->connect.local_search == RS_LOCAL_WANTED)
        seek_local(session, now);
    if (session->life.lost_at) {
        if (links_in_hand(session, NULL, now) == 0)
            seek_any_link(session, now);
        else
            rs_channel_review_at(session->channel, now + JOIN_TIME);
    } else if (!adding_rails(session)) {
        call_off_race(session);
    } else if (session->connect.dialled || session->connect.requested) {
        seek_rails(session, now);
    }
}

bool rs_dial_proved(struct rs_path *path)
{
    struct rs_session *session = path->channel->session;
    struct rs_route *route = &session->connect.routes[path->route];
    rs_time now = rs_scheduler_now(path->scheduler);

    path->channel->proved_routes |= 1U << path->route;
    /* A link that keeps breaking at once is not redialled in a tight loop. */
    *route = (struct rs_route){
        .next_try = now + FIRST_BACKOFF,
        .rail = path->rail,
        .rail_known = true,
        .failures = route->failures,
    };
    session->life.alive_at = now;
    if (rs_session_path_with(session, RS_LINK_EXCLUSIVE))
        return false;
    if (rs_path_has(path, RS_LINK_EXCLUSIVE) || links_in_hand(session, NULL, now) == 0)
        return true;
    return adding_rails(session) &&
           links_in_hand(session, &path->rail, now) < rs_session_links_per_rail(session, path);
}

static bool route_is_barred(const struct rs_session *session, unsigned route, rs_time now)
{
    int error = session->connect.routes[route].error;

    rs_list_each(member, &session->paths) {
        const struct rs_path *path = rs_path_entry(member);
        if (path->route != route)
            continue;
        if (path->state != RS_PATH_DIALLING)
            return false;
        if (now >= path->since + ONE_WAY_TIME)
            return true;
    }
    return error && !passing_trouble(error) && !inconclusive(error);
}

/* Lack of descriptors, on either side, is no sign of a firewall. */
static bool cannot_dial(const struct rs_session *session, rs_time now)
{
    struct rs_target target;

    for (unsigned route = RS_ROUTE_LOCAL + 1; route < RS_ROUTES; route++)
        if (rs_route_target(session->channel, route, &target) != RS_LINK_KINDS &&
            !route_is_barred(session, route, now))
            return false;
    return true;
}

void rs_dial_note_inbound(struct rs_path *path)
{
    struct rs_channel *channel = path->channel;
    struct rs_session *session = channel->session;

    session->connect.called = true;
    if (session->life.lost_at && !session->connect.dialled &&
        !rs_path_has(path, RS_LINK_SAME_HOST) && cannot_dial(session, path->since))
        session->connect.pinned = true;
    for (unsigned route = 0; route < RS_ROUTES; route++) {
        struct rs_target target;
        if (rs_route_target(channel, route, &target) == path->link->kind &&
            rs_ip_equal(&target.ip, &path->link->remote_ip))
            channel->proved_routes |= 1U << route;
        session->connect.routes[route].refused_since = 0;
    }
    session->life.alive_at = path->since;
}
