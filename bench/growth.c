/*
 * What deep queues and absent ranks cost, in plain MPI.
 *
 *   mpirun -n 2 ./growth depth        a match among 100 and among 100,000, last to first
 *   mpirun -n 2 ./growth unattended   64 MiB, waited for and slept through; needs one clock
 *
 * Prints "MEASURE VALUE UNIT" lines.
 */
#define _GNU_SOURCE
#include <mpi.h>
#include <stdbool.h>
#include <unistd.h>

#include "timing.h"

enum { TRIALS = 7, SHALLOW = 100, DEEP = 100000, SIGNAL = DEEP, LARGE = 64 * MIB };
enum { GLANCE_MICROSECONDS = 500, ABSENCE_MICROSECONDS = 300000 };
#define WORLD MPI_COMM_WORLD

static int rank;

static void signal_from(int sender)
{
    if (rank == sender)
        MPI_Send(NULL, 0, MPI_BYTE, 1 - rank, SIGNAL, WORLD);
    else
        MPI_Recv(NULL, 0, MPI_BYTE, 1 - rank, SIGNAL, WORLD, MPI_STATUS_IGNORE);
}

static void match_posted(int depth)
{
    static MPI_Request requests[DEEP];
    static int values[DEEP];

    for (int tag = 0; rank == 1 && tag < depth; tag++) {
        values[tag] = -1;
        MPI_Irecv(&values[tag], 1, MPI_INT, 0, tag, WORLD, &requests[tag]);
    }
    signal_from(1);
    for (int tag = depth - 1; rank == 0 && tag >= 0; tag--)
        MPI_Send(&tag, 1, MPI_INT, 1, tag, WORLD);
    if (rank == 1)
        MPI_Waitall(depth, requests, MPI_STATUSES_IGNORE);
    for (int tag = 0; rank == 1 && tag < depth; tag++)
        require(values[tag] == tag, "wrong match");
}

static void match_unexpected(int depth)
{
    for (int tag = 0; rank == 0 && tag < depth; tag++)
        MPI_Send(&tag, 1, MPI_INT, 1, tag, WORLD);
    signal_from(0);
    for (int tag = depth - 1, value; rank == 1 && tag >= 0; tag--) {
        MPI_Recv(&value, 1, MPI_INT, 0, tag, WORLD, MPI_STATUS_IGNORE);
        require(value == tag, "wrong match");
    }
    signal_from(1);
}

static double microseconds_per_match(void (*match)(int), int depth)
{
    double start = now();

    for (int done = 0; done < DEEP; done += depth)
        match(depth);
    signal_from(1);
    return (now() - start) / DEEP * 1e6;
}

static void compare_depths(void (*match)(int), const char *shallow_name, const char *deep_name)
{
    double shallow[TRIALS], deep[TRIALS];

    match(DEEP);
    for (int i = 0; i < TRIALS; i++) {
        shallow[i] = microseconds_per_match(match, SHALLOW);
        deep[i] = microseconds_per_match(match, DEEP);
    }
    if (rank == 0) {
        report(shallow_name, median(shallow, TRIALS), "us");
        report(deep_name, median(deep, TRIALS), "us");
    }
}

static void depth(void)
{
    compare_depths(match_posted, "posted-100", "posted-100000");
    compare_depths(match_unexpected, "unexpected-100", "unexpected-100000");
}

/* MPI forbids a look at a buffer before its receive is complete, but no call may be made here. */
static void sleep_until_filled(const volatile unsigned char *buffer, unsigned char stamp)
{
    double deadline = now() + ABSENCE_MICROSECONDS / 1e6;

    while (buffer[LARGE - 1] != stamp) {
        require(now() < deadline, "the transfer stood still");
        usleep(GLANCE_MICROSECONDS);
    }
}

/* Valid at rank 1. */
static double transfer_milliseconds(unsigned char *buffer, bool asleep)
{
    static unsigned char stamp;
    MPI_Request request;

    stamp++;
    memset(buffer, rank == 0 ? stamp : 0, LARGE);
    MPI_Barrier(WORLD);

    double start = now();
    if (rank == 0)
        MPI_Isend(buffer, LARGE, MPI_BYTE, 1, 0, WORLD, &request);
    else
        MPI_Irecv(buffer, LARGE, MPI_BYTE, 0, 0, WORLD, &request);
    if (asleep && rank == 0)
        usleep(ABSENCE_MICROSECONDS);
    else if (asleep)
        sleep_until_filled(buffer, stamp);
    else
        MPI_Wait(&request, MPI_STATUS_IGNORE);

    double seconds = now() - start;
    require(buffer[0] == stamp && memcmp(buffer, buffer + 1, LARGE - 1) == 0, "wrong payload");
    if (asleep)
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    return seconds * 1e3;
}

static void unattended(void)
{
    unsigned char *buffer = new_buffer(LARGE);
    double polled[TRIALS], asleep[TRIALS];

    for (int i = 0; i < TRIALS; i++) {
        polled[i] = transfer_milliseconds(buffer, false);
        asleep[i] = transfer_milliseconds(buffer, true);
    }
    if (rank == 1) {
        report("polled-64m", median(polled, TRIALS), "ms");
        report("asleep-64m", median(asleep, TRIALS), "ms");
    }
    free(buffer);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } measures[] = {{"depth", depth}, {"unattended", unattended}};
    int ranks;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &ranks);
    require(ranks == 2 && argc == 2, "it needs two ranks and one measure");
    pin_to_own_core(rank);
    for (size_t i = 0; i < sizeof measures / sizeof *measures; i++)
        if (strcmp(argv[1], measures[i].name) == 0)
            measures[i].run();
    MPI_Finalize();
    return 0;
}
