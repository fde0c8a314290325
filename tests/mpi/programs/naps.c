/* Rank 0 is late for each blocking call, and the others must sleep meanwhile. A rank that only
 * tests must not. Sleeps are counted, so that a busy machine changes nothing. */
#include <sys/resource.h>
#include <unistd.h>

#include "common.h"

enum { RECEIVE, WAIT, WAIT_ANY, PROBE, BARRIER, ALLREDUCE, DUPLICATE, TEST, CALLS };
enum { LATENESS_MICROSECONDS = 400000 };

static void take_message(int call)
{
    MPI_Request request;
    int done = false;

    if (call == PROBE)
        MPI_Probe(0, 0, WORLD, MPI_STATUS_IGNORE);
    if (call == RECEIVE || call == PROBE) {
        MPI_Recv(NULL, 0, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
        return;
    }
    MPI_Irecv(NULL, 0, MPI_INT, 0, 0, WORLD, &request);
    while (call == TEST && !done)
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    if (call == WAIT_ANY)
        MPI_Waitany(1, &request, &done, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void make_call(int call)
{
    MPI_Comm copy;

    if (call == BARRIER)
        MPI_Barrier(WORLD);
    else if (call == ALLREDUCE)
        MPI_Allreduce(MPI_IN_PLACE, &(int){0}, 1, MPI_INT, MPI_SUM, WORLD);
    else if (call == DUPLICATE)
        MPI_Comm_dup(WORLD, &copy);
    else if (rank > 0)
        take_message(call);
    else
        for (int to = 1; to < ranks; to++)
            MPI_Send(NULL, 0, MPI_INT, to, 0, WORLD);
}

static long microseconds(const struct rusage *usage)
{
    return (usage->ru_utime.tv_sec + usage->ru_stime.tv_sec) * 1000000 + usage->ru_utime.tv_usec +
           usage->ru_stime.tv_usec;
}

int main(int argc, char **argv)
{
    (void)argv;
    start(argc > 1 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE);
    for (int call = 0; call < CALLS; call++) {
        struct rusage before, after;

        MPI_Barrier(WORLD);
        if (rank == 0)
            usleep(LATENESS_MICROSECONDS);
        getrusage(1 /* this thread */, &before);
        make_call(call);
        getrusage(1, &after);
        if (rank > 0)
            printf("call %d rank %d sleeps %ld share %ld\n", call, rank,
                   after.ru_nvcsw - before.ru_nvcsw,
                   (microseconds(&after) - microseconds(&before)) * 100 / LATENESS_MICROSECONDS);
    }
    return finish("naps");
}
