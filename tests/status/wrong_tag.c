/* Deadlocks: after an exchange that works, rank 0 sends tag 0x2b and rank 1 waits for 0x2a. */
#include <mpi.h>
#include <stdio.h>

enum { WORDS = 250000 };

int main(int argc, char **argv)
{
    static int words[WORDS];
    MPI_Request request;
    int rank;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0) {
        MPI_Send(words, WORDS, MPI_INT, 1, 1, MPI_COMM_WORLD);
        MPI_Send(words, 3, MPI_INT, 1, 0x2b, MPI_COMM_WORLD);
        MPI_Send(words, 1, MPI_INT, 1, 2, MPI_COMM_WORLD);
        MPI_Recv(words, 1, MPI_INT, 1, 3, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    } else {
        MPI_Recv(words, WORDS, MPI_INT, 0, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Recv(words, 1, MPI_INT, 0, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Irecv(words, 3, MPI_INT, 0, 0x2a, MPI_COMM_WORLD, &request);
        puts("stuck");
        fflush(stdout);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Send(words, 1, MPI_INT, 0, 3, MPI_COMM_WORLD);
    }
    MPI_Finalize();
    return 0;
}
