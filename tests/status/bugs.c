/* Jobs that stand still, by the names in the arguments: some for good, and some only until the
 * file "go" exists. They need four ranks. */
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { LARGE = 1 << 20, CALLS_TO_FORM = 20 };

static int rank, size, words[LARGE];

static void receive(int from, int tag, MPI_Comm comm)
{
    MPI_Recv(words, 1, MPI_INT, from, tag, comm, MPI_STATUS_IGNORE);
}

static void send(int to, int tag)
{
    MPI_Send(words, 1, MPI_INT, to, tag, MPI_COMM_WORLD);
}

static void stay_away(void)
{
    while (access("go", F_OK) != 0)
        usleep(10000);
}

/* Ranks 0 to 2 form a ring of a receive, a large send and a synchronous one. A message on another
 * communicator is no wrong tag. */
static void cycle(void)
{
    MPI_Comm other;

    MPI_Comm_dup(MPI_COMM_WORLD, &other);
    if (rank == 0) {
        receive(1, 10, other);
    } else if (rank == 1) {
        send(0, 9);
        MPI_Send(words, LARGE, MPI_INT, 2, 11, MPI_COMM_WORLD);
    } else if (rank == 2) {
        MPI_Ssend(words, 1, MPI_INT, 0, 12, MPI_COMM_WORLD);
    }
}

static void tag(void)
{
    if (rank == 0)
        send(2, 43);
    else if (rank == 2)
        receive(0, 42, MPI_COMM_WORLD);
}

/* After so many calls, Open MPI's ranks wait on their host's segment. */
static void collective(void)
{
    for (int i = 0; i < CALLS_TO_FORM; i++)
        MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1)
        receive(2, 7, MPI_COMM_WORLD);
    MPI_Allreduce(MPI_IN_PLACE, words, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
}

/* Ranks 0 and 1 think that they are done. Rank 1 leaves only when told that rank 3 waits, since a
 * send to a rank that has left is an error and not a hang. */
static void finalize(void)
{
    MPI_Comm half;

    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, 0, &half);
    tag();
    if (rank == 1)
        stay_away();
    if (rank == 3) {
        puts("at the barrier");
        fflush(stdout);
        MPI_Barrier(half);
    }
}

/* Ranks 0 and 1 have receives posted for each other, but rank 0 is blocked on rank 2. */
static void wait_for_latecomer(bool probes)
{
    MPI_Request request;

    if (rank == 0) {
        MPI_Irecv(words + 1, 1, MPI_INT, 1, 1, MPI_COMM_WORLD, &request);
        if (probes)
            MPI_Probe(2, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        receive(2, 2, MPI_COMM_WORLD);
        send(1, 3);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else if (rank == 1) {
        receive(0, 3, MPI_COMM_WORLD);
        send(0, 1);
    } else if (rank == 2) {
        stay_away();
        send(0, 2);
    }
}

static void late(void)
{
    wait_for_latecomer(false);
}

static void probing(void)
{
    wait_for_latecomer(true);
}

/* Each tests a receive from the next: even ranks between spells of work, odd ones between naps. */
static void testing(void)
{
    MPI_Request request;
    int done = 0;

    MPI_Irecv(words + 1, 1, MPI_INT, (rank + 1) % size, 1, MPI_COMM_WORLD, &request);
    while (access("go", F_OK) != 0) {
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        for (volatile int work = 0; rank % 2 == 0 && work < 2 * LARGE; work++)
            continue;
        if (rank % 2)
            usleep(1000);
    }
    send((rank + size - 1) % size, 1);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* All but one are blocked at any time, and in turn. */
static void turns(void)
{
    for (int turn = 0, over = 0; !over; turn++) {
        if (turn % size == rank)
            usleep(50000);
        over = access("go", F_OK) == 0;
        MPI_Allreduce(MPI_IN_PLACE, &over, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    }
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {{"cycle", cycle},       {"tag", tag},        {"collective", collective},
                 {"finalize", finalize}, {"late", late},      {"testing", testing},
                 {"turns", turns},       {"probing", probing}};

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int word = 1; word < argc; word++) {
        MPI_Barrier(MPI_COMM_WORLD);
        if (rank == 0) {
            unlink("go");
            printf("in %s\n", argv[word]);
            fflush(stdout);
        }
        MPI_Barrier(MPI_COMM_WORLD);
        for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
            if (strcmp(argv[word], cases[i].name) == 0)
                cases[i].run();
    }
    if (strcmp(argv[argc - 1], "finalize") != 0)
        MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    return 0;
}
