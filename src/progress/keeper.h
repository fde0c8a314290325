/* The keeper: the one background thread of a process. It looks at each loop's poll counter now and
 * then, and serves the loops whose application has stopped polling. */
#ifndef RS_PROGRESS_KEEPER_H
#define RS_PROGRESS_KEEPER_H

#include <stdatomic.h>

#include "base/list.h"

/* How closely the keeper is following a loop. */
enum rs_attention {
    RS_ATTENTION_SERVING, /* it waits on the loop's descriptor and deadline */
    RS_ATTENTION_LOOSE,   /* it looks now and then */
    RS_ATTENTION_STEADY,  /* transfers are under way, and the application has kept polling */
    RS_ATTENTION_CLOSE,   /* it looks within a millisecond */
};

/* The keeper's part of a loop. */
struct rs_kept {
    atomic_uint polls;     /* by the application */
    atomic_uint attention; /* an rs_attention */
    atomic_bool urgent;    /* since the keeper last looked, there was work that must not wait */
    atomic_bool moving;    /* or transfers were under way */
    atomic_bool settled;   /* the application's last call was a poll that left neither */
    atomic_bool sweep_due; /* someone has been away, or the keeper has looked: polls may be rare */
    bool automatic;

    rs_time serving_until; /* under the loop's lock: the deadline that it waits for */

    /* The keeper's own. */
    struct rs_list in_keeper;
    unsigned polls_seen, calm_looks, missed_looks;
    rs_time next_look;
    enum rs_attention planned; /* what that time was chosen for */
    bool listening;            /* it waits on the loop's descriptor */
};

struct rs_loop;

/* Called without the loop's lock. Adding starts the thread if need be, and returns 0 or a negative
 * errno; removing the last loop ends it. */
int rs_keeper_add(struct rs_loop *loop);
void rs_keeper_remove(struct rs_loop *loop);
/* Raises the attention. Called with the loop's lock. */
void rs_keeper_alert(struct rs_kept *kept, enum rs_attention attention);
/* Ends the thread whatever loops are left, and then calls `last_visit` on each. */
void rs_keeper_stop(void (*last_visit)(struct rs_loop *loop));

#endif
