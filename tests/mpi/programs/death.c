/* The last rank dies, under a launcher that tolerates it. The others print the errors of a barrier
 * and of messages from and to it. */
#include <signal.h>
#include <unistd.h>

#include "common.h"

static void print_error(const char *call, int error)
{
    char text[MPI_MAX_ERROR_STRING];
    int length, class;

    require(error != MPI_SUCCESS);
    MPI_Error_class(error, &class);
    MPI_Error_string(error, text, &length);
    printf("rank %d, %s, class %d: %s\n", rank, call, class, text);
    fflush(stdout);
}

int main(void)
{
    start(MPI_THREAD_SINGLE);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    /* Enough for the ranks to share a segment. */
    for (int i = 0; i < 20; i++)
        MPI_Barrier(WORLD);
    if (rank == ranks - 1)
        raise(SIGKILL);
    print_error("barrier", MPI_Barrier(WORLD));
    print_error("receive", MPI_Recv(NULL, 0, MPI_INT, ranks - 1, 0, WORLD, MPI_STATUS_IGNORE));

    MPI_Request request;
    MPI_Send_init(NULL, 0, MPI_INT, ranks - 1, 0, WORLD, &request);
    MPI_Startall(1, &request);
    print_error("send", MPI_Wait(&request, MPI_STATUS_IGNORE));
    pause();
    return 0;
}
