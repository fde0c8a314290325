/* cancel COUNT: two ranks post so many receives, and cancel them in a scattered order. */
#include "common.h"

enum { PRIME = 7919 };

__attribute__((noinline)) void cancel_all(MPI_Request *requests, int count)
{
    for (int i = 0; i < count; i++)
        MPI_Cancel(&requests[count - 1 - (long)i * PRIME % count]);
}

int main(int argc, char **argv)
{
    int count = argc == 2 ? (int)strtol(argv[1], NULL, 10) : 0;

    start(MPI_THREAD_SINGLE);
    require(count % PRIME != 0);

    MPI_Request *requests = allocate(count * sizeof(MPI_Request));
    char *cells = allocate(count);

    for (int i = 0; i < count; i++)
        MPI_Irecv(&cells[i], 1, MPI_BYTE, 1 - rank, i % 100, WORLD, &requests[i]);
    cancel_all(requests, count);
    for (int i = 0; i < count; i++) {
        MPI_Status status;
        int cancelled;

        MPI_Wait(&requests[i], &status);
        MPI_Test_cancelled(&status, &cancelled);
        require(cancelled);
    }
    free(cells);
    free(requests);
    return finish("cancel");
}
