/* Links over TCP. */
#ifndef RS_LINK_TCP_TCP_H
#define RS_LINK_TCP_TCP_H

#include "link/link.h"

extern const struct rs_driver_ops rs_tcp_driver;

#endif
