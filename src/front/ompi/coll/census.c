/* The list of teams, from which `ripstop status` learns what collective a rank is in. */
#include "front/ompi/coll/team.h"

static struct rs_list teams = {&teams, &teams};

void rs_census_add(struct rs_team *team)
{
    rs_worker_enter(rs_rank.worker);
    rs_list_append(&teams, &team->in_census);
    rs_worker_leave(rs_rank.worker);
}

/* A communicator can outlast the worker, and then nobody reads the list. */
void rs_census_remove(struct rs_team *team)
{
    if (rs_rank.worker)
        rs_worker_enter(rs_rank.worker);
    rs_list_unlink(&team->in_census);
    if (rs_rank.worker)
        rs_worker_leave(rs_rank.worker);
}

static void describe_call(struct rs_json *json, const struct rs_team *team, unsigned kind)
{
    static const char *const names[] = {
        [FI_BARRIER] = "MPI_Barrier",     [FI_BROADCAST] = "MPI_Bcast",
        [FI_ALLTOALL] = "MPI_Alltoall",   [FI_ALLREDUCE] = "MPI_Allreduce",
        [FI_ALLGATHER] = "MPI_Allgather", [FI_REDUCE_SCATTER] = "MPI_Reduce_scatter",
        [FI_REDUCE] = "MPI_Reduce",       [FI_SCATTER] = "MPI_Scatter",
        [FI_GATHER] = "MPI_Gather",
    };
    const struct rs_peer *awaited = atomic_load(&team->awaited);

    rs_json_open(json, NULL, '{');
    rs_json_text(json, "collective", names[kind]);
    rs_json_number(json, "communicator", team->communicator);
    if (awaited)
        rs_describe_peer_name(json, awaited);
    rs_json_close(json, '}');
}

void rs_census_describe(struct rs_json *json)
{
    uint64_t total = 0;

    rs_json_open(json, "mpi_collectives", '[');
    rs_list_each(member, &teams) {
        const struct rs_team *team = rs_container_of(member, struct rs_team, in_census);
        uint64_t calls = atomic_load_explicit(&team->calls, memory_order_relaxed);

        total += calls / (UINT8_MAX + 1);
        if ((uint8_t)calls)
            describe_call(json, team, (uint8_t)calls - 1U);
    }
    rs_json_close(json, ']');
    rs_json_number(json, "mpi_collective_calls", total);
}
