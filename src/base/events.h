/* This process's recent events, for `ripstop status --events`: changes of state, links that come
 * and go, and their causes. Any thread may call, and none waits. A forked child starts with none.
 */
#ifndef RS_BASE_EVENTS_H
#define RS_BASE_EVENTS_H

#include "base/util.h"

enum { RS_EVENTS_KEPT = 256, RS_EVENT_TEXT_SIZE = 240 };

struct rs_recorded_event {
    uint64_t unix_time; /* in nanoseconds, so that it can be set beside other hosts' and logs' */
    char text[RS_EVENT_TEXT_SIZE]; /* terminated, but it may hold any byte that a peer sent */
};

/* Records one, cut short if need be, in place of the oldest. Not for the way of a message. */
void rs_event(const char *format, ...) RS_PRINTF(1, 2) RS_COLD;

/* How many were ever recorded. They are numbered from 0. */
uint64_t rs_events_count(void);

/* False if that one has been overwritten, or is still being written. */
bool rs_events_read(uint64_t number, struct rs_recorded_event *event);

#endif
