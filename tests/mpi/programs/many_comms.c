/* Thousands of communicators, all used, share a bounded number of segments and give them back. */
#include <string.h>

#include "common.h"

enum { COMMS = 1500 };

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

static void sum_on(MPI_Comm comm, int term)
{
    int sum = term;

    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, comm);
    require(sum == term * ranks);
}

int main(void)
{
    static MPI_Comm comms[COMMS];

    start(MPI_THREAD_SINGLE);
    for (int i = 0; i < COMMS; i++)
        MPI_Comm_dup(WORLD, &comms[i]);

    int unused = count_segments();
    for (int i = 0; i < 2 * COMMS; i++)
        sum_on(comms[i % COMMS], i);

    int used = count_segments();
    for (int i = 0; i < COMMS; i++)
        MPI_Comm_free(&comms[i]);
    if (rank == 0)
        printf("segments %d %d %d\n", unused, used, count_segments());
    return finish("many_comms");
}
