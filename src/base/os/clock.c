#include "base/os/clock.h"

#include <limits.h>

RS_INLINE uint64_t read_clock(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * RS_SECOND + (uint64_t)now.tv_nsec;
}

rs_time rs_now(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

uint64_t rs_unix_time(void)
{
    return read_clock(CLOCK_REALTIME);
}

rs_time rs_deadline_after(int timeout)
{
    return timeout < 0 ? RS_NEVER : rs_now() + (rs_time)timeout * RS_MILLISECOND;
}

rs_time rs_time_left(rs_time deadline)
{
    rs_time now = rs_now();

    return deadline > now ? deadline - now : 0;
}

int rs_poll_timeout(rs_time deadline)
{
    if (deadline == RS_NEVER)
        return -1;
    return (int)rs_min((rs_time_left(deadline) + RS_MILLISECOND - 1) / RS_MILLISECOND, INT_MAX);
}
