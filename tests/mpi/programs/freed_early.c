/* A window's memory is unmapped after its last epoch, but before MPI_Win_free. The standard asks
 * for the other order, and the MPIs' own transports forgive it. */
#include <sys/mman.h>

#include "common.h"

enum { SIZE = 1 << 20 };

int main(void)
{
    int *memory = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    MPI_Win window;

    start(MPI_THREAD_SINGLE);
    require(memory != MAP_FAILED);
    MPI_Win_create(memory, SIZE, sizeof *memory, MPI_INFO_NULL, WORLD, &window);
    MPI_Win_fence(0, window);
    MPI_Put(&rank, 1, MPI_INT, (rank + 1) % ranks, 0, 1, MPI_INT, window);
    MPI_Win_fence(0, window);
    require(*memory == (rank + ranks - 1) % ranks);
    require(munmap(memory, SIZE) == 0);
    MPI_Win_free(&window);
    return finish("freed_early");
}
