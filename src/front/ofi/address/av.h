/* Address vectors. Both types give dense numbers in order of insertion, which MPICH relies on. */
#ifndef RS_FRONT_OFI_ADDRESS_AV_H
#define RS_FRONT_OFI_ADDRESS_AV_H

#include "core/core.h"
#include "front/ofi/domain.h"

/* An enabled endpoint, as its address vector knows it. */
struct rs_av_watcher {
    struct rs_list in_av;
    /* Called with the lock, once the address is gone from the name table. */
    void (*removed)(struct rs_av_watcher *watcher, fi_addr_t address, const union rs_name *name);
};

struct rs_av {
    struct fid_av fid;
    struct rs_domain *domain;
    struct rs_name_table
        name_table; /* of places if the domain's format holds them, and else of cards */
    struct rs_list watchers;
    struct rs_eq *eq;
    unsigned context_bits; /* at the top of an address, which pick a receive context */
    bool reports_events;   /* FI_EVENT: the results of insertions go to the event queue */
    atomic_size_t users;
};

int rs_av_open(struct fid_domain *domain, struct fi_av_attr *attr, struct fid_av **opened,
               void *context);

static inline struct rs_av *rs_av_of(struct fid *fid)
{
    return rs_container_of(fid, struct rs_av, fid.fid);
}

#endif
