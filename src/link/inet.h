/* What drivers of IP sockets share. Calls return 0 or a negative errno. */
#ifndef RS_LINK_INET_H
#define RS_LINK_INET_H

#include "base/net/socket.h"
#include "link/link.h"

/* Returns a socket bound to `where`, and fills in its port. For an `any` address it serves both
 * families, or IPv4 on a host without IPv6. */
int rs_inet_bound_socket(const struct rs_driver_host *host, struct rs_target *where, int type,
                         int protocol);
/* Starts to connect. Where several of our interfaces share the target's subnet, it picks one. */
int rs_inet_connect(const struct rs_driver_host *host, int fd, const struct rs_target *target);
/* Fills in the addresses of a connected link. Fails if the settings rule out its interface. */
int rs_inet_describe(const struct rs_driver_host *host, int fd, struct rs_link *link);

#endif
