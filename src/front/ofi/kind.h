/* The types of endpoint: what discovery says of each, and what the common endpoint code leaves to
 * it. A new type is a file that defines one of these, and a row in the table. */
#ifndef RS_FRONT_OFI_KIND_H
#define RS_FRONT_OFI_KIND_H

#include <rdma/fabric.h>

#include "base/util.h"

/* What a plain kind cannot promise. */
#define RS_UNPLAIN_FLAGS (FI_DELIVERY_COMPLETE | FI_MATCH_COMPLETE | FI_MULTI_RECV)

struct rs_domain;
struct rs_endpoint;

struct rs_endpoint_kind {
    uint64_t caps; /* offered without being asked for */
    /* MPICH switches on all that is offered, so what has a cost is offered only on request. */
    uint64_t caps_on_request;
    uint64_t order;
    /* Discovery offers it for a node, a service, or a format that front/ofi/format.h knows. */
    bool takes_socket_addresses;
    bool shares_receives; /* its receive context may be FI_SHARED_CONTEXT */
    bool is_plain;        /* it has no engine, and adds nothing to a message, not even CQ data */
    size_t contexts_most; /* 0 unless it is scalable, and then offered only to hints that ask */
    struct fi_ep_attr attributes;
    size_t inject_size;

    /* Whether these bytes are a peer's card. NULL for a kind that only socket addresses name. */
    bool (*is_address)(const void *address, size_t size);

    /* The rest are called with the domain's lock. */

    /* Makes a zeroed endpoint, with its table of connection calls set, and its engine or, if it is
     * plain, its table of message calls. Returns 0 or a negative FI_E* code. NULL for the
     * scalable kind, which fi_endpoint does not open. */
    int (*open)(struct rs_domain *domain, const struct fi_info *info,
                struct rs_endpoint **endpoint);
    /* The last step of fi_enable that may fail. */
    int (*enable)(struct rs_endpoint *endpoint);
    /* Fills in the endpoint's `peers[address & ~ignored_address_bits]`, on first use. Returns 0 or
     * a negative FI_E* code.
     */
    int (*find_peer)(struct rs_endpoint *endpoint, fi_addr_t address);
    /* fi_cancel, for a plain kind. */
    int (*cancel)(struct rs_endpoint *endpoint, const void *context);
    /* Undoes `open` and `enable`. It may give up the lock while it waits for peers. */
    void (*close)(struct rs_endpoint *endpoint);
};

extern const struct rs_endpoint_kind rs_dgram_kind;
extern const struct rs_endpoint_kind rs_rdm_kind;
extern const struct rs_endpoint_kind rs_scalable_kind;
extern const struct rs_endpoint_kind rs_connected_kind;

/* In the order in which discovery lists them. */
extern const struct rs_endpoint_kind *const rs_endpoint_kinds[];
extern const size_t rs_endpoint_kind_count;

/* The first kind for FI_EP_UNSPEC, and NULL for a type that we do not have. */
const struct rs_endpoint_kind *rs_kind_of_type(enum fi_ep_type type);

/* All the capabilities that a request gets, with those that it implies; 0 if it cannot be met. */
uint64_t rs_kind_grant(const struct rs_endpoint_kind *kind, uint64_t wanted);

/* The flags that a program may make the default on each side. */
uint64_t rs_kind_transmit_defaults(const struct rs_endpoint_kind *kind);
uint64_t rs_kind_receive_defaults(const struct rs_endpoint_kind *kind);

#endif
