/* Windows over the program's own memory at MPI_THREAD_MULTIPLE, which mpi4py always asks for and
 * some of Open MPI's one-sided components refuse. Threads add to counters of every rank at once. */
#include <pthread.h>

#include "common.h"

enum { THREADS = 3, ADDITIONS = 50 };

static MPI_Win window;

static void *add_to_all(void *unused)
{
    static const int one = 1;

    for (int i = 0; i < ADDITIONS * ranks; i++)
        MPI_Accumulate(&one, 1, MPI_INT, i % ranks, 0, 1, MPI_INT, MPI_SUM, window);
    return unused;
}

int main(void)
{
    pthread_t threads[THREADS];
    int total = 0;

    start(MPI_THREAD_MULTIPLE);
    MPI_Win_create(&total, sizeof total, sizeof total, MPI_INFO_NULL, WORLD, &window);
    MPI_Win_fence(0, window);
    for (int i = 0; i < THREADS; i++)
        require(pthread_create(&threads[i], NULL, add_to_all, NULL) == 0);
    for (int i = 0; i < THREADS; i++)
        require(pthread_join(threads[i], NULL) == 0);
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
    require(total == ranks * THREADS * ADDITIONS);
    return finish("window_threads");
}
