/* Ranks that have left. MPICH closes its endpoint as soon as it is in MPI_Finalize, and then only
 * its peers can tell of it. */
#include <stdio.h>
#include <string.h>

#include "cli/status/roster.h"

struct departures {
    json_t *processes;
    json_t *seen;   /* the names of the peers that have been dealt with */
    json_t *worlds; /* for each of the cast in hand, the set of ranks that are accounted for */
};

static long long size_of(const struct rs_actor *actor)
{
    return rs_report_number(actor->process, "size");
}

static json_t *ranks_beside(const struct departures *d, const struct rs_actor *actor)
{
    struct rs_roster_key key = rs_world_key(actor, "");

    if (!json_object_get(d->worlds, key.text))
        json_object_set_new(d->worlds, key.text, json_object());
    return json_object_get(d->worlds, key.text);
}

static struct rs_roster_key key_of(long long rank)
{
    struct rs_roster_key key;

    snprintf(key.text, sizeof key.text, "%lld", rank);
    return key;
}

/* False if the witness's world has that rank already, or none so high, as for a spawned peer. */
static bool account_for(const struct departures *d, const struct rs_actor *witness, long long rank)
{
    json_t *ranks = ranks_beside(d, witness);

    if (rank < 0 || rank >= size_of(witness) || json_object_get(ranks, key_of(rank).text))
        return false;
    json_object_set_new(ranks, key_of(rank).text, json_null());
    return true;
}

/* For a peer that left before it ever said who it is. Negative unless just one rank is absent. */
static long long only_absent_rank(const struct departures *d, const struct rs_actor *witness)
{
    const json_t *ranks = ranks_beside(d, witness);
    long long rank = 0;

    if ((long long)json_object_size(ranks) + 1 != size_of(witness))
        return -1;
    while (json_object_get(ranks, key_of(rank).text))
        rank++;
    return rank;
}

static json_t *stand_in(const struct rs_actor *witness, const char *name, long long rank)
{
    return json_pack("{s:s, s:I, s:I, s:s, s:O*, s:s, s:b}", "process", name, "rank", rank, "size",
                     size_of(witness), "job", rs_status_text(witness->process, "job"), "user",
                     json_object_get(witness->process, "user"), "activity", "finalizing",
                     "departed", true);
}

static void add_if_departed(const struct departures *d, const struct rs_actor *witness,
                            const json_t *peer, bool by_elimination)
{
    if (strcmp(rs_status_text(peer, "state"), "closed") != 0)
        return;

    const char *name = rs_status_text(peer, "peer");
    struct rs_roster_key key = rs_name_key(witness, name);
    bool is_new = !json_object_get(d->seen, key.text);
    long long rank = -1;

    if (json_object_get(peer, "peer_rank"))
        rank = rs_report_number(peer, "peer_rank");
    else if (by_elimination && is_new)
        rank = only_absent_rank(d, witness);
    if (rank < 0)
        return;
    json_object_set_new(d->seen, key.text, json_null());
    if (account_for(d, witness, rank) && is_new)
        json_array_append_new(d->processes, stand_in(witness, name, rank));
}

static void hear_witnesses(const struct departures *d, const struct rs_cast *cast,
                           bool by_elimination)
{
    const json_t *endpoint, *peer;

    for (size_t i = 0; i < cast->count; i++) {
        if (!rs_report_holds(cast->actors[i]->process, "mpi_job"))
            continue;
        rs_json_each(endpoint, json_object_get(cast->actors[i]->process, "endpoints"))
            rs_json_each(peer, json_object_get(endpoint, "peers"))
                add_if_departed(d, cast->actors[i], peer, by_elimination);
    }
}

void rs_add_departed(json_t *processes)
{
    struct departures d = {processes, json_object(), json_object()};
    struct rs_roster roster;

    rs_roster_init(&roster, processes);
    for (struct rs_cast *cast = roster.casts; cast < roster.casts + roster.cast_count; cast++) {
        json_object_clear(d.worlds);
        for (size_t i = 0; i < cast->count; i++)
            account_for(&d, cast->actors[i], cast->actors[i]->rank);
        hear_witnesses(&d, cast, false);
        hear_witnesses(&d, cast, true);
    }
    rs_roster_destroy(&roster);
    json_decref(d.seen);
    json_decref(d.worlds);
}
