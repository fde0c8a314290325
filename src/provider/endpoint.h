/* What all types of endpoint have in common: bindings, default flags, options and state. */
#ifndef RS_PROVIDER_ENDPOINT_H
#define RS_PROVIDER_ENDPOINT_H

#include <rdma/fi_endpoint.h>

#include "engine/engine.h"
#include "provider/domain.h"
#include "provider/kind.h"

/* The flags that a program may make the default for calls that take none. */
#define RS_TRANSMIT_DEFAULTS                                                 \
    (FI_COMPLETION | FI_INJECT | FI_INJECT_COMPLETE | FI_TRANSMIT_COMPLETE | \
     FI_DELIVERY_COMPLETE | FI_MATCH_COMPLETE)
#define RS_RECEIVE_DEFAULTS (FI_COMPLETION | FI_MULTI_RECV)

/* The transmit or the receive side. */
struct rs_side {
    uint64_t flags;    /* for calls that take none: the next two together */
    uint64_t forced;   /* FI_COMPLETION, unless completion is selective */
    uint64_t defaults; /* as the program set them */
    struct rs_cq *cq;
    size_t size;
};

struct rs_endpoint {
    struct fid_ep fid;

    /* What every operation reads. */
    struct rs_loop *loop;
    struct rs_engine *engine;
    uint64_t usable;        /* what its engine may do; 0 exactly until it is enabled */
    struct rs_peer **peers; /* by address; NULL until first used. The kind owns it. */
    size_t peer_count;
    fi_addr_t ignored_address_bits; /* all of them if it is connected */
    fi_addr_t source_mask; /* all ones, which makes any address "any", without FI_DIRECTED_RECV */
    struct rs_side transmit, receive;

    const struct rs_endpoint_kind *kind;
    struct rs_domain *domain;
    uint64_t caps;
    struct rs_av *av;
    struct rs_eq *eq;
    struct rs_cntr *cntrs[RS_COUNTS];
    atomic_size_t users; /* objects that must be closed before it */
};

int rs_endpoint_open(struct fid_domain *domain, struct fi_info *info, struct fid_ep **opened,
                     void *context);

static inline struct rs_endpoint *rs_endpoint_of(struct fid_ep *fid)
{
    return rs_container_of(fid, struct rs_endpoint, fid);
}

#endif
