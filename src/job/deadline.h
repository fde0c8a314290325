/* The clock, and deadlines on it. */
#ifndef RS_JOB_DEADLINE_H
#define RS_JOB_DEADLINE_H

#include <limits.h>
#include <time.h>

#include "base/util.h"

static inline rs_time rs_job_now(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (rs_time)now.tv_sec * RS_SECOND + (rs_time)now.tv_nsec;
}

static inline rs_time rs_time_left(rs_time deadline)
{
    rs_time now = rs_job_now();

    return deadline > now ? deadline - now : 0;
}

/* A timeout for poll, rounded up so that the deadline has passed when it expires. */
static inline int rs_poll_timeout(rs_time deadline)
{
    if (deadline == RS_NEVER)
        return -1;
    return (int)rs_min((rs_time_left(deadline) + RS_MILLISECOND - 1) / RS_MILLISECOND, INT_MAX);
}

static inline double rs_seconds(rs_time duration)
{
    return (double)duration / (double)RS_SECOND;
}

#endif
