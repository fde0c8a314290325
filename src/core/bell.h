/* Blocking until something has happened: spin for a moment, then sleep on the worker's descriptor
 * and a bell. The worker's lock covers the bell, except where noted. */
#ifndef RS_CORE_BELL_H
#define RS_CORE_BELL_H

#include "core/worker.h"

/* All threads that wait for one thing share an event descriptor. */
struct rs_bell {
    int fd; /* -1 if its waiters never sleep */
    bool ringing;
    unsigned sleepers;
    unsigned unwoken; /* sleepers that have not yet seen the last ring */
    unsigned rings;
    atomic_uint interruptions;
    unsigned interruptions_seen;
};

/* These two need no lock. Opening returns 0 or a negative errno. */
int rs_bell_open(struct rs_bell *bell, bool sleeps);
void rs_bell_close(struct rs_bell *bell);

/* What they wait for has changed, on any thread. */
void rs_bell_ring(struct rs_bell *bell);
/* Ends all current waits, or the next if there is none. For any thread, without the lock. */
void rs_bell_interrupt(struct rs_bell *bell);

/* Serves the worker until `ready` holds, giving up the lock meanwhile. Returns 0, -FI_ETIMEDOUT, or
 * -FI_ECANCELED if it was interrupted. */
int rs_worker_wait(struct rs_worker *worker, struct rs_bell *bell,
                   bool (*ready)(const void *subject), const void *subject, rs_time deadline);

/* One wait of a caller that is blocked, and polls for itself. All zeros is one that has just begun.
 */
struct rs_patience {
    unsigned polls, moves; /* its own, and the worker's count when they began */
    rs_time since;         /* when things stopped moving, or 0 if that has not been timed */
    rs_time waited;
};

/* How long such a caller spins or yields before it naps. Waking takes some tens of microseconds. */
#define RS_PATIENCE_BEFORE_NAPS (3 * RS_MILLISECOND)

/* In place of rs_worker_leave_yielding. Once nothing has moved for long, it first naps until
 * something does. A nap is short against the wait so far, since the caller may also wait for things
 * that the worker knows nothing of. A worker has one bell for naps. */
void rs_worker_leave_blocked(struct rs_worker *worker, struct rs_bell *bell,
                             struct rs_patience *patience);

#endif
