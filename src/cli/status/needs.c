/* Who waits for whom. Any one of a process's needs may be the one that it is blocked on, so it is
 * stuck only if none can be met. */
#include <stdlib.h>
#include <string.h>

#include "cli/status/roster.h"

static const char *name_of(const struct rs_actor *actor)
{
    return rs_status_text(actor->process, "process");
}

bool rs_actors_are_level(const struct rs_actor *a, const struct rs_actor *b)
{
    const json_t *out = json_object_get(a->peers, name_of(b));
    const json_t *back = json_object_get(b->peers, name_of(a));

    /* A rank leaves only when all that it has sent is delivered. */
    return a == b || rs_report_holds(a->process, "departed") ||
           rs_report_holds(b->process, "departed") ||
           (rs_report_number(out, "lane_sent") == rs_report_number(back, "lane_received") &&
            rs_report_number(back, "lane_sent") == rs_report_number(out, "lane_received"));
}

static void add(struct rs_actor *actor, enum rs_need_kind kind, struct rs_actor *from,
                const json_t *entry)
{
    struct rs_need *need = &actor->needs[actor->need_count++];

    *need = (struct rs_need){json_object_get(entry, "collective") ? RS_NEED_COLLECTIVE : kind, from,
                             entry, actor, from ? from->owed : NULL};
    if (from)
        from->owed = need;
}

/* What has arrived of a send that has not finished. It is the newest that is listed. */
static const json_t *find_unreceived(const struct rs_actor *sender, const struct rs_actor *receiver)
{
    const json_t *endpoint, *message, *found = NULL;

    rs_json_each(endpoint, receiver ? json_object_get(receiver->process, "endpoints") : NULL)
        rs_json_each(message, rs_status_oldest(endpoint, "unexpected"))
            if (strcmp(rs_status_text(message, "peer"), name_of(sender)) == 0)
                found = message;
    return found;
}

static void add_entries(struct rs_actor *actor, const struct rs_roster *roster,
                        const json_t *entries)
{
    const json_t *entry;

    rs_json_each(entry, entries) {
        struct rs_actor *from = rs_roster_find(roster, actor, rs_status_text(entry, "peer"));

        if (rs_report_holds(entry, "acknowledgement"))
            add(actor, RS_NEED_RECEIVE, from, find_unreceived(actor, from));
        else if (rs_report_string(entry, "peer"))
            add(actor, RS_NEED_MESSAGE, from, entry);
    }
}

enum { NEEDS_PER_PEER = 3 };

/* Only the oldest receives are listed, but each peer has a count of all. */
static void add_peer(struct rs_actor *actor, struct rs_actor *from, const json_t *sums,
                     size_t listed)
{
    bool is_listed = false;

    for (size_t i = 0; i < listed; i++)
        is_listed |= actor->needs[i].from == from;
    if (!is_listed &&
        (rs_report_number(sums, "waiting_receives") > 0 || rs_report_holds(sums, "probed")))
        add(actor, RS_NEED_MESSAGE, from, NULL);
    if (rs_report_number(sums, "unfinished_sends") > 0)
        add(actor, RS_NEED_RECEIVE, from, find_unreceived(actor, from));
    if (rs_report_number(sums, "unfinished_rma") > 0)
        add(actor, RS_NEED_ACCESS, from, NULL);
}

static void find_needs(struct rs_actor *actor, const struct rs_roster *roster)
{
    const json_t *endpoints = json_object_get(actor->process, "endpoints"), *endpoint;
    json_t *peers = actor->peers;
    size_t room = NEEDS_PER_PEER * json_object_size(peers);

    rs_json_each(endpoint, endpoints)
        room += json_array_size(json_object_get(endpoint, "mpi_collectives")) +
                json_array_size(rs_status_oldest(endpoint, "receives"));
    actor->needs = rs_tool_calloc(room, sizeof *actor->needs);
    rs_json_each(endpoint, endpoints) {
        add_entries(actor, roster, json_object_get(endpoint, "mpi_collectives"));
        add_entries(actor, roster, rs_status_oldest(endpoint, "receives"));
        actor->needs_anyone |= rs_report_number(endpoint, "any_source_receives") > 0;
    }

    size_t listed = actor->need_count;
    for (void *at = json_object_iter(peers); at; at = json_object_iter_next(peers, at))
        add_peer(actor, rs_roster_find(roster, actor, json_object_iter_key(at)),
                 json_object_iter_value(at), listed);
    actor->needs_anyone |= actor->need_count == 0 || rs_report_holds(actor->process, "probing");
}

