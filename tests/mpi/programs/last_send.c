/* Rank 1 sends one small message once the file "go" exists, and rank 0 waits for any source. With
 * the argument "answer" rank 1 then waits for any source too, and otherwise it finalizes. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { RESULT = 7, NAP_MICROSECONDS = 10000 };

static int receive_gently(void)
{
    MPI_Request request;
    int value = 0, done = 0;

    MPI_Irecv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &request);
    while (MPI_Test(&request, &done, MPI_STATUS_IGNORE), !done)
        usleep(NAP_MICROSECONDS);
    return value;
}

int main(int argc, char **argv)
{
    int answered = argc > 1 && strcmp(argv[1], "answer") == 0;
    int rank, value = RESULT;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1) {
        puts("running");
        fflush(stdout);
        while (access("go", F_OK) != 0)
            usleep(NAP_MICROSECONDS);
        MPI_Send(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
        if (answered)
            receive_gently();
    } else {
        value = receive_gently();
        if (answered)
            MPI_Send(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
        puts(value == RESULT ? "last_send ok" : "wrong result");
    }
    return MPI_Finalize();
}
