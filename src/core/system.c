/* Randomness and blocking. */
#include <errno.h>
#include <openssl/rand.h>
#include <poll.h>
#include <sys/random.h>

#include "core/worker.h"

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
    struct timespec timeout = rs_timespec(rs_time_left(deadline));

    return ppoll(fds, count, deadline == RS_NEVER ? NULL : &timeout, NULL) > 0;
}

bool rs_block(int fd, int other_fd, rs_time deadline)
{
    struct pollfd fds[] = {{fd, POLLIN, 0}, {other_fd, POLLIN, 0}};

    return rs_block_on(fds, rs_countof(fds), deadline);
}
