/* The life of an alias, its flags, and the calls that move no data. */
#include "front/ofi/extras/ep_alias.h"

#include <rdma/fi_cm.h>
#include <stdlib.h>

#include "front/ofi/cm.h"

static struct rs_ep_alias *alias_of(struct fid *fid)
{
    return rs_container_of(fid, struct rs_ep_alias, fid.fid);
}

static struct fid_ep *target_of(struct fid *fid)
{
    return &alias_of(fid)->endpoint->fid;
}

static uint64_t *named_flags(struct rs_ep_alias *alias, const uint64_t *flags)
{
    if (!flags || !(*flags & FI_TRANSMIT) == !(*flags & FI_RECV))
        return NULL;
    return *flags & FI_TRANSMIT ? &alias->transmit_flags : &alias->receive_flags;
}

static int get_flags(struct rs_ep_alias *alias, uint64_t *flags)
{
    const uint64_t *side = named_flags(alias, flags);

    if (!side)
        return -FI_EINVAL;
    *flags = *side;
    return 0;
}

static int set_flags(struct rs_ep_alias *alias, const uint64_t *flags)
{
    uint64_t *side = named_flags(alias, flags);
    uint64_t caps = alias->endpoint->caps;
    uint64_t allowed = side == &alias->transmit_flags
                           ? RS_TRANSMIT_DEFAULTS | (caps & (FI_TRIGGER | FI_FENCE))
                           : RS_RECEIVE_DEFAULTS | (caps & FI_TRIGGER);

    if (!side)
        return -FI_EINVAL;
    if (*flags & ~(allowed | FI_TRANSMIT | FI_RECV))
        return -FI_EBADFLAGS;
    *side = *flags & allowed;
    return 0;
}

/* `model` is whole, but for the flags that the request gives. */
static int open_like(struct rs_ep_alias model, const struct fi_alias *request)
{
    int result = request && request->fid ? set_flags(&model, &request->flags) : -FI_EINVAL;

    if (result < 0)
        return result;

    struct rs_ep_alias *alias = malloc(sizeof *alias);
    if (!alias)
        return -FI_ENOMEM;
    *alias = model;
    atomic_fetch_add(&alias->endpoint->users, 1);
    *request->fid = &alias->fid.fid;
    return 0;
}

static int control_alias(struct fid *fid, int command, void *argument)
{
    switch (command) {
    case FI_GETOPSFLAG:
        return get_flags(alias_of(fid), argument);
    case FI_SETOPSFLAG:
        return set_flags(alias_of(fid), argument);
    case FI_ALIAS:
        return open_like(*alias_of(fid), argument);
    default:
        return fi_control(&target_of(fid)->fid, command, argument);
    }
}

static int close_alias(struct fid *fid)
{
    atomic_fetch_sub(&alias_of(fid)->endpoint->users, 1);
    free(alias_of(fid));
    return 0;
}

static int bind_alias(struct fid *fid, struct fid *other, uint64_t flags)
{
    return fi_ep_bind(target_of(fid), other, flags);
}

static ssize_t cancel(fid_t fid, void *context)
{
    return fi_cancel(&target_of(fid)->fid, context);
}

static int get_option(fid_t fid, int level, int name, void *value, size_t *size)
{
    return fi_getopt(&target_of(fid)->fid, level, name, value, size);
}

static int set_option(fid_t fid, int level, int name, const void *value, size_t size)
{
    return fi_setopt(&target_of(fid)->fid, level, name, value, size);
}

static ssize_t receive_room_left(struct fid_ep *fid)
{
    return rs_aliased(fid)->ops->rx_size_left(rs_aliased(fid));
}

static ssize_t transmit_room_left(struct fid_ep *fid)
{
    return rs_aliased(fid)->ops->tx_size_left(rs_aliased(fid));
}

static int set_name(fid_t fid, void *name, size_t size)
{
    return fi_setname(&target_of(fid)->fid, name, size);
}

static int get_name(fid_t fid, void *name, size_t *size)
{
    return fi_getname(&target_of(fid)->fid, name, size);
}

RS_PASS_ON(int, ops, tx_ctx,
           (int index, struct fi_tx_attr *attr, struct fid_ep **opened, void *context),
           (index, attr, opened, context))
RS_PASS_ON(int, ops, rx_ctx,
           (int index, struct fi_rx_attr *attr, struct fid_ep **opened, void *context),
           (index, attr, opened, context))
RS_PASS_ON(int, cm, getpeer, (void *name, size_t *size), (name, size))
RS_PASS_ON(int, cm, connect, (const void *name, const void *data, size_t size), (name, data, size))
RS_PASS_ON(int, cm, accept, (const void *data, size_t size), (data, size))
RS_PASS_ON(int, cm, shutdown, (uint64_t flags), (flags))
RS_PASS_ON(int, cm, join,
           (const void *address, uint64_t flags, struct fid_mc **opened, void *context),
           (address, flags, opened, context))

static struct fi_ops object_ops = RS_OBJECT_OPS(close_alias, bind_alias, control_alias);

static struct fi_ops_ep endpoint_ops = {
    .size = sizeof endpoint_ops,
    .cancel = cancel,
    .getopt = get_option,
    .setopt = set_option,
    .tx_ctx = ops_tx_ctx,
    .rx_ctx = ops_rx_ctx,
    .rx_size_left = receive_room_left,
    .tx_size_left = transmit_room_left,
};

static struct fi_ops_cm connection_calls = {
    .size = sizeof connection_calls,
    .setname = set_name,
    .getname = get_name,
    .getpeer = cm_getpeer,
    .connect = cm_connect,
    .listen = rs_no_listen,
    .accept = cm_accept,
    .reject = rs_no_reject,
    .shutdown = cm_shutdown,
    .join = cm_join,
};

int rs_ep_alias_open(struct rs_endpoint *endpoint, const struct fi_alias *request)
{
    const struct fid *own = &endpoint->fid.fid;
    const struct fid_ep fid = {
        .fid = {own->fclass, own->context, &object_ops},
        .ops = &endpoint_ops,
        .cm = &connection_calls,
        .msg = &rs_ep_alias_msg_calls,
        .rma = &rs_ep_alias_rma_calls,
        .tagged = &rs_ep_alias_tagged_calls,
        .atomic = &rs_ep_alias_atomic_calls,
        .collective = &rs_ep_alias_collective_calls,
    };

    /* A datagram's fi_inject obeys a default flag, and has no form that takes flags. A shared
     * context is bound to endpoints, which need the context itself. */
    if (!endpoint->engine || own->fclass == FI_CLASS_SRX_CTX)
        return -FI_ENOSYS;
    return open_like((struct rs_ep_alias){fid, endpoint, endpoint->transmit.defaults,
                                          endpoint->receive.defaults},
                     request);
}
