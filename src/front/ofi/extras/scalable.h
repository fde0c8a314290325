/* Scalable endpoints: one card for several transmit and receive contexts. */
#ifndef RS_FRONT_OFI_EXTRAS_SCALABLE_H
#define RS_FRONT_OFI_EXTRAS_SCALABLE_H

#include <rdma/fi_endpoint.h>

int rs_scalable_open(struct fid_domain *domain, struct fi_info *info, struct fid_ep **opened,
                     void *context);

#endif
