/* The progress thread: the one background thread of a process. It looks at each worker's poll
 * counter now and then, and serves the workers whose application has stopped polling. */
#ifndef RS_CORE_THREAD_H
#define RS_CORE_THREAD_H

#include <stdatomic.h>

#include "base/list.h"

/* How closely the progress thread is following a worker. */
enum rs_attention {
    RS_ATTENTION_SERVING, /* it waits on the worker's descriptor and deadline */
    RS_ATTENTION_LOOSE,   /* it looks now and then */
    RS_ATTENTION_STEADY,  /* transfers are under way, and the application has kept polling */
    RS_ATTENTION_CLOSE,   /* it looks within a millisecond */
};

/* The progress thread's part of a worker. */
struct rs_progress {
    atomic_uint polls;     /* by the application */
    atomic_uint attention; /* an rs_attention */
    atomic_bool
        urgent; /* since the progress thread last looked, there was work that must not wait */
    atomic_bool moving;  /* or transfers were under way */
    atomic_bool settled; /* the application's last call was a poll that left neither */
    atomic_bool
        sweep_due; /* someone has been away, or the progress thread has looked: polls may be rare */
    bool automatic;

    rs_time serving_until; /* under the worker's lock: the deadline that it waits for */

    /* The progress thread's own. */
    struct rs_list in_thread;
    unsigned polls_seen, calm_looks, missed_looks;
    rs_time next_look;
    enum rs_attention planned; /* what that time was chosen for */
    bool listening;            /* it waits on the worker's descriptor */
};

struct rs_worker;

/* Called without the worker's lock. Adding starts the thread if need be, and returns 0 or a
 * negative errno; removing the last worker ends it. */
int rs_progress_add(struct rs_worker *worker);
void rs_progress_remove(struct rs_worker *worker);
/* Raises the attention. Called with the worker's lock. */
void rs_progress_alert(struct rs_progress *progress, enum rs_attention attention);
/* Ends the thread whatever workers are left, and then calls `last_visit` on each. */
void rs_progress_stop(void (*last_visit)(struct rs_worker *worker));

#endif
