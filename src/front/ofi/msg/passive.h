/* Passive endpoints. One belongs to no domain, so it has a worker of its own, whose lock may be
 * taken while a domain's is held. */
#ifndef RS_FRONT_OFI_MSG_PASSIVE_H
#define RS_FRONT_OFI_MSG_PASSIVE_H

#include <rdma/fi_endpoint.h>

#include "core/core.h"
#include "front/ofi/completion/eq.h"

enum rs_passive_stage {
    RS_PASSIVE_UNBOUND,
    RS_PASSIVE_BOUND,
    RS_PASSIVE_LISTENING,
    RS_PASSIVE_SURRENDERED
};

struct rs_passive {
    struct fid_pep fid;
    struct rs_fabric *fabric;
    struct fi_info *info;
    struct rs_eq *eq;
    struct rs_eq_source source;
    struct rs_worker worker;

    enum rs_passive_stage stage;
    struct rs_listener *listener; /* while it is bound or listening */
    struct rs_ip_port name;
    struct rs_request_handler request_handler;
    struct rs_list requests;
    size_t request_count, claims, backlog;
};

int rs_passive_open(struct fid_fabric *fabric, struct fi_info *info, struct fid_pep **opened,
                    void *context);

/* Gives the socket of a passive endpoint that does not listen to a new listener of `worker`, whose
 * lock is held. It leaves `heir` alone if it has none; rs_listener_drop frees it. Returns 0,
 * -FI_EOPBADSTATE, or the error with which the listener failed to open. */
int rs_passive_surrender(struct fid *fid, struct rs_worker *worker, struct rs_listener **heir);

#endif
