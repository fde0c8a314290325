/* The sizes of a socket's buffers in the kernel. */
#ifndef RS_BASE_NET_SOCKET_BUFFERS_H
#define RS_BASE_NET_SOCKET_BUFFERS_H

#include "base/config/settings.h"

/* Gives a new socket the sizes that are set, if any. For a size that the kernel does not allow, the
 * socket gets the most that it does, or is left alone if that gives more; the user is told once. */
void rs_socket_buffers_set(int fd, const struct rs_settings *settings);

#endif
