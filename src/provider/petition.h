/* The requests for connections that a passive endpoint hands out. Unless noted, calls take its lock
 * themselves. */
#ifndef RS_PROVIDER_PETITION_H
#define RS_PROVIDER_PETITION_H

#include <rdma/fi_endpoint.h>

#include "channel/knock.h"

struct rs_passive;
struct rs_petition;

/* What a request says, once an endpoint has claimed it. */
struct rs_claim {
    struct rs_petition *request;
    struct rs_card card;
    struct rs_place caller;
    struct rs_ip bound_ip; /* the passive endpoint's, which may be "any" */
};

/* Returns 0, or -FI_EOPBADSTATE if another endpoint has claimed it. */
int rs_petition_claim(struct fid *handle, struct rs_claim *claim);
/* Each ends a claim. Accepting is as rs_visitor_accept, and returns false if the caller has gone or
 * has been rejected. After the other, the request can still be rejected, or claimed again. */
bool rs_petition_accept(struct rs_petition *request, struct rs_channel *channel,
                        const struct rs_note *note);
void rs_petition_let_go(struct rs_petition *request);

/* fi_reject. */
int rs_petition_reject(struct fid_pep *fid, fid_t handle, const void *data, size_t size);

/* These two need the lock. The first serves the passive endpoint's porter. */
void rs_petition_knocked(struct rs_porter *porter, struct rs_visitor *visitor,
                         const struct rs_note *note);
/* None is claimed. Their callers are turned away. */
void rs_petition_end_all(struct rs_passive *passive);

#endif
