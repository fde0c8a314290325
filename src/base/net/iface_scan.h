/* Every address of every interface, as the kernel lists them. */
#ifndef RS_BASE_NET_IFACE_SCAN_H
#define RS_BASE_NET_IFACE_SCAN_H

#include "base/net/ifaces.h"

struct rs_iface_scan {
    size_t count, room;
    struct rs_scanned {
        struct rs_iface iface; /* but for its index */
        unsigned flags;        /* IFF_* */
    } * entries;
};

/* Asks netlink. Where a sandbox refuses that, it asks in the older ways, and if those show nothing
 * it assumes loopback. Returns 0 or a negative errno. Either way the caller frees the entries. */
int rs_iface_scan(struct rs_iface_scan *scan);

#endif
