#include "front/ofi/format.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "front/ofi/object.h"

/* FI_SOCKADDR_IP, which the headers of libfabric 1 lack. */
enum { SOCKADDR_IP = 17 };

static const struct scheme {
    const char *prefix;
    int family;
} schemes[] = {
    {"fi_sockaddr_in://", AF_INET},
    {"fi_sockaddr_in6://", AF_INET6},
    {"fi_sockaddr://", AF_UNSPEC},
    {"fi_sockaddr_ip://", AF_UNSPEC},
};

bool rs_format_holds_ip_ports(uint32_t format)
{
    return format == FI_SOCKADDR || format == FI_SOCKADDR_IN || format == FI_SOCKADDR_IN6 ||
           format == SOCKADDR_IP || format == FI_ADDR_STR;
}

int rs_format_family(uint32_t format)
{
    if (format == FI_SOCKADDR_IN)
        return AF_INET;
    return format == FI_SOCKADDR_IN6 ? AF_INET6 : AF_UNSPEC;
}

static const struct scheme *scheme_of(const char *text)
{
    for (size_t i = 0; i < rs_countof(schemes); i++)
        if (strncmp(text, schemes[i].prefix, strlen(schemes[i].prefix)) == 0)
            return &schemes[i];
    return NULL;
}

/* Copies up to the first of `stops`, and returns where that is, or NULL if it does not fit. */
static const char *take_field(const char *text, const char *stops, char *field, size_t size)
{
    size_t length = strcspn(text, stops);

    if (length >= size)
        return NULL;
    memcpy(field, text, length);
    field[length] = '\0';
    return text + length;
}

static const char *take_node(const char *text, char node[NI_MAXHOST])
{
    if (*text != '[')
        return take_field(text, ":/?", node, NI_MAXHOST);
    text = take_field(text + 1, "]", node, NI_MAXHOST);
    return text && *text == ']' ? text + 1 : NULL;
}

/* SCHEME://[NODE][:SERVICE][/FIELDS][?KEYS], of which the last two mean nothing to us. */
static const char *read_text(const char *text, int family, int flags, struct rs_ip_port *ip_port)
{
    const struct scheme *scheme = scheme_of(text);
    char node[NI_MAXHOST], service[NI_MAXSERV] = "";

    if (!scheme)
        return "it does not start with fi_sockaddr://, fi_sockaddr_in:// or fi_sockaddr_in6://";
    if (scheme->family != AF_UNSPEC && family != AF_UNSPEC && family != scheme->family)
        return "it is of the other address family";
    text = take_node(text + strlen(scheme->prefix), node);
    if (text && *text == ':')
        text = take_field(text + 1, "/?", service, sizeof service);
    if (!text || !strchr("/?", *text))
        return "it is not of the form fi_sockaddr://HOST:PORT";
    return rs_ip_port_resolve(*node ? node : NULL, *service ? service : "0",
                              family == AF_UNSPEC ? scheme->family : family, flags | AI_PASSIVE,
                              ip_port);
}

const char *rs_format_resolve(const char *node, const char *service, int family, int flags,
                              struct rs_ip_port *ip_port)
{
    if (!node || !strstr(node, "://"))
        return rs_ip_port_resolve(node, service, family, flags, ip_port);
    return service ? "an address in text form takes no separate service"
                   : read_text(node, family, flags, ip_port);
}

static int family_at(const void *bytes)
{
    sa_family_t family;

    memcpy(&family, bytes, sizeof family);
    return family;
}

const char *rs_format_read(uint32_t format, const void *bytes, size_t size,
                           struct rs_ip_port *ip_port)
{
    int family = rs_format_family(format);

    if (!bytes)
        return "it is a null pointer";
    if (format == FI_ADDR_STR)
        return size == SIZE_MAX || strnlen(bytes, size) < size
                   ? read_text(bytes, AF_UNSPEC, 0, ip_port)
                   : "its text has no end";
    if (size < sizeof(struct sockaddr_in))
        return "it is too short";
    if (family != AF_UNSPEC && family != family_at(bytes))
        return family == AF_INET ? "its family is not AF_INET" : "its family is not AF_INET6";
    return rs_ip_port_from_sockaddr(bytes, size, ip_port) ? NULL
                                                          : "it is no whole IP socket address";
}

size_t rs_format_stride(uint32_t format, const void *bytes)
{
    int family = rs_format_family(format);

    if (family == AF_UNSPEC)
        family = family_at(bytes);
    return family == AF_INET6 ? sizeof(struct sockaddr_in6) : sizeof(struct sockaddr_in);
}

static size_t write_text(const struct rs_ip_port *ip_port, char text[RS_FORMATTED_SIZE])
{
    char ip[RS_ADDRESS_TEXT_SIZE], scope[sizeof "%4294967295"] = "";

    rs_ip_text(&ip_port->ip, 0, ip);
    if (ip_port->scope)
        snprintf(scope, sizeof scope, "%%%u", ip_port->scope);
    if (rs_ip_is_v4(&ip_port->ip))
        snprintf(text, RS_FORMATTED_SIZE, "fi_sockaddr_in://%s:%u", ip, ip_port->port);
    else
        snprintf(text, RS_FORMATTED_SIZE, "fi_sockaddr_in6://[%s%s]:%u", ip, scope, ip_port->port);
    return strlen(text) + 1;
}

size_t rs_format_write(uint32_t format, const struct rs_ip_port *ip_port,
                       char bytes[RS_FORMATTED_SIZE])
{
    union rs_sockaddr address;
    size_t size;

    if (format == FI_ADDR_STR)
        return write_text(ip_port, bytes);
    size = rs_ip_port_to_sockaddr(ip_port, rs_format_family(format), &address);
    memcpy(bytes, &address, size);
    return size;
}

int rs_format_copy_out(uint32_t format, const struct rs_ip_port *ip_port, void *to, size_t *room)
{
    char bytes[RS_FORMATTED_SIZE];

    return room ? rs_copy_out(to, room, bytes, rs_format_write(format, ip_port, bytes))
                : -FI_EINVAL;
}

bool rs_format_store(uint32_t format, const struct rs_ip_port *ip_port, void **address,
                     size_t *size)
{
    char bytes[RS_FORMATTED_SIZE];
    size_t length = rs_format_write(format, ip_port, bytes);
    void *copy = malloc(length);

    if (!copy)
        return false;
    free(*address);
    *address = memcpy(copy, bytes, length);
    *size = length;
    return true;
}
