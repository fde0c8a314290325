/* Receiving UDP in batches. The kernel may hand over many datagrams as one packet (UDP_GRO), so
 * they are read into slots of ours, and not straight into the program's buffers. */
#ifndef RS_BASE_NET_INBOX_H
#define RS_BASE_NET_INBOX_H

#include "base/net/ip_port.h"

enum { RS_INBOX_SLOTS = 16, RS_INBOX_SLOT_SIZE = 64 * 1024 };

/* Datagrams that have been read and not yet taken. A slot holds one, or several of one sender's
 * that the kernel has joined. */
struct rs_inbox {
    size_t next, filled;
    size_t offset;          /* in the next slot */
    size_t segment;         /* of the next slot, once `offset` is not 0 */
    struct rs_ip_port from; /* likewise */
    struct mmsghdr headers[RS_INBOX_SLOTS];
    struct rs_inbox_slot {
        struct iovec room;
        union rs_sockaddr from;
        _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
    } slots[RS_INBOX_SLOTS];
    char bytes[RS_INBOX_SLOTS][RS_INBOX_SLOT_SIZE];
};

/* Valid until the inbox is next used. */
struct rs_datagram {
    const struct rs_ip_port *from;
    char *bytes;
    size_t size;
    size_t lost; /* further bytes that no slot had room for */
};

void rs_inbox_init(struct rs_inbox *inbox);
/* Lets the kernel join datagrams, if it can. The socket must then be read through an inbox. */
void rs_inbox_accept_runs(int fd);

static inline bool rs_inbox_empty(const struct rs_inbox *inbox)
{
    return inbox->next == inbox->filled;
}

/* It is empty. Fills at most `slots`, and returns how many: 0 if the socket has nothing, or a
 * negative errno. */
int rs_inbox_fill(struct rs_inbox *inbox, int fd, unsigned slots);
/* It is not empty. */
struct rs_datagram rs_inbox_take(struct rs_inbox *inbox);

#endif
