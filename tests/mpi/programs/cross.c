/* Crosses the ways to move data between two ranks with datatypes and sizes, and checks every byte.
 *
 *   cross messages|windows single|multiple all|sample [PATTERN]...
 *
 * A sample has every value of every axis at each threshold, but not in every combination.
 *
 * Only combinations whose names match every shell pattern are tried. A pattern may start with ! to
 * negate it, and then with N+ to match from N bytes up. So '*seed=1234' repeats one that failed,
 * and '!4096+*window=dynamic*' leaves some out. A combination's seed picks what has no axis:
 * wildcards, spare room in a receive, the operation, the lock and the type of the result. */
#include "cross_messages.h"
#include "cross_windows.h"

int main(int argc, char **argv)
{
    if (argc < 4) {
        fputs("usage: cross messages|windows single|multiple all|sample [PATTERN]...\n", stderr);
        return 2;
    }
    start(strcmp(argv[2], "multiple") == 0 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE);
    require(ranks == 2);
    only_sample = strcmp(argv[3], "sample") == 0;
    patterns = argv + 4;
    start_checks();
    if (strcmp(argv[1], "windows") == 0)
        cross_windows();
    else
        cross_messages();
    MPI_Allreduce(MPI_IN_PLACE, &complaints, 1, MPI_INT, MPI_SUM, WORLD);
    if (rank == 0)
        printf("%d combinations, %d complaints\n", trials, complaints);
    fflush(stdout);
    MPI_Barrier(WORLD);
    require(trials > 0 && complaints == 0);
    return finish("cross");
}
