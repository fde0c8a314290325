/* Ranks that have left. MPICH closes its endpoint as soon as it is in MPI_Finalize, and then only
 * its peers can tell of it. */
#include <string.h>

#include "cli/status/roster.h"

static bool is_of_same_world(const json_t *a, const json_t *b)
{
    return rs_report_number(a, "size") == rs_report_number(b, "size") &&
           strcmp(rs_status_text(a, "job"), rs_status_text(b, "job")) == 0;
}

/* For a peer that left before it ever said who it is. Negative unless just one rank is absent. */
static long long only_absent_rank(const json_t *processes, const json_t *witness)
{
    uint64_t size = (uint64_t)rs_report_number(witness, "size"), count = 0, sum = 0;
    const json_t *process;

    rs_json_each(process, processes) {
        count += is_of_same_world(process, witness);
        sum += is_of_same_world(process, witness) ? (uint64_t)rs_report_number(process, "rank") : 0;
    }

    uint64_t rank = size * (size - 1) / 2 - sum;
    return count + 1 == size && rank < size ? (long long)rank : -1;
}

static bool has_rank(const json_t *processes, const json_t *witness, long long rank)
{
    const json_t *process;

    rs_json_each(process, processes)
        if (rs_report_number(process, "rank") == rank && is_of_same_world(process, witness))
            return true;
    return false;
}

static void add_if_departed(json_t *processes, json_t *seen, const json_t *witness,
                            const json_t *peer)
{
    const char *name = rs_status_text(peer, "peer");

    if (strcmp(rs_status_text(peer, "state"), "closed") != 0 || json_object_get(seen, name))
        return;

    long long rank = json_object_get(peer, "peer_rank") ? rs_report_number(peer, "peer_rank")
                                                        : only_absent_rank(processes, witness);
    if (rank < 0)
        return;
    json_object_set_new(seen, name, json_null());
    if (!has_rank(processes, witness, rank))
        json_array_append_new(processes,
                              json_pack("{s:s, s:I, s:I, s:s, s:s, s:b}", "process", name, "rank",
                                        rank, "size", rs_report_number(witness, "size"), "job",
                                        rs_status_text(witness, "job"), "activity", "finalizing",
                                        "departed", true));
}

void rs_add_departed(json_t *processes)
{
    json_t *seen = json_object();
    const json_t *process, *endpoint, *peer;

    rs_json_each(process, processes) {
        if (!rs_report_holds(process, "mpi_job"))
            continue;
        rs_json_each(endpoint, json_object_get(process, "endpoints"))
            rs_json_each(peer, json_object_get(endpoint, "peers"))
                add_if_departed(processes, seen, process, peer);
    }
    json_decref(seen);
}
