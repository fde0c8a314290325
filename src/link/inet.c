#include "link/inet.h"

#include <errno.h>

#include "base/net/ifaces.h"
#include "base/net/socket_buffers.h"

static int bind_new(const struct rs_driver_host *host, struct rs_ip ip, uint16_t *port, int type,
                    int protocol)
{
    struct rs_ip_port name = {ip, .port = *port};
    int fd = rs_fd_socket(rs_ip_port_family(&name), type, protocol);

    if (fd < 0)
        return fd;
    rs_socket_buffers_set(fd, host->settings);
    /* So that old connections do not keep a port from its next listener. */
    fd = rs_socket_bind(fd, &name, type != SOCK_DGRAM);
    *port = name.port;
    return fd;
}

int rs_inet_bound_socket(const struct rs_driver_host *host, struct rs_target *where, int type,
                         int protocol)
{
    static const uint8_t any_v4[4];
    int fd = bind_new(host, where->ip, &where->port, type, protocol);

    if ((fd == -EAFNOSUPPORT || fd == -EADDRNOTAVAIL) && rs_ip_is_any(&where->ip))
        fd = bind_new(host, rs_ip_from_v4(any_v4), &where->port, type, protocol);
    return fd;
}

/* NULL if routing has no choice to make. */
static const struct rs_iface *choose_source(const struct rs_ifaces *ifaces,
                                            const struct rs_target *target)
{
    const struct rs_iface *candidates[RS_IFACES_MOST];
    size_t count = 0;

    if (rs_ifaces_find(ifaces, &target->ip))
        return NULL;
    for (size_t i = 0; i < ifaces->count; i++) {
        const struct rs_iface *iface = &ifaces->entries[i];
        if (rs_ip_same_prefix(&iface->ip, &target->ip, iface->prefix) &&
            (count == 0 || candidates[0]->index != iface->index))
            candidates[count++] = iface;
    }
    return count > 1 ? candidates[target->ordinal % count] : NULL;
}

int rs_inet_connect(const struct rs_driver_host *host, int fd, const struct rs_target *target)
{
    const struct rs_iface *source = choose_source(host->ifaces, target);

    if (source) {
        union rs_sockaddr address;
        socklen_t size = rs_ip_to_sockaddr(&source->ip, 0, &address);

        rs_set_option(fd, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, 1);
        if (bind(fd, &address.any, size) != 0)
            return -errno;
    }
    return rs_socket_connect(fd, &(struct rs_ip_port){target->ip, .port = target->port});
}

int rs_inet_describe(const struct rs_driver_host *host, int fd, struct rs_link *link)
{
    union rs_sockaddr remote = {0};
    socklen_t size = sizeof remote;
    struct rs_ip_port local = {0};
    int result = rs_socket_name(fd, &local);

    if (result)
        return result;
    if (getpeername(fd, &remote.any, &size) != 0)
        return -errno;
    rs_ip_from_sockaddr(&remote.any, &link->remote_ip, NULL);
    if (rs_ip_equal(&local.ip, &link->remote_ip) || rs_ip_is_loopback(&local.ip))
        return 0;

    const struct rs_iface *iface = rs_ifaces_find(host->ifaces, &local.ip);
    link->interface = iface ? iface->index : UINT32_MAX;
    return iface || !host->settings->ifaces[0] ? 0 : -ENETUNREACH;
}
