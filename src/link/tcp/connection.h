/* One TCP socket as a link. */
#ifndef RS_LINK_TCP_CONNECTION_H
#define RS_LINK_TCP_CONNECTION_H

#include "link/acceptor.h"

/* Takes a socket that is connected or connecting, even on failure. Returns 0 or a negative errno.
 */
int rs_tcp_connection_open(struct rs_acceptor *acceptor, int fd, bool connected,
                           struct rs_link **link);

#endif
