/* Sorting processes into jobs. Not every launcher names a job, so links count too. */
#include "cli/status/roster.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static enum rs_activity activity_of(const json_t *process)
{
    static const char *const names[RS_ACTIVITY_UNKNOWN] = {
        [RS_ACTIVITY_WAITING] = "waiting",
        [RS_ACTIVITY_FINALIZING] = "finalizing",
        [RS_ACTIVITY_BUSY] = "busy",
        [RS_ACTIVITY_COMMUNICATING] = "communicating",
    };
    enum rs_activity activity = 0;

    while (activity < RS_ACTIVITY_UNKNOWN &&
           strcmp(names[activity], rs_status_text(process, "activity")) != 0)
        activity++;
    return activity;
}

struct rs_roster_key rs_name_key(const struct rs_actor *actor, const char *name)
{
    struct rs_roster_key key;

    snprintf(key.text, sizeof key.text, "%lld %.200s", rs_status_user(actor->process), name);
    return key;
}

static struct rs_actor *find_named(const struct rs_roster *roster, const struct rs_actor *asker,
                                   const char *name)
{
    const json_t *index = json_object_get(roster->by_name, rs_name_key(asker, name).text);

    return json_is_integer(index) ? &roster->actors[json_integer_value(index)] : NULL;
}

struct rs_actor *rs_roster_find(const struct rs_roster *roster, const struct rs_actor *asker,
                                const char *name)
{
    struct rs_actor *found = find_named(roster, asker, name);

    return found && found->leader == asker->leader ? found : NULL;
}

static void enrol(struct rs_roster *roster, size_t index, json_t *process)
{
    const char *name = rs_report_string(process, "process");
    long long rank = rs_report_number(process, "rank");
    bool has_rank = json_is_integer(json_object_get(process, "rank")) && rank <= INT32_MAX;
    struct rs_actor *actor = &roster->actors[index];

    *actor = (struct rs_actor){json_incref(process), rs_status_sum_peers(process),
                               has_rank ? rank : -1, activity_of(process), .leader = actor};
    roster->order[index] = actor;
    if (!name)
        return;

    /* A name that two claim leads to neither. */
    struct rs_roster_key key = rs_name_key(actor, name);
    bool is_taken = json_object_get(roster->by_name, key.text);
    json_object_set_new(roster->by_name, key.text,
                        is_taken ? json_null() : json_integer((json_int_t)index));
}

static struct rs_actor *leader_of(struct rs_actor *actor)
{
    while (actor->leader != actor)
        actor = actor->leader = actor->leader->leader;
    return actor;
}

static void unite(struct rs_actor *a, struct rs_actor *b)
{
    a = leader_of(a);
    b = leader_of(b);
    a->leader = b->leader = a < b ? a : b;
}

struct rs_roster_key rs_world_key(const struct rs_actor *actor, const char *detail)
{
    struct rs_roster_key key;

    snprintf(key.text, sizeof key.text, "%lld %lld %.128s %.64s", rs_status_user(actor->process),
             rs_report_number(actor->process, "size"), rs_status_text(actor->process, "job"),
             detail);
    return key;
}

static struct rs_roster_key rank_key(const struct rs_actor *actor)
{
    char rank[32];

    snprintf(rank, sizeof rank, "%lld", actor->rank);
    return rs_world_key(actor, rank);
}

/* Returns the new count. */
static long long tally(json_t *counts, struct rs_roster_key key)
{
    long long count = rs_report_number(counts, key.text) + 1;

    json_object_set_new(counts, key.text, json_integer(count));
    return count;
}

/* Ranks that look alike are of one job, unless a rank's number comes twice among them. */
static void unite_worlds(struct rs_roster *roster)
{
    json_t *ranks = json_object(), *ambiguous = json_object(), *firsts = json_object();

    for (size_t i = 0; i < roster->count; i++)
        if (roster->actors[i].rank >= 0 && tally(ranks, rank_key(&roster->actors[i])) > 1)
            tally(ambiguous, rs_world_key(&roster->actors[i], ""));
    for (size_t i = 0; i < roster->count; i++) {
        struct rs_roster_key key = rs_world_key(&roster->actors[i], "");

        if (roster->actors[i].rank < 0 || json_object_get(ambiguous, key.text))
            continue;
        if (!json_object_get(firsts, key.text))
            json_object_set_new(firsts, key.text, json_integer((json_int_t)i));
        unite(&roster->actors[i], &roster->actors[rs_report_number(firsts, key.text)]);
    }
    json_decref(ranks);
    json_decref(ambiguous);
    json_decref(firsts);
}

