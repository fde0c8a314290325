/* What the arguments of fi_getinfo say about where an endpoint is, and where its peer is. */
#ifndef RS_FRONT_OFI_DISCOVERY_ROUTE_H
#define RS_FRONT_OFI_DISCOVERY_ROUTE_H

#include "front/ofi/format.h"

struct rs_query {
    uint32_t version;
    const char *node, *service;
    uint64_t flags;
    const struct fi_info *hints; /* it, and any of its parts, may be NULL */
};

struct rs_ends {
    uint32_t format;
    struct rs_ip_port source, destination;
    bool has_destination;
};

/* Whether the query leaves room for cards: it names no host, service or address format. */
bool rs_query_allows_cards(const struct rs_query *query);

/* Where no source is named, it is the address that leads to the destination, or else the best of
 * the interfaces that `filter` allows. False if the query fits no socket addresses; if its
 * node or service is at fault, a line tells the user why. May block. */
bool rs_route_find(const struct rs_query *query, const char *filter, struct rs_ends *ends);

#endif
