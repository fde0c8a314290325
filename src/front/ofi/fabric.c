#include "front/ofi/fabric.h"

#include <stdlib.h>
#include <string.h>

#include "base/os/fd.h"
#include "front/ofi/completion/cntr.h"
#include "front/ofi/completion/cq.h"
#include "front/ofi/completion/eq.h"
#include "front/ofi/extras/wait_set.h"
#include "front/ofi/msg/passive.h"
#include "front/ofi/provider.h"

static int close_fabric(struct fid *fid)
{
    struct rs_fabric *fabric = rs_container_of(fid, struct rs_fabric, fid.fid);

    if (fabric->fork_generation != rs_fork_generation())
        return 0;
    if (atomic_load(&fabric->users) > 0)
        return -FI_EBUSY;
    free(fabric);
    return 0;
}

static int try_wait_on(struct fid *fid)
{
    if (rs_object_is(fid, FI_CLASS_CQ))
        return rs_waiter_try(&rs_cq_of(fid)->waiter);
    if (rs_object_is(fid, FI_CLASS_CNTR))
        return rs_waiter_try(&rs_cntr_of(fid)->waiter);
    if (rs_object_is(fid, FI_CLASS_EQ))
        return rs_eq_try_wait(rs_eq_of(fid));
    if (rs_object_is(fid, FI_CLASS_WAIT))
        return rs_wait_set_try(fid);
    return -FI_EINVAL;
}

static int try_wait(RS_UNUSED struct fid_fabric *fabric, struct fid **fids, int count)
{
    int result = count < 0 || (count > 0 && !fids) ? -FI_EINVAL : 0;

    for (int i = 0; i < count && result == 0; i++)
        result = try_wait_on(fids[i]);
    return result;
}

static int open_domain_with_flags(struct fid_fabric *fabric, struct fi_info *info,
                                  struct fid_domain **opened, uint64_t flags, void *context)
{
    return flags ? -FI_EBADFLAGS : rs_domain_open(fabric, info, opened, context);
}

static struct fi_ops object_ops = RS_OBJECT_OPS(close_fabric, rs_no_bind, rs_no_control);

static struct fi_ops_fabric fabric_ops = {
    .size = sizeof fabric_ops,
    .domain = rs_domain_open,
    .passive_ep = rs_passive_open,
    .eq_open = rs_eq_open,
    .wait_open = rs_wait_set_open,
    .trywait = try_wait,
    .domain2 = open_domain_with_flags,
};

int rs_fabric_open(struct fi_fabric_attr *attr, struct fid_fabric **opened, void *context)
{
    struct rs_fabric *fabric;

    if (!attr->name || strcmp(attr->name, RS_PROVIDER_NAME) != 0)
        return -FI_ENODATA;
    fabric = calloc(1, sizeof *fabric);
    if (!fabric)
        return -FI_ENOMEM;
    fabric->fid = (struct fid_fabric){
        .fid = {FI_CLASS_FABRIC, context, &object_ops},
        .ops = &fabric_ops,
        .api_version = attr->api_version,
    };
    fabric->fork_generation = rs_fork_generation();
    *opened = &fabric->fid;
    return 0;
}
