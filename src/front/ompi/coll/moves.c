/* MPI's collectives that only move data. An argument that means nothing at a rank is not touched.
 */
#include "front/ompi/coll/team.h"
#include "front/ompi/coll/view.h"

/* An all-to-all in place needs a copy of the whole buffer here. Open MPI's is slower, and needs
 * none, which is why programs ask for it. */
enum { COPIED_IN_PLACE_MOST = 4 * RS_MIB };

/* A call's two buffers. One that has no blocks is not used at this rank. */
struct move {
    struct rs_team *team;
    struct rs_collective call;
    struct rs_view input, result;
};

static struct rs_view view_of(const void *buffer, int count, struct rs_ompi_datatype *type,
                              uint32_t blocks)
{
    return (struct rs_view){.data = {(void *)buffer, (size_t)count, type}, .block_count = blocks};
}

static struct rs_view counted(const void *buffer, const int *counts, const int *offsets,
                              struct rs_ompi_datatype *type, uint32_t blocks)
{
    return (struct rs_view){.data = {(void *)buffer, 0, type},
                            .block_count = blocks,
                            .counts = counts,
                            .offsets = offsets};
}

static bool is_used(const struct rs_view *view)
{
    return view->block_count > 0 && view->data.buffer != RS_MPI_IN_PLACE;
}

static bool open_views(struct move *move)
{
    bool in_place = move->input.block_count > 0 && !is_used(&move->input);
    enum rs_view_use input_use = RS_VIEW_READ;

    if (in_place && move->call.kind == FI_ALLTOALL) {
        move->input = move->result;
        input_use = RS_VIEW_SAVED;
        in_place = false;
    }
    return (!is_used(&move->input) || rs_view_open(&move->input, input_use)) &&
           (!is_used(&move->result) ||
            rs_view_open(&move->result, in_place ? RS_VIEW_READ : RS_VIEW_WRITTEN));
}

/* A rank's own block is copied here if the other buffer is not just as large. Open MPI takes such a
 * block as it takes a short message, and so programs do this. */
static int match_own_block(struct move *move, const struct rs_view *all, const struct rs_view *one)
{
    struct rs_extent block = rs_view_block(all, move->team->rank);
    char *place = rs_address(all->bytes, block.start);
    size_t size = is_used(one) ? rs_typed_size(one->data) : block.size;
    bool gathers = all == &move->result;

    if (is_used(one) && size == block.size)
        return 0;
    if (gathers ? size > block.size : size < block.size)
        return RS_MPI_ERR_TRUNCATE;
    if (is_used(one))
        rs_copy(gathers ? place : one->bytes, gathers ? one->bytes : place,
                rs_min(size, block.size));
    if (gathers)
        move->call.input = place;
    else
        move->call.result = place;
    return 0;
}

static bool is_empty(const struct move *move, const struct rs_view *sized)
{
    if (rs_collective_is_pairwise(&move->call))
        return false;
    for (uint32_t block = 0; sized->blocks && block < sized->block_count; block++)
        if (sized->blocks[block].size > 0)
            return false;
    return move->call.size == 0;
}

static int run_opened(struct move *move)
{
    struct rs_collective *call = &move->call;
    bool scatters = call->kind == FI_SCATTER || call->kind == FI_ALLTOALL;
    const struct rs_view *all = scatters ? &move->input : &move->result;
    const struct rs_view *other = scatters ? &move->result : &move->input;
    const struct rs_view *sized = is_used(all) ? all : other;

    call->input = move->input.bytes;
    call->result = call->kind == FI_BROADCAST ? sized->bytes : move->result.bytes;
    call->size = rs_typed_size(sized->data);
    call->blocks = sized->blocks;
    call->result_blocks = call->kind == FI_ALLTOALL ? move->result.blocks : NULL;
    if (call->kind == FI_ALLTOALL && call->size != rs_typed_size(move->result.data))
        return rs_team_fail(move->team, RS_MPI_ERR_TRUNCATE);

    int error = call->kind != FI_BROADCAST && call->kind != FI_ALLTOALL && is_used(all)
                    ? match_own_block(move, all, other)
                    : 0;
    if (error)
        return rs_team_fail(move->team, error);
    return is_empty(move, sized) ? 0 : rs_team_run(move->team, call);
}

static int run(struct move *move)
{
    int error = open_views(move) ? run_opened(move) : rs_team_fail(move->team, RS_MPI_ERR_NO_MEM);

    if (!error && !rs_view_store(&move->result))
        error = RS_MPI_ERR_NO_MEM;
    rs_view_close(&move->input);
    rs_view_close(&move->result);
    return error;
}

static struct rs_team *team_of(const struct rs_ompi_comm *comm)
{
    return rs_comm_of(comm)->team;
}

static uint32_t all_if_root(const struct rs_team *team, int root)
{
    return team->rank == (uint32_t)root ? team->members : 0;
}

static int broadcast(void *buffer, int count, struct rs_ompi_datatype *type, int root,
                     struct rs_ompi_comm *comm, RS_UNUSED void *module)
{
    struct rs_team *team = team_of(comm);
    bool is_root = team->rank == (uint32_t)root;

    return run(&(struct move){team,
                              {FI_BROADCAST, .root = (uint32_t)root},
                              view_of(buffer, count, type, is_root),
                              view_of(buffer, count, type, !is_root)});
}

