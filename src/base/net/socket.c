#include "base/net/socket.h"

#include <errno.h>

int rs_set_option(int fd, int level, int name, int value)
{
    return setsockopt(fd, level, name, &value, sizeof value) == 0 ? 0 : -errno;
}

int rs_socket_name(int fd, struct rs_ip_port *name)
{
    union rs_sockaddr address = {0};
    socklen_t size = sizeof address;

    if (getsockname(fd, &address.any, &size) != 0)
        return -errno;
    return rs_ip_port_from_sockaddr(&address, size, name) ? 0 : -EAFNOSUPPORT;
}

int rs_socket_bind(int fd, struct rs_ip_port *name, bool reuses_address)
{
    union rs_sockaddr address;
    socklen_t size = rs_ip_port_to_sockaddr(name, AF_UNSPEC, &address);

    if (address.any.sa_family == AF_INET6)
        rs_set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    if (reuses_address)
        rs_set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
    if (bind(fd, &address.any, size) != 0 || getsockname(fd, &address.any, &size) != 0)
        return rs_fd_close_with_errno(fd);
    name->port = ntohs(address.v4.sin_port);
    return fd;
}

int rs_socket_connect(int fd, const struct rs_ip_port *to)
{
    union rs_sockaddr address;
    socklen_t size = rs_ip_port_to_sockaddr(to, AF_UNSPEC, &address);

    return connect(fd, &address.any, size) == 0 || errno == EINPROGRESS ? 0 : -errno;
}
