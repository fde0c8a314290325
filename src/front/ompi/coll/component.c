/* Our collectives serve the intracommunicators of a job that our PML carries. */
#include "front/ompi/component.h"

#include "front/ompi/coll/team.h"

/* Above Open MPI's own algorithms, and below its components that wrap others. */
enum { PRIORITY = 45 };

/* Open MPI enables modules from the lowest priority up, and keeps them all to the end. */
static int enable(struct rs_ompi_coll_module *module, struct rs_ompi_comm *comm)
{
    const struct rs_ompi_coll_choice *chosen =
        RS_OMPI_FIELD(struct rs_ompi_coll_choice *, comm, collectives);
    struct rs_team *team = rs_comm_of(comm)->team;

    memcpy(team->others, chosen, sizeof team->others);
    for (size_t kind = 0; kind < RS_OMPI_COLLECTIVES; kind++)
        if (module->calls[kind] && !chosen[kind].call)
            return -1;
    return 0;
}

static void *query(struct rs_ompi_comm *handle, int *priority)
{
    struct rs_comm *comm = rs_pml_carries_job() ? rs_comm_of(handle) : NULL;

    if (!comm || comm->size == 1 || RS_OMPI_FIELD(uint32_t, handle, flags) & RS_OMPI_INTERCOMM)
        return NULL;
    rs_team_free(comm->team);
    comm->team = rs_team_new(handle);

    struct rs_ompi_coll_module *module = comm->team ? rs_ompi_new(rs_ompi.module_class) : NULL;
    /* The other members would wait for us in the first call. */
    if (!module) {
        rs_ompi.abort(EXIT_FAILURE, "Ripstop has no memory for a communicator");
        return NULL;
    }
    module->enable = enable;
    rs_team_offer_reductions(module);
    rs_team_offer_moves(module);
    *priority = PRIORITY;
    return module;
}

static int init(RS_UNUSED bool progress_threads, RS_UNUSED bool threads)
{
    return 0;
}

/* Open MPI passes over a component that has another version of its framework. */
static int take_version(void)
{
    mca_coll_ripstop_component.base.framework_version[1] = rs_ompi_symbol("orte_init") ? 0 : 4;
    return 0;
}

struct rs_ompi_coll_component mca_coll_ripstop_component = {
    .base = {RS_COMPONENT("coll"), .framework_version = {2, 0, 0}, .open = take_version},
    .init = init,
    .query = query,
};
