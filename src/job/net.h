/* Plain TCP sockets, as the job library and the command's probes need them. All are non-blocking,
 * and failures are negative errno values with no text. */
#ifndef RS_JOB_NET_H
#define RS_JOB_NET_H

#include <sys/types.h>

#include "base/net/address.h"

/* Listens on the first free port of the range, or on any for 0 and 0, and returns the socket. An
 * `any` address stands for all of both families. */
int rs_net_listen(const struct rs_ip *ip, uint16_t first, uint16_t last, uint16_t *port);

/* Returns a socket that is connected or on its way. */
int rs_net_dial(const struct rs_ip *ip, uint16_t port);
/* How the dialling went, once the socket has had an event. */
int rs_net_dial_result(int fd);

/* Makes the kernel probe the connection while it is idle, and end it if the peer's kernel stays
 * silent for about this long. With bytes on their way, the caller must look for itself. */
void rs_net_watch(int fd, rs_time timeout);
/* Whether the peer's kernel has been asked, and has not answered for this long. */
bool rs_net_is_silent(int fd, rs_time timeout);
/* How often that is worth a look. */
rs_time rs_net_look_interval(rs_time timeout);

/* Both return the bytes moved, which is 0 if the socket is not ready. The end of the stream is
 * -EPIPE. Neither raises a signal or blocks, whatever the socket's mode. */
ssize_t rs_net_read(int fd, void *data, size_t size);
ssize_t rs_net_write(int fd, const void *data, size_t size);

/* Sleeps until the socket has one of poll's events or an error. At the deadline it returns -ETIME,
 * which no socket does. */
int rs_net_wait(int fd, short events, rs_time deadline);

#endif
