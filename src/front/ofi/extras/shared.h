/* Receive contexts that several endpoints share. */
#ifndef RS_FRONT_OFI_EXTRAS_SHARED_H
#define RS_FRONT_OFI_EXTRAS_SHARED_H

#include "front/ofi/endpoint.h"

int rs_shared_receive_open(struct fid_domain *fid, struct fi_rx_attr *attr, struct fid_ep **opened,
                           void *context);

/* fi_ep_bind, with the domain's lock. */
int rs_shared_bind(struct rs_endpoint *endpoint, struct fid *context);
/* For an endpoint that is being enabled, and one that has been closed. */
void rs_shared_start(struct rs_endpoint *endpoint);
void rs_shared_release(const struct rs_endpoint *endpoint);

#endif
