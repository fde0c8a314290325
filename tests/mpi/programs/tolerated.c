/* Collectives that the standard forbids, and that programs get away with on Open MPI's own. */
#include <string.h>

#include "common.h"

enum { ROOM = 200000, RANKS_MOST = 8, CALLS_BEFORE_FORMING = 20 };

static void require_in_step(void)
{
    int sum = 1;

    require(MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, WORLD) == MPI_SUCCESS);
    require(sum == ranks);
}

static void broadcast_a_short_text(void)
{
    char *text = allocate(ROOM);

    if (rank == 0)
        memcpy(text, "hi", 3);
    require(MPI_Bcast(text, rank == 0 ? 3 : ROOM, MPI_CHAR, 0, WORLD) == MPI_SUCCESS);
    require(strcmp(text, "hi") == 0);
    free(text);
}

static void scatter_into_larger_buffers(void)
{
    static const int all[RANKS_MOST] = {10, 11, 12, 13, 14, 15, 16, 17};
    int own[3] = {0};

    /* With more, Open MPI's own tree passes blocks on, and misplaces them. */
    if (ranks > 3)
        return;
    require(MPI_Scatter(all, 1, MPI_INT, own, 3, MPI_INT, 0, WORLD) == MPI_SUCCESS);
    require(own[0] == 10 + rank && own[1] == 0);
}

static void gather_from_the_result(void)
{
    int all[RANKS_MOST] = {100 + rank};

    require(MPI_Allgather(all, 1, MPI_INT, all, 1, MPI_INT, WORLD) == MPI_SUCCESS);
    for (int other = 0; other < ranks; other++)
        require(all[other] == 100 + other);
}

static void leave_a_block_unreceived(void)
{
    int none[RANKS_MOST] = {0}, block = 7;

    MPI_Gatherv(&block, rank > 0, MPI_INT, &(int){0}, none, none, MPI_INT, 0, WORLD);
}

static void broadcast_too_much(void)
{
    int pair[2] = {0};
    int error = MPI_Bcast(pair, rank == ranks - 1 ? 1 : 2, MPI_INT, 0, WORLD);

    require(error == (rank == ranks - 1 ? MPI_ERR_TRUNCATE : MPI_SUCCESS));
}

int main(void)
{
    static void (*const calls[])(void) = {
        broadcast_a_short_text,   scatter_into_larger_buffers, gather_from_the_result,
        leave_a_block_unreceived, broadcast_too_much,
    };

    start(MPI_THREAD_SINGLE);
    require(ranks <= RANKS_MOST);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    for (int i = 0; i < CALLS_BEFORE_FORMING; i++)
        require_in_step();
    for (int i = 0; i < COUNT(calls); i++) {
        calls[i]();
        require_in_step();
    }
    return finish("tolerated");
}
