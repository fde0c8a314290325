/* A rank that waits in a collective must still move its messages: its peer joins only once a
 * synchronous send to it, or a receive from it, is done. */
#include "common.h"

enum { WAITER, LATECOMER, LARGEST = 1 << 20 };

static unsigned char bytes[LARGEST];

static void barrier(void)
{
    MPI_Barrier(WORLD);
}

static void allreduce(void)
{
    int total = 1;

    MPI_Allreduce(MPI_IN_PLACE, &total, 1, MPI_INT, MPI_SUM, WORLD);
    require(total == ranks);
}

static void broadcast(void)
{
    int root = rank;

    MPI_Bcast(&root, 1, MPI_INT, LATECOMER, WORLD);
    require(root == LATECOMER);
}

static void transfer_during(void (*collective)(void), int sender, int size, int seed)
{
    MPI_Request request = MPI_REQUEST_NULL;

    fill(bytes, size, rank == sender ? seed : 0);
    if (rank == WAITER && rank == sender)
        MPI_Issend(bytes, size, MPI_BYTE, LATECOMER, 0, WORLD, &request);
    else if (rank == WAITER)
        MPI_Irecv(bytes, size, MPI_BYTE, LATECOMER, 0, WORLD, &request);
    MPI_Barrier(WORLD);
    if (rank == LATECOMER && rank == sender)
        MPI_Ssend(bytes, size, MPI_BYTE, WAITER, 0, WORLD);
    else if (rank == LATECOMER)
        MPI_Recv(bytes, size, MPI_BYTE, WAITER, 0, WORLD, MPI_STATUS_IGNORE);
    collective();
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    require(is_filled(bytes, size, seed));
}

int main(void)
{
    void (*const collectives[])(void) = {barrier, allreduce, broadcast};
    int seed = 0;

    start(MPI_THREAD_SINGLE);
    require(ranks == 2);
    for (int i = 0; i < COUNT(collectives); i++)
        for (int size = 1; size <= LARGEST; size *= 32) {
            transfer_during(collectives[i], LATECOMER, size, ++seed);
            transfer_during(collectives[i], WAITER, size, ++seed);
        }
    return finish("collective_progress");
}
