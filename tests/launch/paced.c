/* Ranks pass checked messages round a ring, at a pace that costs little, until a file named "stop"
 * appears. The last rank prints, so its lines cross the launcher's connection. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { SIZE = 200 * 1000, PAUSE_MICROSECONDS = 20 * 1000 };

static void await_gently(MPI_Request requests[3])
{
    for (int done = 0; !done; usleep(1000))
        MPI_Testall(3, requests, &done, MPI_STATUSES_IGNORE);
}

int main(int argc, char **argv)
{
    static unsigned char out[SIZE], in[SIZE];
    int rank, ranks;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (int round = 1, stop = 0; !stop; round++) {
        int before = (rank + ranks - 1) % ranks;
        MPI_Request requests[3];

        stop = access("stop", F_OK) == 0;
        memset(out, round + rank, SIZE);
        MPI_Irecv(in, SIZE, MPI_BYTE, before, 0, MPI_COMM_WORLD, &requests[0]);
        MPI_Isend(out, SIZE, MPI_BYTE, (rank + 1) % ranks, 0, MPI_COMM_WORLD, &requests[1]);
        MPI_Iallreduce(MPI_IN_PLACE, &stop, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD, &requests[2]);
        await_gently(requests);
        memset(out, round + before, SIZE);
        if (memcmp(in, out, SIZE) != 0)
            MPI_Abort(MPI_COMM_WORLD, 1);
        if (rank == ranks - 1)
            printf("round %d\n", round);
        usleep(PAUSE_MICROSECONDS);
    }
    MPI_Finalize();
    if (rank == ranks - 1)
        puts("paced ok");
    return 0;
}
