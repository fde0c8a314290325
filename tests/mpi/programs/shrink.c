/* Open MPI 5's fault tolerance: the last rank is killed, and the others shrink and go on. */
#include <signal.h>

#include "common.h"

#if OMPI_MAJOR_VERSION >= 5
#include <mpi-ext.h>
#endif

int main(void)
{
    start(MPI_THREAD_SINGLE);
#if OMPI_MAJOR_VERSION >= 5
    MPI_Comm rest;
    int sum = 1;

    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Barrier(WORLD);
    if (rank == ranks - 1)
        raise(SIGKILL);
    if (MPI_Barrier(WORLD))
        MPIX_Comm_revoke(WORLD);
    MPIX_Comm_shrink(WORLD, &rest);
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, rest);
    require(sum == ranks - 1);
    if (rank == 0)
        puts("shrink ok");
    fflush(stdout);
#endif
    return MPI_Finalize();
}
