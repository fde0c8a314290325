/* UDP sockets and their membership of groups. */
#include <errno.h>

#include "base/net/socket_buffers.h"
#include "base/os/fd.h"
#include "front/ofi/dgram/datagram.h"

/* The kernel never enlarges a datagram socket's buffer, and what does not fit is lost. It cuts this
 * down to net.core.rmem_max. */
#define USUAL_RECEIVE_BUFFER (4 * RS_MIB)

static int set_option(int fd, int level, int name, int value)
{
    return setsockopt(fd, level, name, &value, sizeof value) == 0 ? 0 : -errno;
}

/* A kernel that refuses any of these still carries datagrams. */
static void tune(int fd, int family, const struct rs_settings *settings)
{
    rs_socket_buffers_set(fd, settings);
    if (!settings->receive_buffer)
        set_option(fd, SOL_SOCKET, SO_RCVBUF, USUAL_RECEIVE_BUFFER);
    rs_inbox_accept_runs(fd);
    /* By default a socket also hears the groups that others on the host have joined. */
    set_option(fd, IPPROTO_IP, IP_MULTICAST_ALL, 0);
    if (family == AF_INET6) {
        set_option(fd, IPPROTO_IPV6, IPV6_MULTICAST_ALL, 0);
        set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    }
}

static int open_bound(struct rs_ip_port *ip_port, const struct rs_settings *settings, bool shared)
{
    union rs_sockaddr address;
    socklen_t length = rs_ip_port_to_sockaddr(ip_port, AF_UNSPEC, &address);
    int fd = rs_fd_socket(address.any.sa_family, SOCK_DGRAM, 0);

    if (fd < 0)
        return fd;
    tune(fd, address.any.sa_family, settings);
    if (set_option(fd, SOL_SOCKET, SO_REUSEADDR, shared) != 0 ||
        bind(fd, &address.any, length) != 0 || getsockname(fd, &address.any, &length) != 0) {
        int error = errno;

        rs_fd_close(&fd);
        return -error;
    }
    ip_port->port = ntohs(address.v4.sin_port);
    return fd;
}

int rs_udp_open(struct rs_ip_port *ip_port, const struct rs_settings *settings)
{
    return open_bound(ip_port, settings, false);
}

int rs_udp_open_for_group(const struct rs_ip_port *group, const struct rs_settings *settings)
{
    struct rs_ip_port ip_port = *group;

    return open_bound(&ip_port, settings, true);
}

static int change_membership(int fd, int change, const struct rs_ip_port *group, unsigned interface)
{
    struct group_req request = {.gr_interface = interface};
    union rs_sockaddr address;
    socklen_t length = rs_ip_port_to_sockaddr(group, AF_UNSPEC, &address);
    int level = address.any.sa_family == AF_INET ? IPPROTO_IP : IPPROTO_IPV6;

    memcpy(&request.gr_group, &address, length);
    return setsockopt(fd, level, change, &request, sizeof request) == 0 ? 0 : -errno;
}

int rs_udp_join(int fd, const struct rs_ip_port *group, unsigned interface)
{
    return change_membership(fd, MCAST_JOIN_GROUP, group, interface);
}

/* It fails only if the interface is gone, and the membership with it. */
void rs_udp_leave(int fd, const struct rs_ip_port *group, unsigned interface)
{
    change_membership(fd, MCAST_LEAVE_GROUP, group, interface);
}

int rs_udp_send_groups_through(int fd, int family, unsigned interface)
{
    struct ip_mreqn request = {.imr_ifindex = (int)interface};

    if (family == AF_INET6)
        return set_option(fd, IPPROTO_IPV6, IPV6_MULTICAST_IF, (int)interface);
    return setsockopt(fd, IPPROTO_IP, IP_MULTICAST_IF, &request, sizeof request) == 0 ? 0 : -errno;
}
