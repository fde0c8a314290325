/* Rank 0 sends a burst to rank 1, with which it has talked, and to rank 2, with which it has not.
 * Then it computes and makes no MPI call. Both bursts must arrive long before it is done. All ranks
 * must be on one machine, whose clock they share. */
#include <time.h>

#include "common.h"

enum { KNOWN = 1, STRANGER = 2, BURST = 32, COMPUTE_SECONDS = 5, LATEST_SECONDS = 1 };

static double machine_clock(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void greet(int peer)
{
    MPI_Sendrecv(NULL, 0, MPI_BYTE, peer, 0, NULL, 0, MPI_BYTE, peer, 0, WORLD, MPI_STATUS_IGNORE);
}

static void send_and_compute(void)
{
    MPI_Request requests[2 * BURST];
    double sent = machine_clock();

    for (int i = 0; i < 2 * BURST; i++)
        MPI_Isend(&sent, 1, MPI_DOUBLE, i < BURST ? KNOWN : STRANGER, i % BURST, WORLD,
                  &requests[i]);
    while (machine_clock() - sent < COMPUTE_SECONDS)
        continue;
    for (int i = 0; i < 2 * BURST; i++)
        MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
}

static void receive_burst(void)
{
    MPI_Status status;
    double sent = 0;

    /* From any source, because a directed receive would dial the sender from this side. */
    for (int i = 0; i < BURST; i++) {
        MPI_Recv(&sent, 1, MPI_DOUBLE, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
        require(status.MPI_TAG == i);
    }
    double delay = machine_clock() - sent;

    printf("rank %d had its burst after %.1f ms\n", rank, delay * 1e3);
    fflush(stdout);
    require(delay < LATEST_SECONDS);
}

int main(void)
{
    start(MPI_THREAD_SINGLE);
    require(ranks == 3);
    if (rank != STRANGER)
        greet(KNOWN - rank);
    if (rank == 0)
        send_and_compute();
    else
        receive_burst();
    return finish("burst");
}
