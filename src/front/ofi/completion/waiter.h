/* Blocking on a completion queue or a counter, inside our calls or on a descriptor. The worker's
 * lock covers it, except where noted. */
#ifndef RS_FRONT_OFI_COMPLETION_WAITER_H
#define RS_FRONT_OFI_COMPLETION_WAITER_H

#include "core/core.h"
#include "front/ofi/extras/wait_set.h"

struct rs_waiter {
    struct rs_notifier notifier; /* for the queue or counter, if `kind` is FI_WAIT_FD */
    struct rs_worker *worker;
    enum fi_wait_obj kind;                       /* FI_WAIT_NONE, FI_WAIT_YIELD or FI_WAIT_FD */
    bool (*take_news)(struct rs_waiter *waiter); /* whether the program has something to read */

    struct rs_bell bell; /* for threads that sleep inside our calls */

    /* A program that blocks by itself gets a set of its own bell and the worker's descriptor. */
    int outer_set, outer_bell;
    bool armed;
    struct rs_wait_member member; /* a wait set watches those same two */
};

/* These two need no lock. Opening returns 0 or a negative FI_E* code. `set` is for FI_WAIT_SET, and
 * may call `take_news` at once. */
int rs_waiter_open(struct rs_waiter *waiter, struct rs_worker *worker, enum fi_wait_obj kind,
                   struct fid_wait *set, bool (*take_news)(struct rs_waiter *waiter));
void rs_waiter_close(struct rs_waiter *waiter);

/* Serves the worker until `ready` holds, giving up the lock meanwhile. Returns 0, -FI_ETIMEDOUT, or
 * -FI_ECANCELED if it was interrupted. */
int rs_waiter_wait(struct rs_waiter *waiter, bool (*ready)(const void *subject),
                   const void *subject, int timeout);

/* Ends all current waits, or the next if there is none. For any thread, without the lock. */
void rs_waiter_interrupt(struct rs_waiter *waiter);

/* fi_trywait and fi_control. They take the lock themselves. */
int rs_waiter_try(struct rs_waiter *waiter);
int rs_waiter_control(struct rs_waiter *waiter, int command, void *argument);

#endif
