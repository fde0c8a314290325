/* usrsctp sees all peers of a carrier at one address, and tells them apart by port. An alias is the
 * port that it is shown for one remote SCTP endpoint. An address per peer would do too, but the
 * library walks a list of those for every packet. */
#ifndef RS_LINK_SCTP_USER_ALIASES_H
#define RS_LINK_SCTP_USER_ALIASES_H

#include "base/address.h"
#include "base/hash.h"

struct rs_sctp_remote {
    struct rs_ip ip;
    uint16_t udp_port, sctp_port;
};

struct rs_sctp_alias {
    struct rs_hashed by_remote;
    struct rs_sctp_remote remote;
    uint16_t port;
    bool used; /* since the last sweep */
    uint64_t packets_heard;
};

struct rs_sctp_aliases {
    struct rs_hash by_remote;
    struct rs_sctp_alias **by_port;
    size_t capacity, last_given;
};

void rs_sctp_aliases_init(struct rs_sctp_aliases *aliases);
void rs_sctp_aliases_clear(struct rs_sctp_aliases *aliases);
/* Finds or makes one, and marks it used. NULL without memory or a free port. */
struct rs_sctp_alias *rs_sctp_alias_for(struct rs_sctp_aliases *aliases,
                                        const struct rs_sctp_remote *remote);
/* Frees those that were not used since the last sweep. */
void rs_sctp_aliases_sweep(struct rs_sctp_aliases *aliases);

/* NULL if there is none. */
static inline struct rs_sctp_alias *rs_sctp_alias_at(const struct rs_sctp_aliases *aliases,
                                                     uint16_t port)
{
    return port < aliases->capacity ? aliases->by_port[port] : NULL;
}

#endif