static void unite_peers(const struct rs_roster *roster, struct rs_actor *actor)
{
    json_t *peers = actor->peers;

    for (void *at = json_object_iter(peers); at; at = json_object_iter_next(peers, at)) {
        struct rs_actor *peer = find_named(roster, actor, json_object_iter_key(at));
        if (peer)
            unite(actor, peer);
    }
}

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static int by_job_and_rank(const void *left, const void *right)
{
    const struct rs_actor *a = *(struct rs_actor *const *)left;
    const struct rs_actor *b = *(struct rs_actor *const *)right;
    int order = COMPARE(a->leader, b->leader);

    if (!order)
        order = strcmp(rs_status_text(a->process, "job"), rs_status_text(b->process, "job"));
    if (!order)
        order = COMPARE(a->rank, b->rank);
    return order ? order : COMPARE(a, b);
}

static void count_absent(struct rs_cast *cast)
{
    json_t *present = json_object(), *counted = json_object();

    for (size_t i = 0; i < cast->count; i++)
        tally(present, rs_world_key(cast->actors[i], ""));
    cast->whole = true;
    for (size_t i = 0; i < cast->count; i++) {
        struct rs_roster_key key = rs_world_key(cast->actors[i], "");
        long long size = rs_report_number(cast->actors[i]->process, "size");
        long long count = rs_report_number(present, key.text);

        cast->whole &= size > 0 && count >= size;
        if (tally(counted, key) == 1 && size > count)
            cast->absent += (size_t)(size - count);
    }
    json_decref(present);
    json_decref(counted);
}

static struct rs_roster_key host_key(const struct rs_actor *actor)
{
    return rs_world_key(actor, rs_status_text(actor->process, "host"));
}

static void find_hidden(const struct rs_cast *cast)
{
    json_t *hosts = json_object();

    for (size_t i = 0; i < cast->count; i++)
        tally(hosts, host_key(cast->actors[i]));
    for (size_t i = 0; i < cast->count; i++) {
        const json_t *process = cast->actors[i]->process;

        cast->actors[i]->hidden = rs_report_holds(process, "mpi_job") &&
                                  !rs_status_has_pml(process) &&
                                  !rs_report_holds(process, "all_traffic") &&
                                  rs_report_number(hosts, host_key(cast->actors[i]).text) > 1;
    }
    json_decref(hosts);
}

static void divide(struct rs_roster *roster)
{
    for (size_t i = 0; i < roster->count; i++)
        roster->actors[i].leader = leader_of(&roster->actors[i]);
    qsort(roster->order, roster->count, sizeof(struct rs_actor *), by_job_and_rank);
    for (size_t i = 0; i < roster->count; i++) {
        if (i == 0 || roster->order[i]->leader != roster->order[i - 1]->leader)
            roster->casts[roster->cast_count++].actors = &roster->order[i];
        roster->casts[roster->cast_count - 1].count++;
    }
}

void rs_roster_init(struct rs_roster *roster, const json_t *processes)
{
    size_t count = json_array_size(processes);

    *roster = (struct rs_roster){.actors = rs_tool_calloc(count, sizeof *roster->actors),
                                 .order = rs_tool_calloc(count, sizeof(struct rs_actor *)),
                                 .count = count,
                                 .by_name = json_object(),
                                 .casts = rs_tool_calloc(count, sizeof *roster->casts)};
    for (size_t i = 0; i < count; i++)
        enrol(roster, i, json_array_get(processes, i));
    unite_worlds(roster);
    for (size_t i = 0; i < count; i++)
        unite_peers(roster, &roster->actors[i]);
    divide(roster);
    for (size_t i = 0; i < roster->cast_count; i++) {
        count_absent(&roster->casts[i]);
        find_hidden(&roster->casts[i]);
    }
}

void rs_roster_destroy(struct rs_roster *roster)
{
    for (size_t i = 0; i < roster->count; i++) {
        json_decref(roster->actors[i].process);
        json_decref(roster->actors[i].peers);
        free(roster->actors[i].needs);
    }
    json_decref(roster->by_name);
    free(roster->actors);
    free(roster->order);
    free(roster->casts);
}
