/* Collective groups, which libfabric treats as multicast groups. A group's address is its ID. */
#ifndef RS_FRONT_OFI_RDM_COLLECTIVE_GROUP_H
#define RS_FRONT_OFI_RDM_COLLECTIVE_GROUP_H

#include <rdma/fi_cm.h>

#include "front/ofi/endpoint.h"

/* fi_join. Only FI_COLLECTIVE groups can be joined. */
int rs_collective_open(struct fid_ep *fid, const void *address, uint64_t flags,
                       struct fid_mc **opened, void *context);

/* These need the lock. A group's ID comes from its members' cards, so a join by socket addresses
 * waits until each has answered. The first moves such joins on, and the second forgets those of an
 * endpoint that is closing. */
void rs_collective_pursue_joins(struct rs_domain *domain);
void rs_collective_drop_joins(const struct rs_endpoint *endpoint);

/* The rank of the member with this address in the group's set, or else the group's size. */
uint32_t rs_collective_rank_of(const struct rs_collective_group *core, fi_addr_t address);

#endif
