/* The types of endpoint: what discovery says of each, and what the common endpoint code leaves to
 * it. A new type is a file that defines one of these, and a row in the table. */
#ifndef RS_PROVIDER_KIND_H
#define RS_PROVIDER_KIND_H

#include <rdma/fabric.h>

#include "base/util.h"

struct rs_domain;
struct rs_endpoint;

struct rs_endpoint_kind {
    uint64_t caps; /* offered without being asked for */
    /* MPICH switches on all that is offered, so what has a cost is offered only on request. */
    uint64_t caps_on_request;
    uint64_t order;
    /* Discovery offers it for a node, a service, or a format that provider/format.h knows. */
    bool takes_socket_addresses;
    bool shares_receives; /* its receive context may be FI_SHARED_CONTEXT */
    struct fi_ep_attr attributes;
    size_t inject_size;

    /* Whether these bytes are a peer's card. NULL for a kind that only socket addresses name. */
    bool (*is_address)(const void *address, size_t size);

    /* The rest are called with the domain's lock. */

    /* Makes a zeroed endpoint, with its engine and its table of connection calls set. Returns 0 or
     * a negative FI_E* code. */
    int (*open)(struct rs_domain *domain, const struct fi_info *info,
                struct rs_endpoint **endpoint);
    /* The last step of fi_enable that may fail. */
    int (*enable)(struct rs_endpoint *endpoint);
    /* Fills in the endpoint's `peers[address]`, on first use. Returns 0 or a negative FI_E* code.
     */
    int (*find_peer)(struct rs_endpoint *endpoint, fi_addr_t address);
    /* Undoes `open` and `enable`. It may give up the lock while it waits for peers. */
    void (*close)(struct rs_endpoint *endpoint);
};

extern const struct rs_endpoint_kind rs_rdm_kind;

/* In the order in which discovery lists them. */
extern const struct rs_endpoint_kind *const rs_endpoint_kinds[];
extern const size_t rs_endpoint_kind_count;

/* The first kind for FI_EP_UNSPEC, and NULL for a type that we do not have. */
const struct rs_endpoint_kind *rs_kind_of_type(enum fi_ep_type type);

/* All the capabilities that a request gets, with those that it implies; 0 if it cannot be met. */
uint64_t rs_kind_grant(const struct rs_endpoint_kind *kind, uint64_t wanted);

#endif
