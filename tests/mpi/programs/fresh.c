/* For valgrind's memcheck: large messages go into fresh memory, and their last bytes are never set,
 * like the padding of a struct. */
#include <string.h>

#include "common.h"

enum { SIZE = 1 << 20, PADDING = 8, ROUNDS = 12 };

static __attribute__((noinline)) bool inspect_received(const unsigned char *bytes)
{
    for (int i = 0; i < SIZE - PADDING; i += 512)
        if (bytes[i] != 1)
            return false;
    return true;
}

int main(void)
{
    start(MPI_THREAD_SINGLE);
    for (int round = 0; round < ROUNDS; round++) {
        unsigned char *bytes = malloc(SIZE);

        require(bytes != NULL);
        if (rank == 0) {
            MPI_Send(memset(bytes, 1, SIZE - PADDING), SIZE, MPI_BYTE, 1, 0, WORLD);
        } else {
            MPI_Recv(bytes, SIZE, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
            require(inspect_received(bytes));
        }
        MPI_Barrier(WORLD);
        free(bytes);
    }
    return finish("fresh");
}
