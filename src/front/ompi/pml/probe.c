/* Probes, and matched probes. */
#include "front/ompi/pml/pml.h"

struct mpi_probe {
    struct rs_ompi_comm *comm;
    int source, tag;
    struct rs_ompi_message **matched; /* NULL unless the message is to be claimed */
    struct rs_ompi_status *status;    /* may be NULL */
};

static void report(const struct mpi_probe *probe, const struct rs_envelope *envelope,
                   struct rs_ompi_message *message, struct rs_message *claimed)
{
    if (probe->status)
        *probe->status = (struct rs_ompi_status){.source = (int)envelope->data,
                                                 .tag = (int)(uint32_t)envelope->tag,
                                                 .error = probe->status->error,
                                                 .size = envelope->size};
    if (!message)
        return;
    *message = (struct rs_ompi_message){.item.object = {rs_ompi.message_class, 1},
                                        .fortran_index = RS_MPI_UNDEFINED,
                                        .comm = probe->comm,
                                        .ours = claimed,
                                        .source = (int)envelope->data,
                                        .size = envelope->size};
    rs_ompi_count(&probe->comm->object, 1, rs_rank.threaded);
    *probe->matched = message;
}

static int look(const struct mpi_probe *probe, struct rs_ompi_message *message, int *found)
{
    struct rs_comm *comm = rs_comm_of(probe->comm);
    struct rs_peer *peer = probe->source == RS_MPI_ANY ? NULL : rs_comm_peer(comm, probe->source);
    const struct rs_receive pattern = rs_comm_pattern(comm, probe->tag);
    struct rs_message *claimed = NULL;
    struct rs_envelope envelope;

    if (!peer && probe->source != RS_MPI_ANY)
        return RS_MPI_ERR_OTHER;
    rs_worker_enter(rs_rank.worker);

    int result =
        rs_engine_probe(&rs_rank.engine, peer, &pattern, &envelope, message ? &claimed : NULL);
    int error = result && result != -FI_ENOMSG ? rs_rank_error(peer, -result) : 0;
    rs_worker_leave(rs_rank.worker);
    *found = result == 0;
    if (*found)
        report(probe, &envelope, message, claimed);
    return error;
}

/* One that does not block looks again after one poll. */
static int run(const struct mpi_probe *probe, bool blocks, int *found)
{
    struct rs_ompi_message *message = probe->matched ? malloc(sizeof *message) : NULL;
    struct rs_patience patience = {0};

    *found = false;
    if (probe->matched && !message)
        return RS_MPI_ERR_NO_MEM;

    int error = look(probe, message, found);
    for (bool again = true; again && !error && !*found; again = blocks) {
        if (blocks)
            rs_pml_wait_step(&patience);
        else
            rs_ompi.progress();
        error = look(probe, message, found);
    }
    if (!*found)
        free(message);
    if (!*found && probe->matched)
        *probe->matched = rs_ompi.null_message;
    return error;
}

int rs_pml_iprobe(int source, int tag, struct rs_ompi_comm *comm, int *found,
                  struct rs_ompi_status *status)
{
    return run(&(struct mpi_probe){comm, source, tag, NULL, status}, false, found);
}

int rs_pml_probe(int source, int tag, struct rs_ompi_comm *comm, struct rs_ompi_status *status)
{
    return run(&(struct mpi_probe){comm, source, tag, NULL, status}, true, &(int){0});
}

int rs_pml_improbe(int source, int tag, struct rs_ompi_comm *comm, int *found,
                   struct rs_ompi_message **message, struct rs_ompi_status *status)
{
    return run(&(struct mpi_probe){comm, source, tag, message, status}, false, found);
}

int rs_pml_mprobe(int source, int tag, struct rs_ompi_comm *comm, struct rs_ompi_message **message,
                  struct rs_ompi_status *status)
{
    return run(&(struct mpi_probe){comm, source, tag, message, status}, true, &(int){0});
}
