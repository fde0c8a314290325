/* Wait sets: one descriptor, and one blocking call, for queues and counters of any of a fabric's
 * domains. A set has a lock of its own, under which it takes those of its members. */
#ifndef RS_FRONT_OFI_EXTRAS_WAIT_SET_H
#define RS_FRONT_OFI_EXTRAS_WAIT_SET_H

#include <rdma/fi_eq.h>

#include "base/list.h"

enum rs_readiness {
    RS_QUIET,    /* the member's descriptor will report all changes from now on */
    RS_RESTLESS, /* there is no news, but more work to do before anyone sleeps */
    RS_NEWS,
};

/* Part of a queue or counter. All zeros is in no set. */
struct rs_wait_member {
    struct rs_list in_set;
    struct rs_wait_set *set;

    /* The owner sets these before it joins. `look` is called from any thread. */
    enum rs_readiness (*look)(struct rs_wait_member *member);
    int bell;
    int worker_fd; /* which members of one domain have in common; -1 if it has none */
};

int rs_wait_set_open(struct fid_fabric *fabric, struct fi_wait_attr *attr,
                     struct fid_wait **opened);
/* fi_trywait. */
int rs_wait_set_try(struct fid *fid);

/* The rest are called with no lock held. */

/* Puts a finished object in the set that the program named. Returns 0 or a negative FI_E* code. */
int rs_wait_set_join(struct fid_wait *named, struct rs_wait_member *member);
/* These two do nothing for a member of no set. The second ends one fi_wait: a current one, or else
 * the next. */
void rs_wait_set_leave(struct rs_wait_member *member);
void rs_wait_set_interrupt(const struct rs_wait_member *member);

/* FI_GETWAIT and FI_GETWAITOBJ, for any object that can be waited on. */
int rs_wait_object_control(enum fi_wait_obj kind, int fd, int command, void *argument);

/* The kind of wait object that an object needs for itself. */
static inline enum fi_wait_obj rs_own_wait_kind(enum fi_wait_obj asked)
{
    return asked == FI_WAIT_UNSPEC || asked == FI_WAIT_SET ? FI_WAIT_FD : asked;
}

#endif
