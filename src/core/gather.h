/* Whether to gather bursts of sends into one system call.
 *
 * Gathering pays when a program polls soon after a burst. One that computes behind its sends would
 * have the tail of each burst delayed, so it gets no gathering until it changes its ways. */
#ifndef RS_CORE_GATHER_H
#define RS_CORE_GATHER_H

#include "base/util.h"

enum { RS_GATHER_LONG_RUN = 256, RS_GATHER_UNTIMED_MOST = 3 };

/* All zeros is the state to start in. */
struct rs_gather {
    rs_time last_send;  /* 0 if there was none since the last poll */
    rs_time held_since; /* 0 if nothing is held */
    unsigned untimed;   /* sends since `last_send` */
    unsigned probation; /* prompt polls still needed before gathering starts again */
    unsigned run;       /* prompt sends since the last poll, while on probation */
    unsigned lateness;  /* rises with each delayed burst, and falls with each prompt one */
};

/* The application has added to what is held. Returns whether that may go without rs_gather_sent,
 * whose look at the clock costs a third as much as such a send. */
static inline bool rs_gather_untimed(struct rs_gather *gather)
{
    if (!gather->held_since || gather->untimed == RS_GATHER_UNTIMED_MOST)
        return false;
    gather->untimed++;
    return true;
}

/* The application has sent. Returns true if what is held has waited long enough. */
bool rs_gather_sent(struct rs_gather *gather, rs_time now, bool holding);
/* Output has been written, which took time of its own. */
void rs_gather_wrote(struct rs_gather *gather, rs_time now, bool holding);
/* A poll, by the application or the progress thread, follows a send and releases all that is held.
 */
void rs_gather_polled(struct rs_gather *gather, rs_time now);

static inline bool rs_gather_allowed(const struct rs_gather *gather)
{
    return gather->probation == 0;
}

#endif
