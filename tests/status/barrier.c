/* Deadlocks with no wrong tag. Rank 0 sends a message that is not received yet, and waits on
 * another communicator. Rank 1 does the same, but waits in a barrier, which sends a message of its
 * own. */
#include <mpi.h>

int main(int argc, char **argv)
{
    MPI_Comm other;
    int rank, word = 0;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_dup(MPI_COMM_WORLD, &other);
    MPI_Send(&word, 1, MPI_INT, 1 - rank, 0x55, MPI_COMM_WORLD);
    if (rank == 0)
        MPI_Recv(&word, 1, MPI_INT, 1, 0x66, other, MPI_STATUS_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    return 0;
}
