/* Passive endpoints, and the requests for connections that they hand out. One belongs to no domain,
 * so it has a loop of its own, whose lock may be taken while a domain's is held. */
#ifndef RS_PROVIDER_PASSIVE_H
#define RS_PROVIDER_PASSIVE_H

#include <rdma/fi_endpoint.h>

#include "channel/knock.h"

struct rs_loop;
struct rs_petition;
struct rs_station;

/* What a request says, once an endpoint has claimed it. */
struct rs_claim {
    struct rs_petition *request;
    struct rs_card card;
    struct rs_place caller;
    struct rs_ip bound_ip; /* the passive endpoint's, which may be "any" */
};

int rs_passive_open(struct fid_fabric *fabric, struct fi_info *info, struct fid_pep **opened,
                    void *context);

/* Gives the socket of a passive endpoint that does not listen to a new station of `loop`, whose
 * lock is held. It leaves `heir` alone if it has none; rs_name_drop frees it. Returns 0,
 * -FI_EOPBADSTATE, or the error with which the station failed to open. */
int rs_passive_surrender(struct fid *fid, struct rs_loop *loop, struct rs_station **heir);

/* Returns 0, or -FI_EOPBADSTATE if another endpoint has claimed it. */
int rs_petition_claim(struct fid *handle, struct rs_claim *claim);
/* Each ends a claim. Accepting is as rs_visitor_accept, and returns false if the caller has gone or
 * has been rejected. After the other, the request can still be rejected, or claimed again. */
bool rs_petition_accept(struct rs_petition *request, struct rs_channel *channel,
                        const struct rs_note *note);
void rs_petition_let_go(struct rs_petition *request);

/* From the arguments of fi_connect, fi_accept or fi_reject. Returns 0 or -FI_EINVAL. */
int rs_note_set(struct rs_note *note, const void *data, size_t size);
/* FI_OPT_CM_DATA_SIZE, for fi_getopt. */
int rs_note_get_option(int level, int name, void *value, size_t *size);

#endif
