/* Every other rank sends to rank 0 and finalizes at once, while its sends may not have left yet. */
#include "common.h"

enum { MESSAGES = 200, LARGEST = 4000 };

static int size_for(int index)
{
    return index % 10 == 9 ? LARGEST : index % 64;
}

static void receive_all_from(int sender)
{
    unsigned char bytes[LARGEST];
    MPI_Status status;

    for (int i = 0; i < MESSAGES; i++) {
        MPI_Recv(bytes, LARGEST, MPI_BYTE, sender, MPI_ANY_TAG, WORLD, &status);
        require(status.MPI_TAG == i && size_of(&status) == size_for(i));
        require(is_filled(bytes, size_for(i), sender * MESSAGES + i));
    }
}

static void send_all(void)
{
    unsigned char bytes[LARGEST];

    for (int i = 0; i < MESSAGES; i++) {
        fill(bytes, size_for(i), rank * MESSAGES + i);
        MPI_Send(bytes, size_for(i), MPI_BYTE, 0, i, WORLD);
    }
}

int main(void)
{
    start(MPI_THREAD_SINGLE);
    if (rank == 0) {
        for (int sender = 1; sender < ranks; sender++)
            receive_all_from(sender);
        puts("farewell ok");
    } else {
        send_all();
    }
    MPI_Finalize();
    return 0;
}
