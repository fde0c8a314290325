#include "base/net/ip_port.h"

#include <netdb.h>
#include <string.h>

#include "base/config/parse.h"
#include "base/hash.h"
#include "base/net/ifaces.h"
#include "base/net/socket.h"

enum { V4_OFFSET = 12, DISCARD_PORT = 9 };

int rs_ip_port_family(const struct rs_ip_port *ip_port)
{
    return rs_ip_is_v4(&ip_port->ip) ? AF_INET : AF_INET6;
}

struct rs_ip_port rs_ip_port_any(int family)
{
    static const uint8_t zeros[4];

    return family == AF_INET ? (struct rs_ip_port){.ip = rs_ip_from_v4(zeros)}
                             : (struct rs_ip_port){0};
}

bool rs_ip_port_is_group(const struct rs_ip_port *ip_port)
{
    const uint8_t *bytes = ip_port->ip.bytes;

    return rs_ip_is_v4(&ip_port->ip) ? (bytes[V4_OFFSET] & 0xf0) == 0xe0 : bytes[0] == 0xff;
}

bool rs_ip_port_equal(const struct rs_ip_port *a, const struct rs_ip_port *b)
{
    return a->port == b->port && a->scope == b->scope && rs_ip_equal(&a->ip, &b->ip);
}

uint64_t rs_ip_port_hash(const struct rs_ip_port *ip_port)
{
    return rs_mix(rs_hash_bytes(ip_port->ip.bytes, sizeof ip_port->ip.bytes) + ip_port->port);
}

/* The kernel ignores the scope of other addresses, and reports none for them. */
static uint32_t scope_of(const struct sockaddr_in6 *address)
{
    const struct in6_addr *ip = &address->sin6_addr;

    return IN6_IS_ADDR_LINKLOCAL(ip) || IN6_IS_ADDR_MULTICAST(ip) ? address->sin6_scope_id : 0;
}

size_t rs_ip_port_from_sockaddr(const void *address, size_t size, struct rs_ip_port *ip_port)
{
    union rs_sockaddr copy = {0};
    size_t length;

    if (size < sizeof copy.v4)
        return 0;
    memcpy(&copy.v4, address, sizeof copy.v4);
    length = copy.any.sa_family == AF_INET6 ? sizeof copy.v6 : sizeof copy.v4;
    if (size < length)
        return 0;
    memcpy(&copy, address, length);
    ip_port->scope = copy.any.sa_family == AF_INET6 ? scope_of(&copy.v6) : 0;
    return rs_ip_from_sockaddr(&copy.any, &ip_port->ip, &ip_port->port) ? length : 0;
}

socklen_t rs_ip_port_to_sockaddr(const struct rs_ip_port *ip_port, int family,
                                 union rs_sockaddr *address)
{
    if (family != AF_INET6 && rs_ip_is_v4(&ip_port->ip))
        return rs_ip_to_sockaddr(&ip_port->ip, ip_port->port, address);
    address->v6 = (struct sockaddr_in6){
        .sin6_family = AF_INET6,
        .sin6_port = htons(ip_port->port),
        .sin6_scope_id = ip_port->scope,
    };
    memcpy(&address->v6.sin6_addr, ip_port->ip.bytes, sizeof ip_port->ip.bytes);
    return sizeof address->v6;
}

static const struct addrinfo *first_v4_or_first(const struct addrinfo *list)
{
    for (const struct addrinfo *entry = list; entry; entry = entry->ai_next)
        if (entry->ai_family == AF_INET)
            return entry;
    return list;
}

const char *rs_ip_port_resolve(const char *node, const char *service, int family, int flags,
                               struct rs_ip_port *ip_port)
{
    struct addrinfo hints = {.ai_family = family, .ai_flags = flags};
    struct addrinfo *list;
    uint64_t port;

    /* getaddrinfo would keep the low 16 bits. */
    if (service && rs_parse_count(service, &port) && port > UINT16_MAX)
        return "the port is above 65535";

    int result = getaddrinfo(node, service, &hints, &list);
    if (result == EAI_SERVICE)
        return "the port is neither a number nor a known service";
    if (result)
        return gai_strerror(result);

    const struct addrinfo *best = first_v4_or_first(list);
    size_t length = rs_ip_port_from_sockaddr(best->ai_addr, best->ai_addrlen, ip_port);
    freeaddrinfo(list);
    return length ? NULL : "it has no IP address";
}

/* Connecting a datagram socket picks a route and sends nothing. */
bool rs_ip_port_toward(const struct rs_ip_port *target, struct rs_ip_port *source)
{
    struct rs_ip_port probe = {target->ip, target->scope,
                               target->port ? target->port : DISCARD_PORT};
    int fd = rs_fd_socket(rs_ip_port_family(target), SOCK_DGRAM, 0);
    bool found = fd >= 0 && rs_socket_connect(fd, &probe) == 0 && rs_socket_name(fd, source) == 0 &&
                 !rs_ip_is_any(&source->ip);

    rs_fd_close(&fd);
    source->port = 0;
    return found;
}

bool rs_ip_port_best(const char *filter, int family, struct rs_ip_port *source)
{
    struct rs_ifaces ifaces;

    if (rs_ifaces_list(filter, &ifaces) < 0)
        return false;
    for (size_t i = 0; i < ifaces.count; i++) {
        *source = (struct rs_ip_port){.ip = ifaces.entries[i].ip};
        if (family == AF_UNSPEC || family == rs_ip_port_family(source))
            return true;
    }
    return false;
}
