#include "front/ofi/name.h"

#include <rdma/fi_errno.h>

uint32_t rs_name_format(const struct fi_info *info)
{
    return rs_format_holds_ip_ports(info->addr_format) ? info->addr_format : FI_SOCKADDR;
}

int rs_name_read(uint32_t format, const void *bytes, size_t size, const char *call,
                 struct rs_ip_port *ip_port)
{
    const char *fault = bytes ? rs_format_read(format, bytes, size, ip_port) : "there is none";

    if (!fault && ip_port->scope)
        fault = "only datagram endpoints can use a link-local address";
    if (!fault && rs_ip_port_is_group(ip_port))
        fault = "it is a multicast address";
    if (fault)
        rs_say("%s: the address is unusable: %s", call, fault);
    return fault ? -FI_EINVAL : 0;
}

int rs_name_source(const struct fi_info *info, struct rs_ip_port *ip_port)
{
    uint32_t format = rs_name_format(info);

    if (info->src_addr)
        return rs_name_read(format, info->src_addr, info->src_addrlen, "src_addr", ip_port);
    *ip_port = rs_ip_port_any(rs_format_family(format) == AF_INET6 ? AF_INET6 : AF_INET);
    return 0;
}
