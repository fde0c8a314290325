/* The last rank sends first, and the others wait for it from any source, so they dial nobody. Once
 * MPI has started, all wait for a file named "go". */
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    int rank, ranks, work = 0;
    MPI_Status status;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    printf("rank %d is ready\n", rank);
    fflush(stdout);
    while (access("go", F_OK) != 0)
        usleep(20 * 1000);
    if (rank == ranks - 1) {
        for (int other = 0; other < rank; other++)
            MPI_Sendrecv_replace(&work, 1, MPI_INT, other, 0, other, 0, MPI_COMM_WORLD, &status);
        puts(work == rank ? "any_source ok" : "wrong");
    } else {
        MPI_Recv(&work, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &status);
        work++;
        MPI_Send(&work, 1, MPI_INT, status.MPI_SOURCE, 0, MPI_COMM_WORLD);
    }
    MPI_Finalize();
    return 0;
}
