/* A communicator's collectives: where its members are, their segment, and the running of a call.
 *
 * Open MPI never makes two calls on one communicator at once, so a team needs no lock. Its messages
 * are the PML's, under a tag of their own. Calls return 0 or an MPI error. */
#ifndef RS_FRONT_OMPI_COLL_TEAM_H
#define RS_FRONT_OMPI_COLL_TEAM_H

#include "front/ompi/pml/pml.h"

struct rs_team {
    struct rs_ompi_comm *handle;
    uint32_t members, rank;
    unsigned early_calls; /* those that it has made before forming */
    bool formed;          /* the members have found out which of them share a segment */
    int error; /* once a call has failed, they are out of step, and every later one fails */
    struct rs_layout *layout; /* NULL if none do */
    struct rs_host host;      /* `shared` is NULL if we share none */
    struct rs_schedule schedule;
    size_t kept; /* the size of that schedule, as counted in the sum for all teams */

    struct rs_reduction {
        const void *type_handle, *op_handle;
        enum fi_datatype type;
        enum fi_op op;
        rs_reducer *reducer;
    } last;

    /* For `ripstop status`, which reads them on the progress thread. */
    struct rs_list in_census; /* under the worker's lock */
    uint32_t communicator;    /* its number, as in a tag */
    _Atomic uint64_t calls;   /* their count, above a byte that is 1 + the kind of a running one */
    _Atomic(struct rs_peer *) awaited; /* set once a wait on the segment has lasted */

    /* What would serve each call if we did not. */
    struct rs_ompi_coll_choice others[RS_OMPI_COLLECTIVES];
};

/* team.c */

/* NULL without memory. */
struct rs_team *rs_team_new(struct rs_ompi_comm *handle);
void rs_team_free(struct rs_team *team);
/* Forms the team if this call makes that worth while, which is so at all members alike. */
void rs_team_consider_forming(struct rs_team *team, const struct rs_collective *call);
/* After a call: frees its schedule, unless the process can afford to keep that for the next. */
void rs_team_trim(struct rs_team *team);

/* census.c: the teams as `ripstop status` sees them. */

/* These two take the lock. */
void rs_census_add(struct rs_team *team);
void rs_census_remove(struct rs_team *team);
/* As rs_peer_events.describe. */
void rs_census_describe(struct rs_json *json);

/* Around each of the program's calls. The second takes what the first returns. */
RS_INLINE uint64_t rs_team_enter(struct rs_team *team, enum fi_collective_op kind)
{
    uint64_t calls = atomic_load_explicit(&team->calls, memory_order_relaxed) + UINT8_MAX + 1;

    atomic_store_explicit(&team->calls, calls + 1 + kind, memory_order_relaxed);
    return calls;
}

RS_INLINE void rs_team_leave(struct rs_team *team, uint64_t calls)
{
    atomic_store_explicit(&team->calls, calls, memory_order_relaxed);
}

/* run.c */

int rs_team_run(struct rs_team *team, const struct rs_collective *call);
/* The same for a call that is a part of the program's. */
int rs_team_run_part(struct rs_team *team, const struct rs_collective *call);
/* Runs an operation that is all of a call, on a team that has one host. */
int rs_team_run_on_host(struct rs_team *team, const struct rs_host_op *op);
/* Gives up for good, and tells the other members of the host. Returns the error. */
int rs_team_fail(struct rs_team *team, int error);
/* Blocking messages between members. */
int rs_team_send(struct rs_team *team, uint32_t to, const void *bytes, size_t size);
int rs_team_receive(struct rs_team *team, uint32_t from, void *bytes, size_t size);

/* Calls the component that would have served, with the arguments of a function of ours. */
#define RS_HAND_BACK(team, kind, function, ...) \
    ((__typeof__(&function))(team)->others[kind].call)(__VA_ARGS__, (team)->others[kind].module)

/* reductions.c and moves.c: each fills in its calls. */

void rs_team_offer_reductions(struct rs_ompi_coll_module *module);
void rs_team_offer_moves(struct rs_ompi_coll_module *module);

#endif
