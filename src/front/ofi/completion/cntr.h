/* Counters. */
#ifndef RS_FRONT_OFI_COMPLETION_CNTR_H
#define RS_FRONT_OFI_COMPLETION_CNTR_H

#include "front/ofi/completion/waiter.h"
#include "front/ofi/domain.h"

struct rs_cntr {
    struct fid_cntr fid;
    struct rs_domain *domain;
    struct rs_counter counter;
    unsigned reads;
    /* What the program knows. The progress thread may count between its last look and its going to
     * sleep, and that is news to it. */
    uint64_t successes_seen, errors_seen;
    atomic_size_t users;
    struct rs_waiter waiter;
    struct rs_list triggered;     /* operations that wait for it */
    struct rs_list in_triggering; /* while there are any */
    struct rs_notifier tripwire;  /* the counter's notifier meanwhile */
};

int rs_cntr_open(struct fid_domain *domain, struct fi_cntr_attr *attr, struct fid_cntr **opened,
                 void *context);

/* Whom the counter tells of a change, apart from triggered operations. It may be NULL. */
static inline struct rs_notifier *rs_cntr_sleepers(struct rs_cntr *cntr)
{
    return cntr->waiter.kind == FI_WAIT_FD ? &cntr->waiter.notifier : NULL;
}

static inline struct rs_cntr *rs_cntr_of(struct fid *fid)
{
    return rs_container_of(fid, struct rs_cntr, fid.fid);
}

#endif
