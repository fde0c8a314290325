/* A socket address as a plain value: an IP address of either family, and a port. */
#ifndef RS_BASE_NET_IP_PORT_H
#define RS_BASE_NET_IP_PORT_H

#include "base/net/address.h"

struct rs_ip_port {
    struct rs_ip ip;
    uint32_t scope; /* the interface of a link-local or multicast IPv6 address, or else 0 */
    uint16_t port;  /* in host order */
};

/* AF_INET or AF_INET6. */
int rs_ip_port_family(const struct rs_ip_port *ip_port);
/* 0.0.0.0 for AF_INET, and otherwise ::. The port is 0. */
struct rs_ip_port rs_ip_port_any(int family);
bool rs_ip_port_is_group(const struct rs_ip_port *ip_port);
bool rs_ip_port_equal(const struct rs_ip_port *a, const struct rs_ip_port *b);
uint64_t rs_ip_port_hash(const struct rs_ip_port *ip_port);

/* Returns how many of the `size` bytes the address takes, or 0 if they hold none of either family.
 * They need no alignment. */
size_t rs_ip_port_from_sockaddr(const void *address, size_t size, struct rs_ip_port *ip_port);
/* Returns the length. With AF_INET6 as `family`, an IPv4 address is written IPv4-mapped. */
socklen_t rs_ip_port_to_sockaddr(const struct rs_ip_port *ip_port, int family,
                                 union rs_sockaddr *address);

/* Looks up a host and a service, of which one may be NULL; this may block. `family` and `flags` are
 * those of getaddrinfo, and AF_UNSPEC prefers IPv4. Returns NULL, or else what went wrong. */
const char *rs_ip_port_resolve(const char *node, const char *service, int family, int flags,
                               struct rs_ip_port *ip_port);

/* The address, with port 0, from which this host would send to `target`. False without a route. */
bool rs_ip_port_toward(const struct rs_ip_port *target, struct rs_ip_port *source);
/* The best address, with port 0, among the interfaces that the filter allows. `family` may be
 * AF_UNSPEC. False if there is none. */
bool rs_ip_port_best(const char *filter, int family, struct rs_ip_port *source);

#endif
