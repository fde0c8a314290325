/* usrsctp sees all peers of a carrier at one address, and tells them apart by port. A mapped port
 * is the port that it is shown for one remote SCTP endpoint. An address per peer would do too, but
 * the library walks a list of those for every packet. */
#ifndef RS_LINK_SCTP_USER_PORT_MAP_H
#define RS_LINK_SCTP_USER_PORT_MAP_H

#include "base/hash.h"
#include "base/net/address.h"

struct rs_sctp_remote {
    struct rs_ip ip;
    uint16_t udp_port, sctp_port;
};

struct rs_sctp_mapped_port {
    struct rs_hashed by_remote;
    struct rs_sctp_remote remote;
    uint16_t port;
    bool used; /* since the last sweep */
    uint64_t packets_heard;
};

struct rs_sctp_port_map {
    struct rs_hash by_remote;
    struct rs_sctp_mapped_port **by_port;
    size_t capacity, last_given;
};

void rs_sctp_port_map_init(struct rs_sctp_port_map *port_map);
void rs_sctp_port_map_clear(struct rs_sctp_port_map *port_map);
/* Finds or makes one, and marks it used. NULL without memory or a free port. */
struct rs_sctp_mapped_port *rs_sctp_mapped_port_for(struct rs_sctp_port_map *port_map,
                                                    const struct rs_sctp_remote *remote);
/* Frees those that were not used since the last sweep. */
void rs_sctp_port_map_sweep(struct rs_sctp_port_map *port_map);

/* NULL if there is none. */
static inline struct rs_sctp_mapped_port *
rs_sctp_mapped_port_at(const struct rs_sctp_port_map *port_map, uint16_t port)
{
    return port < port_map->capacity ? port_map->by_port[port] : NULL;
}

#endif