static bool stands_still(const struct rs_actor *actor)
{
    return actor->activity == RS_ACTIVITY_WAITING || actor->activity == RS_ACTIVITY_FINALIZING;
}

/* A peer that has given no answer may be of a job that this one has spawned. */
static bool is_level_with_all(const struct rs_actor *actor, const struct rs_roster *roster)
{
    json_t *peers = actor->peers;

    for (void *at = json_object_iter(peers); at; at = json_object_iter_next(peers, at)) {
        const struct rs_actor *peer = rs_roster_find(roster, actor, json_object_iter_key(at));
        const json_t *sums = json_object_iter_value(at);

        if (peer ? !rs_actors_are_level(actor, peer)
                 : json_object_get(sums, "peer_rank") || rs_report_number(sums, "lane_sent") > 0)
            return false;
    }
    return true;
}

/* Even if all whom it needs are stuck. */
static bool may_go_on(const struct rs_actor *actor)
{
    for (size_t i = 0; i < actor->need_count; i++)
        if (!actor->needs[i].from || !rs_actors_are_level(actor, actor->needs[i].from))
            return true;
    return actor->needs_anyone;
}

/* Those that are not stuck. Each comes once. */
struct runners {
    struct rs_actor **actors;
    size_t count;
};

static void release(struct runners *runners, struct rs_actor *actor)
{
    if (!actor->stuck || actor->activity == RS_ACTIVITY_FINALIZING)
        return;
    actor->stuck = false;
    runners->actors[runners->count++] = actor;
}

/* For each host, the places in the cast of those that may be waiting for any neighbour. */
static json_t *list_hidden(const struct rs_cast *cast)
{
    json_t *hosts = json_object();

    for (size_t i = 0; i < cast->count; i++) {
        const char *host = rs_status_text(cast->actors[i]->process, "host");

        if (!cast->actors[i]->hidden)
            continue;
        if (!json_object_get(hosts, host))
            json_object_set_new(hosts, host, json_array());
        json_array_append_new(json_object_get(hosts, host), json_integer((json_int_t)i));
    }
    return hosts;
}

static void release_all_that_may_go_on(const struct rs_cast *cast)
{
    struct runners runners = {rs_tool_calloc(cast->count, sizeof(struct rs_actor *)), 0};
    json_t *hidden = list_hidden(cast);
    const json_t *place;

    for (size_t i = 0; i < cast->count; i++) {
        if (!cast->actors[i]->stuck)
            runners.actors[runners.count++] = cast->actors[i];
        else if (may_go_on(cast->actors[i]))
            release(&runners, cast->actors[i]);
    }
    for (size_t i = 0; i < runners.count; i++) {
        const char *host = rs_status_text(runners.actors[i]->process, "host");

        for (const struct rs_need *need = runners.actors[i]->owed; need; need = need->next)
            release(&runners, need->waiter);
        rs_json_each(place, json_object_get(hidden, host))
            release(&runners, cast->actors[json_integer_value(place)]);
        json_object_del(hidden, host);
    }
    json_decref(hidden);
    free(runners.actors);
}

void rs_cast_find_needs(struct rs_cast *cast, const struct rs_roster *roster)
{
    bool all_still = cast->whole, any_waits = false, any_hidden = false;

    for (size_t i = 0; i < cast->count; i++) {
        struct rs_actor *actor = cast->actors[i];

        find_needs(actor, roster);
        actor->stuck = stands_still(actor);
        all_still &= actor->stuck && is_level_with_all(actor, roster);
        any_waits |= actor->activity == RS_ACTIVITY_WAITING;
        any_hidden |= actor->hidden;
    }
    /* Ranks that only talk within their host can look still, so what shows is then no proof. */
    cast->hung = all_still && any_waits && !any_hidden;
    if (!all_still)
        release_all_that_may_go_on(cast);
}
