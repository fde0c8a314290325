/* Rank 0 sends rank 1 a known text, by messages of each size and by a broadcast, and rank 1 checks
 * it. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>

static const char marker[] = "attack at dawn; ";

enum { MARKER_SIZE = sizeof marker - 1, LARGEST = 1 << 18 };

int main(int argc, char **argv)
{
    static char text[LARGEST], copy[LARGEST];
    int rank;

    for (int i = 0; i < LARGEST; i++)
        text[i] = marker[i % MARKER_SIZE];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int size = MARKER_SIZE; size <= LARGEST; size *= 4) {
        if (rank == 0) {
            MPI_Send(text, size, MPI_CHAR, 1, 0, MPI_COMM_WORLD);
            continue;
        }
        MPI_Recv(copy, size, MPI_CHAR, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (memcmp(copy, text, (size_t)size) != 0)
            MPI_Abort(MPI_COMM_WORLD, 1);
    }
    MPI_Bcast(rank == 0 ? text : memset(copy, 0, LARGEST), LARGEST, MPI_CHAR, 0, MPI_COMM_WORLD);
    if (rank == 1 && memcmp(copy, text, LARGEST) != 0)
        MPI_Abort(MPI_COMM_WORLD, 1);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1)
        puts("marker ok");
    fflush(stdout);
    MPI_Finalize();
    return 0;
}
