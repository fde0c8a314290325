/* A UDP socket that carries usrsctp's packets, as RFC 6951 has them. */
#ifndef RS_LINK_SCTP_USER_TUNNEL_H
#define RS_LINK_SCTP_USER_TUNNEL_H

#include "link/link.h"
#include "link/reactor.h"
#include "link/sctp/user/aliases.h"
#include "link/sctp/user/library.h"

struct rs_tunnel;

struct rs_tunnel_events {
    /* Packets have come in, or timers have run. Returns whether it found work. */
    bool (*stirred)(struct rs_tunnel *tunnel);
    /* An ICMP message says that nobody is at this address. */
    void (*refused)(struct rs_tunnel *tunnel, const struct rs_ip *ip, uint16_t port);
    /* As rs_usrsctp_address.evict, with the tunnel. */
    void (*evict)(void *tunnel);
};

struct rs_tunnel {
    const struct rs_tunnel_events *events;
    struct rs_reactor *reactor;
    struct rs_usrsctp_address *address;
    struct rs_aliases aliases; /* under the library's lock */
    size_t packet_size;        /* the largest that its interface carries whole */
    size_t capacity;           /* of the socket, in bytes of payload */
    struct rs_watch watch;
    struct rs_poller poller;
    struct rs_timer timer;
    unsigned brisk_ticks; /* still to come */
    rs_time next_sweep;
};

/* These three are called without the library's lock. */

/* Replaces port 0 by the one it got. Returns 0 or a negative errno. */
int rs_tunnel_open(struct rs_tunnel *tunnel, struct rs_driver_host *host, struct rs_target *where,
                   const struct rs_tunnel_events *events);
/* Frees `memory`, which holds the tunnel, when no event can name it. */
void rs_tunnel_close(struct rs_tunnel *tunnel, void *memory);
/* The library may have started a short timer. It cannot be asked, so we tick fast for a while. */
void rs_tunnel_note_activity(struct rs_tunnel *tunnel);

#endif
