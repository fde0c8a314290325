/* The last rank exits with 7 while the others wait for it. It lingers after its connections have
 * closed, so that they learn of its end before the launcher does. */
#include <sys/socket.h>
#include <unistd.h>

#include "common.h"

enum { STATUS = 7, DESCRIPTORS = 1024, LINGER_US = 200000 };

static void hang_up_on_ranks(void)
{
    for (int fd = 0; fd < DESCRIPTORS; fd++) {
        int domain = 0;
        socklen_t size = sizeof domain;

        /* PMIx's connection to the launcher is TCP, and stays. */
        if (getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &domain, &size) == 0 && domain == AF_UNIX)
            shutdown(fd, SHUT_RDWR);
    }
}

int main(void)
{
    start(MPI_THREAD_SINGLE);
    MPI_Barrier(WORLD);
    if (rank == ranks - 1) {
        for (int other = 0; other < rank; other++)
            MPI_Recv(NULL, 0, MPI_INT, other, 0, WORLD, MPI_STATUS_IGNORE);
        hang_up_on_ranks();
        usleep(LINGER_US);
        _exit(STATUS);
    }
    MPI_Send(NULL, 0, MPI_INT, ranks - 1, 0, WORLD);
    MPI_Recv(NULL, 0, MPI_INT, ranks - 1, 0, WORLD, MPI_STATUS_IGNORE);
    return 0;
}
