#include "front/ofi/name.h"

#include <rdma/fi_errno.h>

uint32_t rs_name_format(const struct fi_info *info)
{
    return rs_format_holds_ip_ports(info->addr_format) ? info->addr_format : FI_SOCKADDR;
}

int rs_name_read(uint32_t format, const void *bytes, size_t size, const char *call,
                 struct rs_ip_port *place)
{
    const char *fault = bytes ? rs_format_read(format, bytes, size, place) : "there is none";

    if (!fault && place->scope)
        fault = "only datagram endpoints can use a link-local address";
    if (!fault && rs_ip_port_is_group(place))
        fault = "it is a multicast address";
    if (fault)
        rs_say("%s: the address is unusable: %s", call, fault);
    return fault ? -FI_EINVAL : 0;
}

int rs_name_source(const struct fi_info *info, struct rs_ip_port *place)
{
    uint32_t format = rs_name_format(info);

    if (info->src_addr)
        return rs_name_read(format, info->src_addr, info->src_addrlen, "src_addr", place);
    *place = rs_ip_port_any(rs_format_family(format) == AF_INET6 ? AF_INET6 : AF_INET);
    return 0;
}

static bool is_at(const struct rs_listener *listener, const struct rs_ip_port *place)
{
    struct rs_ip_port name = rs_listener_name(listener);

    return place->port == name.port &&
           (rs_ip_equal(&place->ip, &listener->ip) || rs_ip_equal(&place->ip, &name.ip));
}

int rs_name_move(struct rs_listener **listener, struct rs_worker *worker,
                 const struct rs_ip_port *place)
{
    if (*listener && is_at(*listener, place))
        return 0;

    struct rs_listener *moved = malloc(sizeof *moved);
    int result = moved ? rs_listener_open_at(moved, worker, place) : -FI_ENOMEM;
    if (result < 0) {
        free(moved);
        return result;
    }
    rs_name_drop(listener);
    *listener = moved;
    return 0;
}

void rs_name_drop(struct rs_listener **listener)
{
    if (*listener)
        rs_listener_close(*listener);
    free(*listener);
    *listener = NULL;
}
