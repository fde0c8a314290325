/* An alias of an endpoint: a second handle with default flags of its own. Each call that takes no
 * flags becomes the endpoint's call that does, so the endpoint's own calls pay nothing for it. */
#ifndef RS_FRONT_OFI_EXTRAS_EP_ALIAS_H
#define RS_FRONT_OFI_EXTRAS_EP_ALIAS_H

#include "front/ofi/calls.h"
#include "front/ofi/endpoint.h"

/* It holds its endpoint open. */
struct rs_ep_alias {
    struct fid_ep fid;
    struct rs_endpoint *endpoint;
    uint64_t transmit_flags, receive_flags;
};

/* FI_ALIAS, with the domain's lock. */
int rs_ep_alias_open(struct rs_endpoint *endpoint, const struct fi_alias *request);

/* The rest is for the files that hold an alias's calls. */

extern struct fi_ops_msg rs_ep_alias_msg_calls;
extern struct fi_ops_tagged rs_ep_alias_tagged_calls;
extern struct fi_ops_rma rs_ep_alias_rma_calls;
extern struct fi_ops_atomic rs_ep_alias_atomic_calls;
extern struct fi_ops_collective rs_ep_alias_collective_calls;

static inline struct rs_ep_alias *rs_ep_alias_of(struct fid_ep *fid)
{
    return rs_container_of(fid, struct rs_ep_alias, fid);
}

static inline struct fid_ep *rs_aliased(struct fid_ep *fid)
{
    return &rs_ep_alias_of(fid)->endpoint->fid;
}

#define RS_UNWRAP(...) __VA_ARGS__

/* Defines TABLE_CALL, which passes a call on as it is. Both lists leave out the endpoint. */
#define RS_PASS_ON(type, table, call, parameters, arguments)                       \
    static type table##_##call(struct fid_ep *fid, RS_UNWRAP parameters)           \
    {                                                                              \
        return rs_aliased(fid)->table->call(rs_aliased(fid), RS_UNWRAP arguments); \
    }

#endif
