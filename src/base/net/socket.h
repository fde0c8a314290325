/* What all users of sockets share. Calls that return int give a negative errno on failure. */
#ifndef RS_BASE_NET_SOCKET_H
#define RS_BASE_NET_SOCKET_H

#include "base/net/ip_port.h"
#include "base/os/fd.h"

int rs_set_option(int fd, int level, int name, int value);
/* Where the socket is bound. */
int rs_socket_name(int fd, struct rs_ip_port *name);
/* Binds a socket and fills in its port. One bound to :: serves IPv4 too. Returns the socket, which
 * it closes on failure. */
int rs_socket_bind(int fd, struct rs_ip_port *name, bool reuses_address);
/* Starts to connect, and returns 0. */
int rs_socket_connect(int fd, const struct rs_ip_port *to);

#endif
