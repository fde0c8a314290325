/* Sending UDP in batches. Neighbours of one size and destination form a run, which crosses the
 * network stack as one packet and is cut up last (UDP_SEGMENT). All runs go in one sendmmsg. */
#ifndef RS_BASE_NET_OUTBOX_H
#define RS_BASE_NET_OUTBOX_H

#include "base/iov.h"
#include "base/net/ip_port.h"

enum {
    /* What IPv4 can carry. */
    RS_DATAGRAM_MOST = 65507,
    RS_OUTBOX_DATAGRAMS = 128,
    RS_OUTBOX_BYTES = 128 * 1024,
};

/* What the caller keeps with a datagram. */
struct rs_ticket {
    void *context;
    uint64_t flags;
};

/* Copies of datagrams that the kernel has not yet taken, oldest first. */
struct rs_outbox {
    int fd, family;
    /* The datagram has left, or has failed with a positive errno. It must not call the outbox, and
     * may be NULL. */
    void (*ended)(struct rs_outbox *outbox, struct rs_ticket ticket, int error);
    bool kernel_cuts_runs;
    size_t segment_most; /* the largest size that is worth offering for segmentation offload */
    size_t first, end;
    size_t plain_until; /* datagrams before this one have failed once, and go singly */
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

/* There is room, and the parts add up to at most RS_DATAGRAM_MOST. Returns the copy. */
void *rs_outbox_add(struct rs_outbox *outbox, const struct rs_ip_port *to, const struct iovec *iov,
                    size_t count, struct rs_ticket ticket);
/* Sends until it is empty or the socket is full. Returns whether any datagram ended. */
bool rs_outbox_flush(struct rs_outbox *outbox);
/* Drops what is left, with no call of `ended`, and forgets which runs were refused. The outbox may
 * then be given another `fd`. */
void rs_outbox_clear(struct rs_outbox *outbox);
/* Ends with ECANCELED the oldest datagram that has this context, if there is one. */
bool rs_outbox_cancel(struct rs_outbox *outbox, const void *context);

#endif
