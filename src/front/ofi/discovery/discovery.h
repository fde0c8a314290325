/* fi_getinfo. libfabric checks no hint for us. */
#ifndef RS_FRONT_OFI_DISCOVERY_DISCOVERY_H
#define RS_FRONT_OFI_DISCOVERY_DISCOVERY_H

#include <rdma/fabric.h>

/* Lists one entry for each type of endpoint that fits the hints, provided that they or FI_PROVIDER
 * name this provider. Returns 0, -FI_ENODATA or -FI_ENOMEM. */
int rs_discover(uint32_t version, const char *node, const char *service, uint64_t flags,
                const struct fi_info *hints, struct fi_info **list);

#endif
