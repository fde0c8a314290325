/*
 * What one flow of messages costs another, in plain MPI.
 *
 *   mpirun -n 2 ./mixed beside    round trips of 8 bytes, while 1 MiB messages go to the same peer
 *   mpirun -n 3 ./mixed stopped   the rate to rank 1 while rank 2 idles, and while it is stopped
 *                                 with a backlog; the ranks must share their process IDs
 *
 * Prints "MEASURE VALUE UNIT" lines.
 */
#define _GNU_SOURCE
#include <mpi.h>
#include <signal.h>
#include <unistd.h>

#include "timing.h"

enum { BULK_AT_ONCE = 4, SAMPLES_MOST = 1 << 20, WINDOW = 64, PIECE = 4096 };
enum { BACKLOG = 12, TURNS = 5 };
enum tag { PING, BULK, LATE };
static const double BESIDE_SECONDS = 1.0, RATE_SECONDS = 0.1;
#define WORLD MPI_COMM_WORLD

static char bulk[BULK_AT_ONCE][MIB];

static void send_beside_bulk(void)
{
    static double times[SAMPLES_MOST];
    MPI_Request requests[1 + BULK_AT_ONCE];
    long count = 0, messages = BULK_AT_ONCE, answer, more = 0;
    double start = now(), sum = 0;

    for (int i = 0; i < BULK_AT_ONCE; i++)
        MPI_Isend(bulk[i], MIB, MPI_BYTE, 1, BULK, WORLD, &requests[1 + i]);
    while (now() < start + BESIDE_SECONDS && count < SAMPLES_MOST) {
        double sent = now();
        int done;

        MPI_Irecv(&answer, 1, MPI_LONG, 1, PING, WORLD, requests);
        MPI_Send(&more, 1, MPI_LONG, 1, PING, WORLD);
        while (MPI_Waitany(1 + BULK_AT_ONCE, requests, &done, MPI_STATUS_IGNORE), done > 0) {
            MPI_Isend(bulk[done - 1], MIB, MPI_BYTE, 1, BULK, WORLD, &requests[done]);
            messages++;
        }
        sum += times[count++] = (now() - sent) * 1e6;
    }
    for (int i = 1; i <= BULK_AT_ONCE; i++)
        MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
    report("beside-bw", (double)messages * MIB / (now() - start) / 1e9, "GB/s");
    MPI_Send(&messages, 1, MPI_LONG, 1, PING, WORLD);
    report("beside-median", median(times, (size_t)count), "us");
    report("beside-mean", sum / (double)count, "us");
}

static void answer_beside_bulk(void)
{
    MPI_Request requests[1 + BULK_AT_ONCE];
    long last = 0;

    for (int i = 0; i < BULK_AT_ONCE; i++)
        MPI_Irecv(bulk[i], MIB, MPI_BYTE, 0, BULK, WORLD, &requests[1 + i]);
    for (;;) {
        int done;

        MPI_Irecv(&last, 1, MPI_LONG, 0, PING, WORLD, requests);
        while (MPI_Waitany(1 + BULK_AT_ONCE, requests, &done, MPI_STATUS_IGNORE), done > 0)
            MPI_Irecv(bulk[done - 1], MIB, MPI_BYTE, 0, BULK, WORLD, &requests[done]);
        if (last)
            break;
        MPI_Send(&last, 1, MPI_LONG, 0, PING, WORLD);
    }
    for (int i = 1; i <= BULK_AT_ONCE; i++) {
        MPI_Cancel(&requests[i]);
        MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
    }
}

/* Messages a second from rank 0 to rank 1. */
static double rate(int rank)
{
    double start = now();
    long messages = 0;

    for (int more = 1; more; messages += WINDOW) {
        for (int i = 0; i < WINDOW; i++) {
            if (rank == 0)
                MPI_Send(bulk, PIECE, MPI_BYTE, 1, BULK, WORLD);
            else
                MPI_Recv(bulk, PIECE, MPI_BYTE, 0, BULK, WORLD, MPI_STATUS_IGNORE);
        }
        more = now() < start + RATE_SECONDS;
        if (rank == 0)
            MPI_Recv(&more, 1, MPI_INT, 1, PING, WORLD, MPI_STATUS_IGNORE);
        else
            MPI_Send(&more, 1, MPI_INT, 0, PING, WORLD);
    }
    return (double)messages / (now() - start);
}

/* It sleeps, so as to take no core from the others. */
static void be_the_third(void)
{
    for (int found = 0; !found; usleep(5000))
        MPI_Iprobe(0, LATE, WORLD, &found, MPI_STATUS_IGNORE);
    for (int i = 0; i < BACKLOG; i++)
        MPI_Recv(bulk, PIECE, MPI_BYTE, 0, LATE, WORLD, MPI_STATUS_IGNORE);
}

static double share_kept(int rank, int third)
{
    static MPI_Request backlog[BACKLOG];
    double before = rate(rank);

    if (rank == 1)
        return rate(rank);
    kill(third, SIGSTOP);
    for (int i = 0; i < BACKLOG; i++)
        MPI_Isend(bulk, PIECE, MPI_BYTE, 2, LATE, WORLD, &backlog[i]);

    double after = rate(rank);
    kill(third, SIGCONT);
    for (int i = 0; i < BACKLOG; i++)
        MPI_Wait(&backlog[i], MPI_STATUS_IGNORE);
    return after / before;
}

static void stopped(int rank)
{
    double shares[TURNS];
    int third = getpid();

    MPI_Bcast(&third, 1, MPI_INT, 2, WORLD);
    for (int turn = 0; turn < TURNS; turn++) {
        if (rank == 2)
            be_the_third();
        else
            shares[turn] = share_kept(rank, third);
        MPI_Barrier(WORLD);
    }
    if (rank == 0)
        report("stopped", median(shares, TURNS), "ratio");
}

int main(int argc, char **argv)
{
    int rank, ranks;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &ranks);
    MPI_Barrier(WORLD);
    if (argc == 2 && strcmp(argv[1], "beside") == 0 && ranks == 2) {
        (rank == 0 ? send_beside_bulk : answer_beside_bulk)();
    } else if (argc == 2 && strcmp(argv[1], "stopped") == 0 && ranks == 3) {
        stopped(rank);
    } else {
        fprintf(stderr, "mixed: give beside with 2 ranks, or stopped with 3\n");
        MPI_Abort(WORLD, 2);
    }
    MPI_Finalize();
    return 0;
}
