/* Matched probes: each rank claims all the messages of its neighbour, then receives them last to
 * first. A claimed message must be invisible to every other probe. */
#include "common.h"

static const int sizes[] = {0, 1, 40, 1000, 8192, 70000, 3 << 20};
enum { MESSAGES = COUNT(sizes) };

static int seed_of(int sender, int round, int index)
{
    return (sender * 16 + round) * MESSAGES + index;
}

static MPI_Message claim(int from, int index, bool wildcards, bool blocking)
{
    int source = wildcards ? MPI_ANY_SOURCE : from;
    int tag = wildcards ? MPI_ANY_TAG : index;
    MPI_Message message;
    MPI_Status status;

    if (blocking)
        MPI_Mprobe(source, tag, WORLD, &message, &status);
    for (int found = blocking; !found;)
        MPI_Improbe(source, tag, WORLD, &found, &message, &status);
    require(status.MPI_SOURCE == from && status.MPI_TAG == index);
    require(size_of(&status) == sizes[index]);
    return message;
}

static void receive(MPI_Message *message, int size, int seed, bool blocking)
{
    unsigned char *bytes = allocate((size_t)size);
    MPI_Request request;
    MPI_Status status;

    if (blocking) {
        MPI_Mrecv(bytes, size, MPI_BYTE, message, &status);
    } else {
        MPI_Imrecv(bytes, size, MPI_BYTE, message, &request);
        MPI_Wait(&request, &status);
    }
    require(size_of(&status) == size && is_filled(bytes, size, seed));
    free(bytes);
}

static void run_round(int round, bool wildcards, bool blocking)
{
    int from = (rank + ranks - 1) % ranks;
    unsigned char *sent[MESSAGES];
    MPI_Request sends[MESSAGES];
    MPI_Message claimed[MESSAGES];
    int found;

    for (int i = 0; i < MESSAGES; i++) {
        sent[i] = allocate((size_t)sizes[i]);
        fill(sent[i], sizes[i], seed_of(rank, round, i));
        MPI_Isend(sent[i], sizes[i], MPI_BYTE, (rank + 1) % ranks, i, WORLD, &sends[i]);
    }
    for (int i = 0; i < MESSAGES; i++)
        claimed[i] = claim(from, i, wildcards, blocking);
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &found, MPI_STATUS_IGNORE);
    require(!found);
    for (int i = MESSAGES - 1; i >= 0; i--)
        receive(&claimed[i], sizes[i], seed_of(from, round, i), blocking);
    for (int i = 0; i < MESSAGES; i++) {
        MPI_Wait(&sends[i], MPI_STATUS_IGNORE);
        free(sent[i]);
    }
    MPI_Barrier(WORLD);
}

int main(void)
{
    start(MPI_THREAD_SINGLE);
    for (int round = 0; round < 4; round++)
        run_round(round, round & 1, round & 2);
    return finish("mprobe");
}
