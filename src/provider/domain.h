/* A domain: one poll loop, whose lock covers all the objects that are opened on it. */
#ifndef RS_PROVIDER_DOMAIN_H
#define RS_PROVIDER_DOMAIN_H

#include <rdma/fi_domain.h>

#include "engine/region.h"
#include "progress/progress.h"
#include "provider/fabric.h"

struct rs_domain {
    struct fid_domain fid;
    struct rs_loop loop;
    struct rs_regions regions;
    struct rs_list triggering; /* counters for which operations wait */
    struct rs_fabric *fabric;
    struct rs_eq *eq;     /* may be NULL */
    bool reports_regions; /* FI_REG_MR: each registration is an event */
    bool virtual_addresses, chooses_keys;
    enum fi_av_type av_type;
    uint32_t address_format;
    atomic_size_t users;
};

int rs_domain_open(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **opened,
                   void *context);

static inline struct rs_domain *rs_domain_of(struct fid_domain *fid)
{
    return rs_container_of(fid, struct rs_domain, fid);
}

/* Leaves the loop after a call that polled. `idle`: nothing moved, and the caller got nothing. */
RS_INLINE void rs_leave_polled(struct rs_loop *loop, bool idle)
{
    if (idle)
        rs_loop_leave_idle(loop);
    else
        rs_loop_leave(loop);
}

#endif
