/* A UDP socket that carries usrsctp's packets, as RFC 6951 has them. */
#ifndef RS_LINK_SCTP_USER_CARRIER_H
#define RS_LINK_SCTP_USER_CARRIER_H

#include "link/link.h"
#include "link/reactor.h"
#include "link/sctp/user/library.h"
#include "link/sctp/user/port_map.h"

struct rs_carrier;

struct rs_carrier_events {
    /* Packets have come in, or timers have run. Returns whether it found work. */
    bool (*stirred)(struct rs_carrier *carrier);
    /* An ICMP message says that nobody is at this address. */
    void (*refused)(struct rs_carrier *carrier, const struct rs_ip *ip, uint16_t port);
    /* As rs_usrsctp_address.evict, with the carrier. */
    void (*evict)(void *carrier);
};

struct rs_carrier {
    const struct rs_carrier_events *events;
    struct rs_reactor *reactor;
    struct rs_usrsctp_address *address;
    struct rs_sctp_port_map port_map; /* under the library's lock */
    size_t packet_size;               /* the largest that its interface carries whole */
    size_t capacity;                  /* of the socket, in bytes of payload */
    struct rs_watch watch;
    struct rs_poller poller;
    struct rs_timer timer;
    unsigned brisk_ticks; /* still to come */
    rs_time next_sweep;
};

/* These three are called without the library's lock. */

/* Replaces port 0 by the one it got. Returns 0 or a negative errno. */
int rs_carrier_open(struct rs_carrier *carrier, struct rs_driver_host *host,
                    struct rs_target *where, const struct rs_carrier_events *events);
/* Frees `memory`, which holds the carrier, when no event can name it. */
void rs_carrier_close(struct rs_carrier *carrier, void *memory);
/* The library may have started a short timer. It cannot be asked, so we tick fast for a while. */
void rs_carrier_note_activity(struct rs_carrier *carrier);

#endif
