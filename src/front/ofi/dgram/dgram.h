/* FI_EP_DGRAM: what its files share. Unless noted, calls need the domain's lock. */
#ifndef RS_FRONT_OFI_DGRAM_DGRAM_H
#define RS_FRONT_OFI_DGRAM_DGRAM_H

#include <rdma/fi_cm.h>

#include "front/ofi/dgram/datagram.h"
#include "front/ofi/endpoint.h"

/* A socket that the endpoint reads: its own, or one for a group. */
struct rs_socket_poller {
    struct rs_watch watch;
    struct rs_poller poller;
    struct rs_dgram *dgram;
    struct rs_list in_dgram;
};

struct rs_dgram {
    struct rs_endpoint endpoint;
    uint32_t format;
    struct rs_ip_port bound; /* where it is to be bound, until it has a socket */
    struct rs_ip_port name;  /* the same, with one of the host's addresses in place of a wildcard */
    struct rs_socket_poller own;   /* its descriptor is -1 until then */
    struct rs_list socket_pollers; /* empty until it is enabled */
    bool deaf;                     /* some socket poller is not watched, as no receive was posted */

    struct rs_list receives;
    size_t receive_count;
    struct rs_pool spare_receives;

    struct rs_gather gather;
    bool blocked; /* the socket has no room for what the outbox holds */

    struct rs_list groups;
    fi_addr_t groups_joined;

    struct rs_outbox *outbox;
    struct rs_inbox *inbox;
};

static inline struct rs_dgram *rs_dgram_of(struct fid *fid)
{
    return rs_container_of(fid, struct rs_dgram, endpoint.fid.fid);
}

/* dgram.c */

/* Reads the argument of a call, with or without the lock. False, having told the user why. */
bool rs_dgram_read_ip_port(const struct rs_dgram *dgram, const char *call, const void *bytes,
                           size_t size, struct rs_ip_port *ip_port);

/* dgram_traffic.c */

/* Makes a bound endpoint ready for traffic. Returns 0 or a negative FI_E* code. */
int rs_dgram_start(struct rs_dgram *dgram);
/* Sends what the socket will take, and discards the rest and all receives. */
void rs_dgram_stop(struct rs_dgram *dgram);
/* Returns 0 or a negative FI_E* code. Parts and flags are valid. */
int rs_dgram_send(struct rs_dgram *dgram, const struct rs_ip_port *to, const struct iovec *iov,
                  size_t count, struct rs_ticket ticket);
int rs_dgram_receive(struct rs_dgram *dgram, const struct iovec *iov, size_t count,
                     struct rs_ticket ticket);
int rs_dgram_cancel(struct rs_endpoint *endpoint, const void *context);

/* The socket poller owns the descriptor, which may be -1. */
void rs_socket_poller_init(struct rs_socket_poller *socket_poller, struct rs_dgram *dgram, int fd);
/* Returns 0 or a negative FI_E* code. */
int rs_socket_poller_listen(struct rs_socket_poller *socket_poller);
/* Frees `memory`, which holds the socket poller, once that is safe. */
void rs_socket_poller_close(struct rs_socket_poller *socket_poller, void *memory);

/* dgram_calls.c */

extern struct fi_ops_msg rs_dgram_calls;

/* dgram_multicast.c */

/* fi_join. It takes the lock itself. */
int rs_multicast_join(struct fid_ep *fid, const void *address, uint64_t flags,
                      struct fid_mc **opened, void *context);
/* Where a send to this multicast address goes. Returns 0 or a negative FI_E* code. */
int rs_multicast_find(struct rs_dgram *dgram, fi_addr_t address, const struct rs_ip_port **ip_port);

#endif
