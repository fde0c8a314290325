/* Thousands of communicators, all used, have bounded memory, and give their segments back. */
#include <malloc.h>
#include <string.h>

#include "common.h"

enum { COMMS = 1500, LARGE_CALLS = 100, LARGE = 1 << 18 };

static int count_segments(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    char line[512];
    int count = 0;

    require(maps != NULL);
    while (fgets(line, sizeof line, maps))
        count += strstr(line, "/memfd:ripstop-") != NULL;
    fclose(maps);
    return count;
}

static void sum_on(MPI_Comm comm, int term, int count)
{
    static double terms[LARGE];

    terms[0] = term;
    MPI_Allreduce(MPI_IN_PLACE, terms, count, MPI_DOUBLE, MPI_SUM, comm);
    require(terms[0] == term * ranks);
}

static size_t allocated(void)
{
    return mallinfo2().uordblks + mallinfo2().hblkhd;
}

int main(void)
{
    static MPI_Comm comms[COMMS];

    start(MPI_THREAD_SINGLE);
    for (int i = 0; i < COMMS; i++)
        MPI_Comm_dup(WORLD, &comms[i]);

    int unused = count_segments();
    for (int i = 0; i < 2 * COMMS; i++)
        sum_on(comms[i % COMMS], i, 1);

    size_t before = allocated();
    for (int i = 0; i < LARGE_CALLS; i++)
        sum_on(comms[COMMS - 1 - i], i, LARGE);
    require(allocated() < before + ((size_t)32 << 20));

    int used = count_segments();
    for (int i = 0; i < COMMS; i++)
        MPI_Comm_free(&comms[i]);
    if (rank == 0)
        printf("segments %d %d %d\n", unused, used, count_segments());
    return finish("many_comms");
}