static int allgather(const void *input, int count, struct rs_ompi_datatype *type, void *result,
                     int result_count, struct rs_ompi_datatype *result_type,
                     struct rs_ompi_comm *comm, RS_UNUSED void *module)
{
    struct rs_team *team = team_of(comm);

    return run(&(struct move){team,
                              {.kind = FI_ALLGATHER},
                              view_of(input, count, type, 1),
                              view_of(result, result_count, result_type, team->members)});
}

static int allgatherv(const void *input, int count, struct rs_ompi_datatype *type, void *result,
                      const int *counts, const int *offsets, struct rs_ompi_datatype *result_type,
                      struct rs_ompi_comm *comm, RS_UNUSED void *module)
{
    struct rs_team *team = team_of(comm);

    return run(&(struct move){team,
                              {.kind = FI_ALLGATHER},
                              view_of(input, count, type, 1),
                              counted(result, counts, offsets, result_type, team->members)});
}

static int alltoall(const void *input, int count, struct rs_ompi_datatype *type, void *result,
                    int result_count, struct rs_ompi_datatype *result_type,
                    struct rs_ompi_comm *comm, RS_UNUSED void *module)
{
    struct rs_team *team = team_of(comm);

    if (input == RS_MPI_IN_PLACE &&
        (size_t)result_count * result_type->size * team->members > COPIED_IN_PLACE_MOST)
        return RS_HAND_BACK(team, RS_OMPI_ALLTOALL, alltoall, input, count, type, result,
                            result_count, result_type, comm);
    return run(&(struct move){team,
                              {.kind = FI_ALLTOALL},
                              view_of(input, count, type, team->members),
                              view_of(result, result_count, result_type, team->members)});
}

static int alltoallv(const void *input, const int *counts, const int *offsets,
                     struct rs_ompi_datatype *type, void *result, const int *result_counts,
                     const int *result_offsets, struct rs_ompi_datatype *result_type,
                     struct rs_ompi_comm *comm, RS_UNUSED void *module)
{
    struct rs_team *team = team_of(comm);

    if (input == RS_MPI_IN_PLACE)
        return RS_HAND_BACK(team, RS_OMPI_ALLTOALLV, alltoallv, input, counts, offsets, type,
                            result, result_counts, result_offsets, result_type, comm);
    return run(
        &(struct move){team,
                       {.kind = FI_ALLTOALL},
                       counted(input, counts, offsets, type, team->members),
                       counted(result, result_counts, result_offsets, result_type, team->members)});
}

static int gather(const void *input, int count, struct rs_ompi_datatype *type, void *result,
                  int result_count, struct rs_ompi_datatype *result_type, int root,
                  struct rs_ompi_comm *comm, RS_UNUSED void *module)
{
    struct rs_team *team = team_of(comm);

    return run(&(struct move){team,
                              {FI_GATHER, .root = (uint32_t)root},
                              view_of(input, count, type, 1),
                              view_of(result, result_count, result_type, all_if_root(team, root))});
}

static int gatherv(const void *input, int count, struct rs_ompi_datatype *type, void *result,
                   const int *counts, const int *offsets, struct rs_ompi_datatype *result_type,
                   int root, struct rs_ompi_comm *comm, RS_UNUSED void *module)
{
    struct rs_team *team = team_of(comm);

    return run(
        &(struct move){team,
                       {FI_GATHER, .root = (uint32_t)root, .irregular = true},
                       view_of(input, count, type, 1),
                       counted(result, counts, offsets, result_type, all_if_root(team, root))});
}

static int scatter(const void *input, int count, struct rs_ompi_datatype *type, void *result,
                   int result_count, struct rs_ompi_datatype *result_type, int root,
                   struct rs_ompi_comm *comm, RS_UNUSED void *module)
{
    struct rs_team *team = team_of(comm);

    return run(&(struct move){team,
                              {FI_SCATTER, .root = (uint32_t)root},
                              view_of(input, count, type, all_if_root(team, root)),
                              view_of(result, result_count, result_type, 1)});
}

static int scatterv(const void *input, const int *counts, const int *offsets,
                    struct rs_ompi_datatype *type, void *result, int result_count,
                    struct rs_ompi_datatype *result_type, int root, struct rs_ompi_comm *comm,
                    RS_UNUSED void *module)
{
    struct rs_team *team = team_of(comm);

    return run(&(struct move){team,
                              {FI_SCATTER, .root = (uint32_t)root, .irregular = true},
                              counted(input, counts, offsets, type, all_if_root(team, root)),
                              view_of(result, result_count, result_type, 1)});
}

void rs_team_offer_moves(struct rs_ompi_coll_module *module)
{
    module->calls[RS_OMPI_BCAST] = (rs_ompi_function *)broadcast;
    module->calls[RS_OMPI_ALLGATHER] = (rs_ompi_function *)allgather;
    module->calls[RS_OMPI_ALLGATHERV] = (rs_ompi_function *)allgatherv;
    module->calls[RS_OMPI_ALLTOALL] = (rs_ompi_function *)alltoall;
    module->calls[RS_OMPI_ALLTOALLV] = (rs_ompi_function *)alltoallv;
    module->calls[RS_OMPI_GATHER] = (rs_ompi_function *)gather;
    module->calls[RS_OMPI_GATHERV] = (rs_ompi_function *)gatherv;
    module->calls[RS_OMPI_SCATTER] = (rs_ompi_function *)scatter;
    module->calls[RS_OMPI_SCATTERV] = (rs_ompi_function *)scatterv;
}
