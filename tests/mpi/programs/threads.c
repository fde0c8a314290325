/* MPI_THREAD_MULTIPLE: several threads of each rank pass messages round a ring at once, on one
 * communicator, and reduce on a communicator each. */
#include <pthread.h>

#include "common.h"

enum { THREADS = 4, ROUNDS = 40, WINDOW = 8, LARGEST = 200000 };

struct worker {
    pthread_t thread;
    int id;
    MPI_Comm own;
    unsigned char out[WINDOW][LARGEST];
    unsigned char in[WINDOW][LARGEST];
};

static int size_for(int round, int slot)
{
    static const int sizes[] = {0, 8, 100, 3000, 20000, 16, LARGEST};

    return sizes[(round + slot) % COUNT(sizes)];
}

static int seed_of(int sender, const struct worker *worker, int round, int slot)
{
    return ((sender * THREADS + worker->id) * ROUNDS + round) * WINDOW + slot;
}

static void exchange(struct worker *worker, int round)
{
    int from = (rank + ranks - 1) % ranks;
    MPI_Request requests[2 * WINDOW];
    MPI_Status statuses[2 * WINDOW];

    for (int i = 0; i < WINDOW; i++) {
        fill(worker->out[i], size_for(round, i), seed_of(rank, worker, round, i));
        MPI_Isend(worker->out[i], size_for(round, i), MPI_BYTE, (rank + 1) % ranks, worker->id,
                  WORLD, &requests[WINDOW + i]);
        MPI_Irecv(worker->in[i], LARGEST, MPI_BYTE, from, worker->id, WORLD, &requests[i]);
    }
    MPI_Waitall(2 * WINDOW, requests, statuses);
    for (int i = 0; i < WINDOW; i++) {
        require(size_of(&statuses[i]) == size_for(round, i));
        require(is_filled(worker->in[i], size_for(round, i), seed_of(from, worker, round, i)));
    }
}

static void *work(void *argument)
{
    struct worker *worker = argument;

    for (int round = 0; round < ROUNDS; round++) {
        int sum = worker->id + round;

        exchange(worker, round);
        MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, worker->own);
        require(sum == ranks * (worker->id + round));
    }
    return NULL;
}

int main(void)
{
    static struct worker workers[THREADS];

    start(MPI_THREAD_MULTIPLE);
    for (int i = 0; i < THREADS; i++) {
        workers[i].id = i;
        MPI_Comm_dup(WORLD, &workers[i].own);
    }
    for (int i = 0; i < THREADS; i++)
        require(pthread_create(&workers[i].thread, NULL, work, &workers[i]) == 0);
    for (int i = 0; i < THREADS; i++)
        require(pthread_join(workers[i].thread, NULL) == 0);
    for (int i = 0; i < THREADS; i++)
        MPI_Comm_free(&workers[i].own);
    return finish("threads");
}
