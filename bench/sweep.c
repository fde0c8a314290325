/*
 * The time to pass one message, by size, as a program would: the sender writes every byte first,
 * and the receiver reads and checks every byte afterwards.
 *
 *   mpirun -n 2 ./sweep [LEAST MOST]    sizes in bytes, doubling; by default 1 to 256 MiB
 *
 * Prints "PATTERN/SIZE VALUE us" lines. An expected message finds its receive posted; an unexpected
 * one is probed for first. One way, an empty message asks for the next; both ways, they cross.
 */
#define _GNU_SOURCE
#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>

#include "timing.h"

enum { TRIALS = 5, TRIALS_IF_LONG = 3 };
enum tag { PAYLOAD, READY };
static const double TRIAL_SECONDS = 0.004;
#define WORLD MPI_COMM_WORLD

static const struct pattern {
    const char *name;
    bool expected, both_ways;
} patterns[] = {
    {"expected-one-way", true, false},
    {"unexpected-one-way", false, false},
    {"expected-both-ways", true, true},
    {"unexpected-both-ways", false, true},
};

struct work {
    const struct pattern *pattern;
    int size;
};

static int rank, peer;
static unsigned char *outgoing, *incoming;

/* Each byte equals the next, which lets the C library do the reading at full speed. */
static void check(int size, unsigned char stamp)
{
    require(incoming[0] == stamp && memcmp(incoming, incoming + 1, (size_t)size - 1) == 0,
            "wrong payload");
}

static void pass(const struct pattern *pattern, int size)
{
    static unsigned char stamp;
    bool sends = rank == 0 || pattern->both_ways;
    bool receives = rank == 1 || pattern->both_ways;
    MPI_Request send, receive;

    stamp++;
    if (receives && pattern->expected)
        MPI_Irecv(incoming, size, MPI_BYTE, peer, PAYLOAD, WORLD, &receive);
    if (receives)
        MPI_Send(NULL, 0, MPI_BYTE, peer, READY, WORLD);
    if (sends) {
        memset(outgoing, stamp, (size_t)size);
        MPI_Recv(NULL, 0, MPI_BYTE, peer, READY, WORLD, MPI_STATUS_IGNORE);
        MPI_Isend(outgoing, size, MPI_BYTE, peer, PAYLOAD, WORLD, &send);
    }
    if (receives && !pattern->expected) {
        MPI_Probe(peer, PAYLOAD, WORLD, MPI_STATUS_IGNORE);
        MPI_Irecv(incoming, size, MPI_BYTE, peer, PAYLOAD, WORLD, &receive);
    }
    if (sends)
        MPI_Wait(&send, MPI_STATUS_IGNORE);
    if (receives) {
        MPI_Wait(&receive, MPI_STATUS_IGNORE);
        check(size, stamp);
    }
}

static double time_passes(const void *argument, long count)
{
    struct work work = *(const struct work *)argument;

    MPI_Barrier(WORLD);

    double start = now();
    for (long i = 0; i < count; i++)
        pass(work.pattern, work.size);

    double seconds = now() - start;
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, WORLD);
    return seconds;
}

static double seconds_per_pass(const struct pattern *pattern, int size)
{
    struct work work = {pattern, size};

    if (size < MIB)
        time_passes(&work, 2);

    long count = steps_lasting(TRIAL_SECONDS, time_passes, &work);
    return median_step(count == 1 ? TRIALS_IF_LONG : TRIALS, count, time_passes, &work);
}

int main(int argc, char **argv)
{
    int ranks;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &ranks);

    long least = argc == 3 ? strtol(argv[1], NULL, 10) : 1;
    long most = argc == 3 ? strtol(argv[2], NULL, 10) : 256L * MIB;
    require(ranks == 2, "it needs two ranks");
    require(least >= 1 && least <= most && most <= INT32_MAX, "sizes are from 1 to 2^31 - 1");
    peer = 1 - rank;
    pin_to_own_core(rank);
    outgoing = new_buffer((size_t)most);
    incoming = new_buffer((size_t)most);
    for (long size = least; size <= most; size *= 2) {
        for (size_t i = 0; i < sizeof patterns / sizeof *patterns; i++) {
            double seconds = seconds_per_pass(&patterns[i], (int)size);
            if (rank == 0)
                printf("%s/%ld %.4g us\n", patterns[i].name, size, seconds * 1e6);
        }
        fflush(stdout);
    }
    free(outgoing);
    free(incoming);
    MPI_Finalize();
    return 0;
}
