#include "front/ofi/discovery/route.h"

#include <netdb.h>

#include "base/log.h"

/* One end of a route, while it is worked out. */
struct end {
    struct rs_ip_port ip_port;
    bool known;
};

bool rs_query_allows_cards(const struct rs_query *query)
{
    return !query->node && !query->service &&
           (!query->hints || query->hints->addr_format == FI_FORMAT_UNSPEC);
}

/* The family of the first end that is known binds the other. */
static bool settle(struct end *end, int *family)
{
    end->known = true;
    if (*family == AF_UNSPEC)
        *family = rs_ip_port_family(&end->ip_port);
    return *family == rs_ip_port_family(&end->ip_port);
}

static bool read_hint(uint32_t format, const void *address, size_t size, struct end *end,
                      int *family)
{
    if (!address)
        return true;
    /* A card is longer than any socket address, and might happen to start like one. */
    if (format == FI_FORMAT_UNSPEC && size > sizeof(union rs_sockaddr) &&
        size != sizeof(struct sockaddr_storage))
        return false;
    return !rs_format_read(format, address, size, &end->ip_port) && settle(end, family);
}

/* fi_getinfo can only answer "No data available", so the cause goes to stderr. */
static bool resolve(const struct rs_query *query, struct end *end, int *family)
{
    int flags = (query->flags & FI_SOURCE ? AI_PASSIVE : 0) |
                (query->flags & FI_NUMERICHOST ? AI_NUMERICHOST : 0);
    const char *fault =
        rs_format_resolve(query->node, query->service, *family, flags, &end->ip_port);

    if (!fault && !settle(end, family))
        fault = "its address family is not that of the hints";
    if (fault)
        rs_say("fi_getinfo: cannot use host %.300s, port %.100s: %s",
               query->node ? query->node : "(none)", query->service ? query->service : "(none)",
               fault);
    return !fault;
}

/* A node or service takes the place of the hint for the same end. */
static bool read_ends(const struct rs_query *query, struct end *source, struct end *destination,
                      int *family)
{
    static const struct fi_info no_hints;
    const struct fi_info *hints = query->hints ? query->hints : &no_hints;
    bool local = query->flags & FI_SOURCE;
    struct end *named = local ? source : destination;

    if (!query->node && !query->service)
        named = NULL;
    if (named != source &&
        !read_hint(hints->addr_format, hints->src_addr, hints->src_addrlen, source, family))
        return false;
    if (named != destination &&
        !read_hint(hints->addr_format, hints->dest_addr, hints->dest_addrlen, destination, family))
        return false;
    return !named || resolve(query, named, family);
}

/* A filter is the user's choice of interface, so it overrules the routing table. */
static struct rs_ip_port choose_source(const struct end *destination, const char *filter,
                                       int family)
{
    struct rs_ip_port source;
    bool routed = destination->known && (!*filter || rs_ip_is_loopback(&destination->ip_port.ip));

    if ((routed && rs_ip_port_toward(&destination->ip_port, &source)) ||
        rs_ip_port_best(filter, family, &source))
        return source;
    return rs_ip_port_any(family == AF_UNSPEC ? AF_INET : family);
}

bool rs_route_find(const struct rs_query *query, const char *filter, struct rs_ends *ends)
{
    uint32_t format = query->hints ? query->hints->addr_format : FI_FORMAT_UNSPEC;
    int family = rs_format_family(format);
    struct end source = {0}, destination = {0};

    if (format != FI_FORMAT_UNSPEC && !rs_format_holds_ip_ports(format))
        return false;
    if (!read_ends(query, &source, &destination, &family))
        return false;
    if (!source.known)
        source.ip_port = choose_source(&destination, filter, family);
    if (format == FI_FORMAT_UNSPEC)
        format = rs_ip_is_v4(&source.ip_port.ip) ? FI_SOCKADDR_IN : FI_SOCKADDR_IN6;
    *ends = (struct rs_ends){format, source.ip_port, destination.ip_port, destination.known};
    return true;
}
