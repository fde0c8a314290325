/* The clock, and deadlines on it. */
#ifndef RS_BASE_OS_CLOCK_H
#define RS_BASE_OS_CLOCK_H

#include <time.h>

#include "base/util.h"

rs_time rs_now(void);
/* Nanoseconds since 1970. It can jump, so it is for people and never for a deadline. */
uint64_t rs_unix_time(void);

/* When a timeout in milliseconds ends. A negative one never does. */
rs_time rs_deadline_after(int timeout);
/* 0 once it has passed. */
rs_time rs_time_left(rs_time deadline);
/* A timeout for poll, rounded up so that the deadline has passed when it expires. */
int rs_poll_timeout(rs_time deadline);

static inline struct timespec rs_timespec(rs_time time)
{
    return (struct timespec){(time_t)(time / RS_SECOND), (long)(time % RS_SECOND)};
}

static inline double rs_seconds(rs_time duration)
{
    return (double)duration / (double)RS_SECOND;
}

#endif
