/* Memory regions. Only remote access needs one: descriptors are never looked at. */
#ifndef RS_FRONT_OFI_TRANSFER_MR_H
#define RS_FRONT_OFI_TRANSFER_MR_H

#include <rdma/fi_domain.h>

extern struct fi_ops_mr rs_mr_calls;

/* fi_mr_map_raw. A raw key is the key's own bytes. */
int rs_mr_map_raw(const struct fi_mr_map_raw *map);

#endif
