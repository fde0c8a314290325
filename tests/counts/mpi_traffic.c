/* Windows of small messages from rank 0 to rank 1, with no waiting inside MPI: the ranks take turns
 * by the named pipes "posted" and "sent". Each prints how many messages `measured` has handled. */
#include <fcntl.h>
#include <unistd.h>

#include "../mpi/programs/common.h"

enum { WINDOW = 64, WARM_UP = 50, ROUNDS = 300 };

static int posted, sent;

static void pass_turn(int pipe)
{
    require(write(pipe, "", 1) == 1);
}

static void await_turn(int pipe)
{
    char token;

    require(read(pipe, &token, 1) == 1);
}

static void send_window(long *values, MPI_Request *requests)
{
    await_turn(posted);
    for (int i = 0; i < WINDOW; i++)
        MPI_Isend(&values[i], 1, MPI_LONG, 1, 0, WORLD, &requests[i]);
    MPI_Waitall(WINDOW, requests, MPI_STATUSES_IGNORE);
    /* It takes in the credit that has come back. */
    MPI_Iprobe(1, 0, WORLD, &(int){0}, MPI_STATUS_IGNORE);
    pass_turn(sent);
}

static void receive_window(long *values, MPI_Request *requests)
{
    for (int i = 0; i < WINDOW; i++)
        MPI_Irecv(&values[i], 1, MPI_LONG, 0, 0, WORLD, &requests[i]);
    pass_turn(posted);
    await_turn(sent);
    MPI_Waitall(WINDOW, requests, MPI_STATUSES_IGNORE);
}

static void run(int first, int rounds)
{
    long values[WINDOW] = {0};
    MPI_Request requests[WINDOW];

    for (int round = first; round < first + rounds; round++) {
        values[WINDOW - 1] = rank == 0 ? round : -1;
        (rank == 0 ? send_window : receive_window)(values, requests);
        require(values[WINDOW - 1] == round);
    }
}

static __attribute__((noinline)) void measured(void)
{
    run(WARM_UP, ROUNDS);
    printf("messages %d\n", ROUNDS * WINDOW);
}

int main(void)
{
    start(MPI_THREAD_SINGLE);
    posted = open("posted", O_RDWR);
    sent = open("sent", O_RDWR);
    require(ranks == 2 && posted >= 0 && sent >= 0);
    run(0, WARM_UP);
    measured();
    return finish("mpi_traffic");
}
