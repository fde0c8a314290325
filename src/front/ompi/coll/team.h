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
    bool formed; /* the members have found out which of them share a segment */
    int error;   /* once a call has failed, they are out of step, and every later one fails */
    struct rs_layout *layout; /* NULL if none do */
    struct rs_host host;      /* `shared` is NULL if we share none */
    struct rs_schedule schedule;
    char *landing; /* for a small operand that arrives; NULL until one does */

    struct rs_reduction {
        const void *type_handle, *op_handle;
        enum fi_datatype type;
        enum fi_op op;
        rs_reducer *reducer;
    } last;

    /* What would serve the reductions if we did not. */
    struct rs_ompi_coll_choice others[RS_OMPI_COLLECTIVES];
};

/* team.c */

/* NULL without memory. */
struct rs_team *rs_team_new(struct rs_ompi_comm *handle);
void rs_team_free(struct rs_team *team);
/* For the first call that could use a segment, which is the same at all members. */
int rs_team_form(struct rs_team *team);

/* run.c */

int rs_team_run(struct rs_team *team, const struct rs_collective *call);
/* Runs an operation that is all of a call, on a team that has one host. */
int rs_team_run_on_host(struct rs_team *team, const struct rs_host_op *op);
/* Gives up for good, and tells the other members of the host. Returns the error. */
int rs_team_fail(struct rs_team *team, int error);
/* Blocking messages between members. */
int rs_team_send(struct rs_team *team, uint32_t to, const void *bytes, size_t size);
int rs_team_receive(struct rs_team *team, uint32_t from, void *bytes, size_t size);

/* reductions.c and moves.c: each fills in its calls. */

void rs_team_offer_reductions(struct rs_ompi_coll_module *module);
void rs_team_offer_moves(struct rs_ompi_coll_module *module);

#endif
