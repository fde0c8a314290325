/*
 * What a job takes from its hosts, in plain MPI.
 *
 *   mpirun ./footprint wire INTERFACE   the busiest host's bytes, as a share of a 4 MiB payload
 *   mpirun ./footprint start SECONDS    time since CLOCK_MONOTONIC read so, and memory for a rank
 *   mpirun -n 2 ./footprint waiting     a blocked rank's share of a core, and how soon it returns
 *
 * Prints "MEASURE VALUE UNIT" lines. The last two need all hosts to share a clock.
 */
#define _GNU_SOURCE
#include <limits.h>
#include <mpi.h>
#include <unistd.h>

#include "timing.h"

enum { PAYLOAD = 4 * MIB, DOUBLES = PAYLOAD / sizeof(double), REPEATS = 4, WAIT_SECONDS = 2 };
#define WORLD MPI_COMM_WORLD

static int rank, ranks;
static double *input, *output;

static double across_ranks(MPI_Op op, double value)
{
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, op, WORLD);
    return value;
}

static void show(const char *subject, const char *measure, double value, const char *unit)
{
    if (rank == 0) {
        printf("%s-", subject);
        report(measure, value, unit);
    }
}

/* From the first line that starts with the label. */
static double read_number(const char *path, const char *label)
{
    FILE *file = fopen(path, "r");
    char line[LINE_MAX];

    require(file != NULL, path);
    do
        require(fgets(line, sizeof line, file) != NULL, path);
    while (strncmp(line, label, strlen(label)) != 0);
    fclose(file);
    return strtod(line + strlen(label), NULL);
}

static double counter(const char *interface, const char *name)
{
    char path[PATH_MAX];

    snprintf(path, sizeof path, "/sys/class/net/%s/statistics/%s", interface, name);
    return read_number(path, "");
}

static void broadcast(void)
{
    MPI_Bcast(rank == 0 ? input : output, DOUBLES, MPI_DOUBLE, 0, WORLD);
}

static void gather_all(void)
{
    MPI_Allgather(input, DOUBLES / ranks, MPI_DOUBLE, output, DOUBLES / ranks, MPI_DOUBLE, WORLD);
}

static void sum_all(void)
{
    MPI_Allreduce(input, output, DOUBLES, MPI_DOUBLE, MPI_SUM, WORLD);
}

static void count_bytes(const char *name, void (*collective)(void), const char *interface)
{
    /* The first call makes the connections. */
    collective();
    MPI_Barrier(WORLD);

    double sent = counter(interface, "tx_bytes"), received = counter(interface, "rx_bytes");
    MPI_Barrier(WORLD);
    for (int i = 0; i < REPEATS; i++)
        collective();
    MPI_Barrier(WORLD);
    sent = counter(interface, "tx_bytes") - sent;
    received = counter(interface, "rx_bytes") - received;

    double most = across_ranks(MPI_MAX, sent > received ? sent : received);
    show(name, "bytes", most / REPEATS / PAYLOAD * 100, "%");
}

static void wire(const char *interface)
{
    input = new_buffer(PAYLOAD);
    output = new_buffer(PAYLOAD);
    /* Numbers that hardly compress. */
    for (int i = 0; i < DOUBLES; i++)
        input[i] = drand48() + rank;
    count_bytes("broadcast", broadcast, interface);
    count_bytes("allgather", gather_all, interface);
    count_bytes("allreduce", sum_all, interface);
    free(input);
    free(output);
}

static void start(double launched)
{
    int next = (rank + 1) % ranks, previous = (rank + ranks - 1) % ranks, heard = -1;

    MPI_Barrier(WORLD);
    MPI_Sendrecv(&rank, 1, MPI_INT, next, 0, &heard, 1, MPI_INT, previous, 0, WORLD,
                 MPI_STATUS_IGNORE);
    require(heard == previous, "wrong payload");

    double seconds = now() - launched;
    /* A page's cost is split among those that map it, so all must have come this far. */
    MPI_Barrier(WORLD);

    double kibibytes = read_number("/proc/self/smaps_rollup", "Pss:");
    show("start", "time", across_ranks(MPI_MAX, seconds) * 1e3, "ms");
    show("start", "memory", across_ranks(MPI_SUM, kibibytes) / ranks / KIB, "MiB");
}

static void meet_in_recv(void)
{
    if (rank == 0)
        MPI_Send(NULL, 0, MPI_BYTE, 1, 0, WORLD);
    else
        MPI_Recv(NULL, 0, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
}

static void meet_in_wait(void)
{
    MPI_Request request;

    if (rank == 0)
        MPI_Isend(NULL, 0, MPI_BYTE, 1, 0, WORLD, &request);
    else
        MPI_Irecv(NULL, 0, MPI_BYTE, 0, 0, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void meet_in_barrier(void)
{
    MPI_Barrier(WORLD);
}

static void meet_in_allreduce(void)
{
    across_ranks(MPI_SUM, 1);
}

static void meet_in_dup(void)
{
    MPI_Comm copy;

    MPI_Comm_dup(WORLD, &copy);
    MPI_Comm_free(&copy);
}

/* Rank 0 comes late. */
static void keep_waiting(const char *call, void (*meet)(void))
{
    meet();
    MPI_Barrier(WORLD);
    if (rank == 0)
        sleep(WAIT_SECONDS);

    double entered = now(), used = seconds_on(CLOCK_PROCESS_CPUTIME_ID);
    meet();

    double left = now();
    used = seconds_on(CLOCK_PROCESS_CPUTIME_ID) - used;

    double share = across_ranks(MPI_MAX, rank == 1 ? used / (left - entered) : 0);
    double delay = across_ranks(MPI_SUM, rank == 1 ? left : -entered);
    show(call, "share", share * 100, "%");
    show(call, "delay", delay * 1e6, "us");
}

static void waiting(void)
{
    require(ranks == 2, "it needs two ranks");
    pin_to_own_core(rank);
    keep_waiting("MPI_Recv", meet_in_recv);
    keep_waiting("MPI_Wait", meet_in_wait);
    keep_waiting("MPI_Barrier", meet_in_barrier);
    keep_waiting("MPI_Allreduce", meet_in_allreduce);
    keep_waiting("MPI_Comm_dup", meet_in_dup);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &ranks);
    if (argc == 3 && strcmp(argv[1], "wire") == 0)
        wire(argv[2]);
    else if (argc == 3 && strcmp(argv[1], "start") == 0)
        start(strtod(argv[2], NULL));
    else if (argc == 2 && strcmp(argv[1], "waiting") == 0)
        waiting();
    else
        require(0, "give wire INTERFACE, start SECONDS or waiting");
    MPI_Finalize();
    return 0;
}
