/* Passive endpoints. One belongs to no domain, so it has a loop of its own, whose lock may be taken
 * while a domain's is held. */
#ifndef RS_PROVIDER_PASSIVE_H
#define RS_PROVIDER_PASSIVE_H

#include <rdma/fi_endpoint.h>

#include "channel/knock.h"
#include "progress/progress.h"
#include "provider/eq.h"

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
    struct rs_loop loop;

    enum rs_passive_stage stage;
    struct rs_station *station; /* while it is bound or listening */
    struct rs_place name;
    struct rs_porter porter;
    struct rs_list requests;
    size_t request_count, claims, backlog;
};

int rs_passive_open(struct fid_fabric *fabric, struct fi_info *info, struct fid_pep **opened,
                    void *context);

/* Gives the socket of a passive endpoint that does not listen to a new station of `loop`, whose
 * lock is held. It leaves `heir` alone if it has none; rs_name_drop frees it. Returns 0,
 * -FI_EOPBADSTATE, or the error with which the station failed to open. */
int rs_passive_surrender(struct fid *fid, struct rs_loop *loop, struct rs_station **heir);

#endif
