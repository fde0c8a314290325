#include "front/ofi/extras/ep_alias.h"

#include <rdma/fi_cm.h>
#include <stdlib.h>

#include "front/ofi/calls.h"

struct alias {
    struct rs_endpoint endpoint;
    struct rs_list in_origin;
    struct fi_ops_cm cm;
    struct fi_ops_msg msg;
    struct fi_ops_tagged tagged;
};

/* Its flags may include FI_TRIGGER and FI_FENCE, which an endpoint's sends and receives look for
 * only in the calls that take flags. So the others become those. */

static ssize_t receive_vector(struct fid_ep *fid, const struct iovec *iov, void **descs,
                              size_t count, fi_addr_t source, void *context)
{
    return fi_recvmsg(fid, &(struct fi_msg){iov, descs, count, source, context, 0},
                      rs_endpoint_of(fid)->receive.flags);
}

static ssize_t receive_buffer(struct fid_ep *fid, void *buffer, size_t size, void *desc,
                              fi_addr_t source, void *context)
{
    return receive_vector(fid, &(struct iovec){buffer, size}, &desc, 1, source, context);
}

static ssize_t send_vector(struct fid_ep *fid, const struct iovec *iov, void **descs, size_t count,
                           fi_addr_t address, void *context)
{
    return fi_sendmsg(fid, &(struct fi_msg){iov, descs, count, address, context, 0},
                      rs_endpoint_of(fid)->transmit.flags);
}

static ssize_t send_buffer(struct fid_ep *fid, const void *buffer, size_t size, void *desc,
                           fi_addr_t address, void *context)
{
    return send_vector(fid, &(struct iovec){(void *)buffer, size}, &desc, 1, address, context);
}

static ssize_t send_with_data(struct fid_ep *fid, const void *buffer, size_t size, void *desc,
                              uint64_t data, fi_addr_t address, void *context)
{
    struct iovec iov = {(void *)buffer, size};

    return fi_sendmsg(fid, &(struct fi_msg){&iov, &desc, 1, address, context, data},
                      rs_endpoint_of(fid)->transmit.flags | FI_REMOTE_CQ_DATA);
}

/* FI_MULTI_RECV as a default is for untagged receives alone. */
static ssize_t receive_tagged_vector(struct fid_ep *fid, const struct iovec *iov, void **descs,
                                     size_t count, fi_addr_t source, uint64_t tag, uint64_t ignore,
                                     void *context)
{
    struct fi_msg_tagged message = {iov, descs, count, source, tag, ignore, context, 0};

    return fi_trecvmsg(fid, &message, rs_endpoint_of(fid)->receive.flags & ~FI_MULTI_RECV);
}

static ssize_t receive_tagged_buffer(struct fid_ep *fid, void *buffer, size_t size, void *desc,
                                     fi_addr_t source, uint64_t tag, uint64_t ignore, void *context)
{
    struct iovec iov = {buffer, size};

    return receive_tagged_vector(fid, &iov, &desc, 1, source, tag, ignore, context);
}

static ssize_t send_tagged_vector(struct fid_ep *fid, const struct iovec *iov, void **descs,
                                  size_t count, fi_addr_t address, uint64_t tag, void *context)
{
    struct fi_msg_tagged message = {iov, descs, count, address, tag, 0, context, 0};

    return fi_tsendmsg(fid, &message, rs_endpoint_of(fid)->transmit.flags);
}

static ssize_t send_tagged_buffer(struct fid_ep *fid, const void *buffer, size_t size, void *desc,
                                  fi_addr_t address, uint64_t tag, void *context)
{
    struct iovec iov = {(void *)buffer, size};

    return send_tagged_vector(fid, &iov, &desc, 1, address, tag, context);
}

static ssize_t send_tagged_with_data(struct fid_ep *fid, const void *buffer, size_t size,
                                     void *desc, uint64_t data, fi_addr_t address, uint64_t tag,
                                     void *context)
{
    struct iovec iov = {(void *)buffer, size};
    struct fi_msg_tagged message = {&iov, &desc, 1, address, tag, 0, context, data};

    return fi_tsendmsg(fid, &message, rs_endpoint_of(fid)->transmit.flags | FI_REMOTE_CQ_DATA);
}

static int set_name(fid_t fid, void *name, size_t size)
{
    return fi_setname(&rs_origin_of(fid)->fid.fid, name, size);
}

static int get_name(fid_t fid, void *name, size_t *size)
{
    return fi_getname(&rs_origin_of(fid)->fid.fid, name, size);
}

static void replace_calls(struct alias *alias)
{
    struct fid_ep *fid = &alias->endpoint.fid;

    alias->cm.setname = set_name;
    alias->cm.getname = get_name;
    fid->cm = &alias->cm;

    alias->msg.recv = receive_buffer;
    alias->msg.recvv = receive_vector;
    alias->msg.send = send_buffer;
    alias->msg.sendv = send_vector;
    alias->msg.senddata = send_with_data;
    fid->msg = &alias->msg;

    alias->tagged.recv = receive_tagged_buffer;
    alias->tagged.recvv = receive_tagged_vector;
    alias->tagged.send = send_tagged_buffer;
    alias->tagged.sendv = send_tagged_vector;
    alias->tagged.senddata = send_tagged_with_data;
    fid->tagged = &alias->tagged;
}

struct rs_endpoint *rs_ep_alias_new(const struct rs_endpoint *model)
{
    struct alias *alias = malloc(sizeof *alias);

    if (!alias)
        return NULL;
    *alias = (struct alias){*model, .cm = *model->fid.cm, rs_msg_calls, rs_tagged_calls};
    replace_calls(alias);
    alias->endpoint.peers = &alias->endpoint.found;
    alias->endpoint.peer_count = 0;
    alias->endpoint.ignored_address_bits = UINT64_MAX;
    rs_list_append(&model->origin->aliases, &alias->in_origin);
    atomic_fetch_add(&model->origin->users, 1);
    return &alias->endpoint;
}

void rs_ep_alias_free(struct rs_endpoint *alias)
{
    rs_list_unlink(&rs_container_of(alias, struct alias, endpoint)->in_origin);
    atomic_fetch_sub(&alias->origin->users, 1);
    free(alias);
}

void rs_ep_alias_enable_all(const struct rs_endpoint *origin)
{
    rs_list_each(member, &origin->aliases) {
        struct rs_endpoint *alias = &rs_container_of(member, struct alias, in_origin)->endpoint;

        alias->usable = origin->usable;
        rs_side_set(&alias->transmit, alias->transmit.defaults, origin->transmit.forced);
        rs_side_set(&alias->receive, alias->receive.defaults, origin->receive.forced);
    }
}
