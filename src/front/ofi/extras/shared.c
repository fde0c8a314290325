#include "front/ofi/extras/shared.h"

#include <stdlib.h>

#include "front/ofi/cm.h"

/* An endpoint that can only receive, whose engine has no peer. */
struct rs_shared_receive {
    struct rs_endpoint endpoint;
    struct rs_engine engine;
};

static struct rs_shared_receive *receive_context_of(struct fid *fid)
{
    return rs_container_of(fid, struct rs_shared_receive, endpoint.fid.fid);
}

int rs_shared_bind(struct rs_endpoint *endpoint, struct fid *context)
{
    struct rs_shared_receive *shared = receive_context_of(context);

    if (shared->endpoint.domain != endpoint->domain)
        return -FI_EDOMAIN;
    if (endpoint->shared_receive || !endpoint->kind->shares_receives)
        return -FI_EINVAL;
    endpoint->shared_receive = shared;
    atomic_fetch_add(&shared->endpoint.users, 1);
    return 0;
}

void rs_shared_start(struct rs_endpoint *endpoint)
{
    if (!endpoint->shared_receive)
        return;
    rs_engine_share(endpoint->engine, &endpoint->shared_receive->engine, endpoint->receive.forced);
    endpoint->usable &= ~FI_RECV;
}

void rs_shared_release(const struct rs_endpoint *endpoint)
{
    if (endpoint->shared_receive)
        atomic_fetch_sub(&endpoint->shared_receive->endpoint.users, 1);
}

static int close_receive_context(struct fid *fid)
{
    struct rs_shared_receive *shared = receive_context_of(fid);
    struct rs_domain *domain = shared->endpoint.domain;

    if (rs_worker_inherited(&domain->worker))
        return 0;
    if (atomic_load(&shared->endpoint.users) > 0)
        return -FI_EBUSY;
    rs_worker_enter_control(&domain->worker);
    rs_engine_destroy(&shared->engine);
    rs_worker_leave_control(&domain->worker);
    atomic_fetch_sub(&domain->users, 1);
    free(shared);
    return 0;
}

/* Other providers want a queue bound here as well. Entries go to the endpoints' queues anyway. */
static int bind_to_receive_context(RS_UNUSED struct fid *fid, struct fid *other, uint64_t flags)
{
    return rs_object_is(other, FI_CLASS_CQ) && flags & FI_RECV ? 0 : -FI_EINVAL;
}

static struct fi_ops receive_ops =
    RS_OBJECT_OPS(close_receive_context, bind_to_receive_context, rs_endpoint_control);

static struct fi_ops_cm no_connection_calls = {
    .size = sizeof no_connection_calls,
    .setname = rs_no_set_name,
    .getname = rs_no_get_name,
    .getpeer = rs_no_get_peer,
    .connect = rs_no_connect,
    .listen = rs_no_listen,
    .accept = rs_no_accept,
    .reject = rs_no_reject,
    .shutdown = rs_no_shutdown,
    .join = rs_no_join,
};

int rs_shared_receive_open(struct fid_domain *fid, struct fi_rx_attr *attr, struct fid_ep **opened,
                           void *context)
{
    struct rs_domain *domain = rs_domain_of(fid);
    const struct fi_info info = {.caps = FI_MSG | FI_TAGGED | FI_RECV, .rx_attr = attr};

    if (attr && attr->op_flags & ~RS_RECEIVE_DEFAULTS)
        return -FI_EBADFLAGS;

    struct rs_shared_receive *shared = calloc(1, sizeof *shared);
    if (!shared)
        return -FI_ENOMEM;
    rs_worker_enter_control(&domain->worker);
    rs_engine_open_shared(&shared->engine, &domain->worker);
    rs_worker_leave_control(&domain->worker);
    shared->endpoint.engine = &shared->engine;
    shared->endpoint.fid.cm = &no_connection_calls;
    rs_endpoint_init(&shared->endpoint, &rs_connected_kind, domain, &info, context);
    shared->endpoint.fid.fid = (struct fid){FI_CLASS_SRX_CTX, context, &receive_ops};
    shared->endpoint.usable = shared->endpoint.caps;
    *opened = &shared->endpoint.fid;
    return 0;
}
