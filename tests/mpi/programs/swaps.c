/* Every rank counts up one cell of rank 0's by compare-and-swap, each try in an epoch of its own.
 * So the target meets new requests while it answers an earlier one. */
#include "common.h"

enum { EACH = 20 };

static long swap(long expected, long wanted, MPI_Win window)
{
    long found;

    MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
    MPI_Compare_and_swap(&wanted, &expected, &found, MPI_LONG, 0, 0, window);
    MPI_Win_unlock(0, window);
    return found;
}

int main(void)
{
    static long cell;
    long seen = 0;
    MPI_Win window;

    start(MPI_THREAD_SINGLE);
    MPI_Win_create(&cell, sizeof cell, sizeof cell, MPI_INFO_NULL, WORLD, &window);
    for (int done = 0; done < EACH;) {
        long found = swap(seen, seen + 1, window);

        done += found == seen;
        seen = found == seen ? seen + 1 : found;
    }
    MPI_Win_free(&window);
    require(rank != 0 || cell == (long)EACH * ranks);
    return finish("swaps");
}
