/* The requests for connections that a passive endpoint hands out. Unless noted, calls take its lock
 * themselves. */
#ifndef RS_FRONT_OFI_MSG_CONN_REQUEST_H
#define RS_FRONT_OFI_MSG_CONN_REQUEST_H

#include <rdma/fi_endpoint.h>

#include "core/core.h"

struct rs_passive;
struct rs_conn_request;

/* What a request says, once an endpoint has claimed it. */
struct rs_claim {
    struct rs_conn_request *request;
    struct rs_card card;
    struct rs_ip_port caller;
    struct rs_ip bound_ip; /* the passive endpoint's, which may be "any" */
};

/* Returns 0, or -FI_EOPBADSTATE if another endpoint has claimed it. */
int rs_conn_request_claim(struct fid *handle, struct rs_claim *claim);
/* Each ends a claim. Accepting is as rs_incoming_accept, and returns false if the caller has gone
 * or has been rejected. After the other, the request can still be rejected, or claimed again. */
bool rs_conn_request_accept(struct rs_conn_request *request, struct rs_peer *peer,
                            const struct rs_conn_data *conn_data);
void rs_conn_request_let_go(struct rs_conn_request *request);

/* fi_reject. */
int rs_conn_request_reject(struct fid_pep *fid, fid_t handle, const void *data, size_t size);

/* These two need the lock. The first serves the passive endpoint's request handler. */
void rs_conn_request_inquired(struct rs_request_handler *request_handler,
                              struct rs_incoming *incoming, const struct rs_conn_data *conn_data);
/* None is claimed. Their callers are turned away. */
void rs_conn_request_end_all(struct rs_passive *passive);

#endif
