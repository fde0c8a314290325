/* Thousands of synchronous sends meet their receives at once, so that the receiver owes more
 * acknowledgements than the transport takes at a time. Each must complete, with its own data. */
#include <time.h>

#include "common.h"

enum { RECEIVER, SENDER, MESSAGES = 20000 };

static int values[MESSAGES];
static MPI_Request requests[MESSAGES];
static MPI_Status statuses[MESSAGES];

/* Orders nothing: a rank that makes no MPI call lets its peer's traffic pile up. */
static void stay_away(long milliseconds)
{
    nanosleep(&(struct timespec){.tv_nsec = milliseconds * 1000000}, NULL);
}

static void send_all(void)
{
    MPI_Barrier(WORLD);
    for (int i = 0; i < MESSAGES; i++) {
        values[i] = i + 1;
        MPI_Issend(&values[i], 1, MPI_INT, RECEIVER, i, WORLD, &requests[i]);
    }
    stay_away(400);
    MPI_Waitall(MESSAGES, requests, statuses);
}

static void receive_all(void)
{
    for (int i = 0; i < MESSAGES; i++)
        MPI_Irecv(&values[i], 1, MPI_INT, SENDER, i, WORLD, &requests[i]);
    MPI_Barrier(WORLD);
    stay_away(200);
    MPI_Waitall(MESSAGES, requests, statuses);
    for (int i = 0; i < MESSAGES; i++)
        require(values[i] == i + 1 && statuses[i].MPI_TAG == i);
}

int main(void)
{
    start(MPI_THREAD_SINGLE);
    require(ranks == 2);
    if (rank == SENDER)
        send_all();
    else
        receive_all();
    return finish("issends");
}
