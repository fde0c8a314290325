/* This host's usable addresses, best first. */
#ifndef RS_BASE_NET_IFACES_H
#define RS_BASE_NET_IFACES_H

#include <net/if.h>

#include "base/net/address.h"

enum { RS_IFACES_MOST = 64 };

/* One address of one interface. */
struct rs_iface {
    char name[IF_NAMESIZE];
    unsigned index;
    struct rs_ip ip;
    unsigned prefix; /* as rs_ip_same_prefix counts it */
};

struct rs_ifaces {
    size_t count;
    struct rs_iface entries[RS_IFACES_MOST];
};

/* Lists the addresses of running interfaces that the filter allows (names, globs and CIDR blocks,
 * ^ to exclude; empty allows all), without IPv6 link-local ones. Routed and physical interfaces
 * come before tunnels and container bridges, and loopback last. Within one such class every
 * interface's first address, IPv4 if it has one, comes before any interface's second. When there
 * are more than fit, the worst are left out. Returns 0 or a negative errno. */
int rs_ifaces_list(const char *filter, struct rs_ifaces *list);

/* The same for interfaces that are down or have no carrier. */
int rs_ifaces_list_down(const char *filter, struct rs_ifaces *list);

/* The entry with exactly this address, or NULL. */
const struct rs_iface *rs_ifaces_find(const struct rs_ifaces *list, const struct rs_ip *ip);

#endif
