/* Plain UDP sockets. Nothing is added to a
 * datagram, so any UDP program can be the peer. Calls that return int give a negative errno. */
#ifndef RS_FRONT_OFI_DGRAM_DATAGRAM_H
#define RS_FRONT_OFI_DGRAM_DATAGRAM_H

#include "base/config/settings.h"
#include "base/net/inbox.h"
#include "base/net/outbox.h"

/* Returns a socket bound to the address, and fills in its port. One bound to :: serves IPv4 too. */
int rs_udp_open(struct rs_ip_port *ip_port, const struct rs_settings *settings);
/* Returns a socket that hears the group once it has joined. Other sockets may do the same. */
int rs_udp_open_for_group(const struct rs_ip_port *group, const struct rs_settings *settings);
/* `interface` is an index, or 0 to leave the choice to the routing table. */
int rs_udp_join(int fd, const struct rs_ip_port *group, unsigned interface);
void rs_udp_leave(int fd, const struct rs_ip_port *group, unsigned interface);
int rs_udp_send_groups_through(int fd, int family, unsigned interface);

#endif
