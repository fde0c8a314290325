/* The clock, randomness and blocking. */
#include <errno.h>
#include <openssl/rand.h>
#include <poll.h>
#include <sys/random.h>
#include <time.h>

#include "core/worker.h"

rs_time rs_now(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (rs_time)now.tv_sec * RS_SECOND + (rs_time)now.tv_nsec;
}

bool rs_random(void *bytes, size_t size)
{
    ssize_t got;

    do
        got = getrandom(bytes, size, 0);
    while (got < 0 && errno == EINTR);
    /* OpenSSL knows other sources, for a sandbox that forbids the call. */
    return got == (ssize_t)size || RAND_bytes(bytes, (int)size) == 1;
}

bool rs_block_on(struct pollfd *fds, size_t count, rs_time deadline)
{
    rs_time now = rs_now();
    rs_time span = deadline > now ? deadline - now : 0;
    struct timespec timeout = {(time_t)(span / RS_SECOND), (long)(span % RS_SECOND)};

    return ppoll(fds, count, deadline == RS_NEVER ? NULL : &timeout, NULL) > 0;
}

bool rs_block(int fd, int other_fd, rs_time deadline)
{
    struct pollfd fds[] = {{fd, POLLIN, 0}, {other_fd, POLLIN, 0}};

    return rs_block_on(fds, rs_countof(fds), deadline);
}
