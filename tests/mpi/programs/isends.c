/* isends COUNT BYTES: nonblocking sends return whatever their receiver does.
 *
 * Rank 0 posts them all while rank 1 stays outside MPI. A barrier then has to pass them before
 * rank 1 receives any. It prints by how many MiB rank 1 grew. The ranks share the working folder.
 */
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common.h"

enum { PATTERNS = 61 };

static const char posted[] = "posted";

static long peak_mib(void)
{
    struct rusage usage;

    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss >> 10;
}

static void send_all(const unsigned char *patterns, int count, int size)
{
    MPI_Request *requests = allocate((size_t)count * sizeof(MPI_Request));
    FILE *sign;

    for (int i = 0; i < count; i++)
        MPI_Isend(patterns + i % PATTERNS, size, MPI_BYTE, 1, 0, WORLD, &requests[i]);
    require((sign = fopen(posted, "w")) && fclose(sign) == 0);
    MPI_Barrier(WORLD);
    MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
    free(requests);
}

static void receive_all(const unsigned char *patterns, int count, int size)
{
    unsigned char *in = allocate((size_t)size);
    long before = peak_mib();

    while (unlink(posted) != 0)
        usleep(10000);
    MPI_Barrier(WORLD);
    for (int i = 0; i < count; i++) {
        MPI_Recv(in, size, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
        require(memcmp(in, patterns + i % PATTERNS, (size_t)size) == 0);
    }
    printf("grew by %ld MiB\n", peak_mib() - before);
    free(in);
}

int main(int argc, char **argv)
{
    start(MPI_THREAD_SINGLE);
    require(argc == 3 && ranks == 2);

    int count = (int)strtol(argv[1], NULL, 10);
    int size = (int)strtol(argv[2], NULL, 10);
    unsigned char *patterns = allocate((size_t)size + PATTERNS);

    fill(patterns, size + PATTERNS, 1);
    MPI_Barrier(WORLD);
    if (rank == 0)
        send_all(patterns, count, size);
    else
        receive_all(patterns, count, size);
    free(patterns);
    return finish("isends");
}
