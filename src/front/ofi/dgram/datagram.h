/* Plain UDP: sockets, and batches of datagrams on their way out and in. Nothing is added to a
 * datagram, so any UDP program can be the peer. Calls that return int give a negative errno. */
#ifndef RS_FRONT_OFI_DGRAM_DATAGRAM_H
#define RS_FRONT_OFI_DGRAM_DATAGRAM_H

#include "base/config/settings.h"
#include "base/iov.h"
#include "base/net/ip_port.h"
#include "base/net/udp.h"

enum {
    /* What IPv4 can carry. */
    RS_DATAGRAM_MOST = 65507,
    RS_OUTBOX_DATAGRAMS = 128,
    RS_OUTBOX_BYTES = 128 * 1024,
    RS_INBOX_SLOTS = 16,
    RS_INBOX_SLOT_SIZE = 64 * 1024,
};

/* Returns a socket bound to the place, and fills in its port. One bound to :: serves IPv4 too. */
int rs_udp_open(struct rs_ip_port *place, const struct rs_settings *settings);
/* Returns a socket that hears the group once it has joined. Other sockets may do the same. */
int rs_udp_open_for_group(const struct rs_ip_port *group, const struct rs_settings *settings);
/* `interface` is an index, or 0 to leave the choice to the routing table. */
int rs_udp_join(int fd, const struct rs_ip_port *group, unsigned interface);
void rs_udp_leave(int fd, const struct rs_ip_port *group, unsigned interface);
int rs_udp_send_groups_through(int fd, int family, unsigned interface);

/* The caller's note on a datagram. */
struct rs_ticket {
    void *context;
    uint64_t flags;
};

/* Copies of datagrams that the kernel has not yet taken, oldest first. */
struct rs_outbox {
    int fd, family;
    /* The datagram has left, or has failed with a positive errno. It must not call the outbox. */
    void (*ended)(struct rs_outbox *outbox, struct rs_ticket ticket, int error);
    size_t segment_most; /* the largest size that is worth offering for segmentation offload */
    size_t first, end;
    size_t plain_until; /* datagrams before this one are not offered for it */
    size_t used;
    struct rs_outgoing {
        struct rs_ip_port to;
        uint32_t offset, size;
        struct rs_ticket ticket;
    } datagrams[RS_OUTBOX_DATAGRAMS];
    char bytes[RS_OUTBOX_BYTES];
};

void rs_outbox_init(struct rs_outbox *outbox, int fd, int family,
                    void (*ended)(struct rs_outbox *outbox, struct rs_ticket ticket, int error));

static inline bool rs_outbox_empty(const struct rs_outbox *outbox)
{
    return outbox->first == outbox->end;
}

static inline bool rs_outbox_has_room(const struct rs_outbox *outbox, size_t size)
{
    return outbox->end < RS_OUTBOX_DATAGRAMS && size <= RS_OUTBOX_BYTES - outbox->used;
}

/* There is room, and the parts add up to at most RS_DATAGRAM_MOST. */
void rs_outbox_add(struct rs_outbox *outbox, const struct rs_ip_port *to, const struct iovec *iov,
                   size_t count, struct rs_ticket ticket);
/* Sends until it is empty or the socket is full. Returns whether any datagram ended. */
bool rs_outbox_flush(struct rs_outbox *outbox);
/* Ends with ECANCELED the oldest datagram that has this context, if there is one. */
bool rs_outbox_cancel(struct rs_outbox *outbox, const void *context);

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
        struct rs_udp_control control;
    } slots[RS_INBOX_SLOTS];
    char bytes[RS_INBOX_SLOTS][RS_INBOX_SLOT_SIZE];
};

/* Valid until the inbox is next used. */
struct rs_datagram {
    const struct rs_ip_port *from;
    const char *bytes;
    size_t size;
    size_t lost; /* further bytes that no slot had room for */
};

void rs_inbox_init(struct rs_inbox *inbox);

static inline bool rs_inbox_empty(const struct rs_inbox *inbox)
{
    return inbox->next == inbox->filled;
}

/* It is empty. Returns the number of slots filled, which is 0 if the socket has nothing. */
int rs_inbox_fill(struct rs_inbox *inbox, int fd);
/* It is not empty. */
struct rs_datagram rs_inbox_take(struct rs_inbox *inbox);

#endif
