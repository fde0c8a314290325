/* UDP's offloads. A run is datagrams of one size, but for a shorter last one, that cross the
 * kernel's network stack as one packet. */
#ifndef RS_BASE_NET_UDP_H
#define RS_BASE_NET_UDP_H

#include <sys/socket.h>

#include "base/util.h"

/* The kernel's limit on the datagrams of a run. */
enum { RS_UDP_RUN_MOST = 64 };

/* Room for the control message of a run, on its way out or in. */
struct rs_udp_control {
    _Alignas(struct cmsghdr) char bytes[CMSG_SPACE(sizeof(int))];
};

/* Test this first: a kernel that cannot would ignore the request, and send a run as one datagram.
 */
bool rs_udp_can_send_runs(int fd);
/* Asks that the message be cut into datagrams of this size. The header then points to `control`. */
void rs_udp_ask_for_segments(struct msghdr *header, struct rs_udp_control *control, uint16_t size);

/* Lets the kernel hand over runs whole, if it can. Each read then needs room for a control. */
void rs_udp_accept_runs(int fd);
/* The size of the datagrams in a message that has been read, which is its own unless it is a run.
 */
size_t rs_udp_segment_size(const struct mmsghdr *header);

#endif
