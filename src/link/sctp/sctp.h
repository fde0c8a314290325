/* Links over SCTP: each is a stream of an association. */
#ifndef RS_LINK_SCTP_SCTP_H
#define RS_LINK_SCTP_SCTP_H

#include "link/link.h"

/* On the kernel's stack, and on usrsctp over UDP. */
extern const struct rs_driver_ops rs_sctp_driver, rs_sctp_udp_driver;

/* Which of the two "sctp" stands for. For `auto` it asks the kernel. */
enum rs_link_kind rs_sctp_kind(const struct rs_settings *settings);

#endif
