/* Poll sets: one call that says which of a domain's queues and counters have news. */
#ifndef RS_FRONT_OFI_EXTRAS_POLL_SET_H
#define RS_FRONT_OFI_EXTRAS_POLL_SET_H

#include <rdma/fi_domain.h>

int rs_poll_set_open(struct fid_domain *domain, struct fi_poll_attr *attr,
                     struct fid_poll **opened);

#endif
