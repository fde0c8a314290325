/* Communicators, as they come and go. */
#include "front/ompi/coll/team.h"

/* One that was made from a group has an index of its own at each rank. But the launcher has given
 * it a number, by counting, and no index has the highest bit. */
static uint32_t context_of(const struct rs_ompi_comm *handle)
{
    if (rs_ompi.major == 4 || RS_OMPI_FIELD(uint32_t, handle, flags) & RS_OMPI_GLOBAL_INDEX)
        return RS_OMPI_FIELD(uint32_t, handle, index);
    return (uint32_t)RS_OMPI_FIELD(uint64_t, handle, extended_id) | UINT32_C(1) << 31;
}

int rs_comm_add(struct rs_ompi_comm *handle)
{
    const struct rs_ompi_group *own = RS_OMPI_FIELD(struct rs_ompi_group *, handle, local_group);
    const struct rs_ompi_group *others =
        RS_OMPI_FIELD(struct rs_ompi_group *, handle, remote_group);
    struct rs_comm *comm = calloc(1, sizeof *comm + (size_t)others->size * sizeof *comm->peers);

    if (!comm)
        return RS_MPI_ERR_NO_MEM;
    rs_rank_follow_thread_level();
    comm->context = (uint64_t)context_of(handle) << 32;
    comm->rank = own->rank;
    comm->size = own->size;
    comm->others = others;
    RS_OMPI_FIELD(struct rs_comm *, handle, pml) = comm;
    return 0;
}

/* The next communicator may have the same context. */
static void discard_unreceived(const struct rs_comm *comm)
{
    const struct rs_receive all = {.tag = comm->context, .ignore = UINT32_MAX, .flags = FI_TAGGED};
    struct rs_envelope envelope;
    struct rs_message *message;

    rs_worker_enter(rs_rank.worker);
    while (rs_engine_probe(&rs_rank.engine, NULL, &all, &envelope, &message) == 0)
        rs_message_discard(message);
    rs_worker_leave(rs_rank.worker);
}

int rs_comm_remove(struct rs_ompi_comm *handle)
{
    struct rs_comm *comm = rs_comm_of(handle);

    if (comm && rs_rank.worker)
        discard_unreceived(comm);
    if (comm)
        rs_team_free(comm->team);
    free(comm);
    RS_OMPI_FIELD(struct rs_comm *, handle, pml) = NULL;
    return 0;
}

RS_COLD struct rs_peer *rs_comm_meet(struct rs_comm *comm, int rank)
{
    struct rs_peer *peer = rs_rank_meet(rs_ompi_member_name(comm->others, rank));

    if (peer)
        atomic_store_explicit(&comm->peers[rank], peer, memory_order_release);
    return peer;
}
