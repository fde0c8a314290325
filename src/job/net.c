#include "job/net.h"

#include <errno.h>
#include <limits.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <string.h>

#include "base/net/socket.h"
#include "base/os/clock.h"

enum { KEEPALIVES_MOST = 127 }; /* the kernel's limit */

/* For one that dials too: the port that the kernel picks must not keep a root from listening there.
 */
static int reusable_socket(const struct rs_ip *ip)
{
    int fd = rs_fd_socket(rs_ip_is_v4(ip) ? AF_INET : AF_INET6, SOCK_STREAM, 0);

    if (fd >= 0) {
        rs_set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
        rs_set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    }
    return fd;
}

static int listen_at(const struct rs_ip *ip, uint16_t wanted, uint16_t *port)
{
    struct rs_ip_port name = {*ip, .port = wanted};
    int fd = reusable_socket(ip);

    if (fd >= 0)
        fd = rs_socket_bind(fd, &name, true);
    *port = name.port;
    return fd < 0 || listen(fd, INT_MAX) == 0 ? fd : rs_fd_close_with_errno(fd);
}

int rs_net_listen(const struct rs_ip *ip, uint16_t first, uint16_t last, uint16_t *port)
{
    struct rs_ip any_v4 = rs_ip_from_v4((const uint8_t[4]){0});
    int fd = -EADDRINUSE;

    for (unsigned wanted = first; wanted <= last && fd == -EADDRINUSE; wanted++) {
        fd = listen_at(ip, (uint16_t)wanted, port);
        if (fd == -EAFNOSUPPORT && rs_ip_is_any(ip))
            fd = listen_at(&any_v4, (uint16_t)wanted, port);
    }
    return fd;
}

int rs_net_dial(const struct rs_ip *ip, uint16_t port)
{
    int fd = reusable_socket(ip);

    if (fd >= 0 && rs_socket_connect(fd, &(struct rs_ip_port){*ip, .port = port}) != 0)
        return rs_fd_close_with_errno(fd);
    return fd;
}

/* TCP allows it when the kernel happens to pick the dialled port for this end too. */
static bool reached_itself(int fd)
{
    union rs_sockaddr here, there;
    socklen_t here_length = sizeof here, there_length = sizeof there;

    return getsockname(fd, &here.any, &here_length) == 0 &&
           getpeername(fd, &there.any, &there_length) == 0 && here_length == there_length &&
           memcmp(&here, &there, here_length) == 0;
}

int rs_net_dial_result(int fd)
{
    int error = 0;
    socklen_t length = sizeof error;

    if (getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &length) != 0)
        return -errno;
    return error == 0 && reached_itself(fd) ? -ECONNREFUSED : -error;
}

rs_time rs_net_look_interval(rs_time timeout)
{
    return rs_clamp(timeout / RS_SECOND / 6, 1, 600) * RS_SECOND;
}

/* Not TCP_USER_TIMEOUT, which also ends a connection whose peer answers but does not read. */
void rs_net_watch(int fd, rs_time timeout)
{
    int interval = (int)(rs_net_look_interval(timeout) / RS_SECOND);
    uint64_t probes = timeout / rs_net_look_interval(timeout);

    rs_set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
    rs_set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, interval);
    rs_set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, interval);
    rs_set_option(fd, IPPROTO_TCP, TCP_KEEPCNT, (int)rs_clamp(probes, 2, KEEPALIVES_MOST));
}

bool rs_net_is_silent(int fd, rs_time timeout)
{
    struct tcp_info info = {0};
    socklen_t size = sizeof info;

    /* Probes of a closed window come up to two minutes apart, and one may just be on its way. */
    return getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &size) == 0 &&
           info.tcpi_probes + info.tcpi_retransmits >= 2 &&
           info.tcpi_last_ack_recv * RS_MILLISECOND >= timeout;
}

static ssize_t moved_or_error(ssize_t result)
{
    if (result >= 0)
        return result;
    return errno == EAGAIN || errno == EINTR ? 0 : -errno;
}

ssize_t rs_net_read(int fd, void *data, size_t size)
{
    ssize_t result = recv(fd, data, size, MSG_DONTWAIT);

    return result == 0 ? -EPIPE : moved_or_error(result);
}

ssize_t rs_net_write(int fd, const void *data, size_t size)
{
    return moved_or_error(send(fd, data, size, MSG_DONTWAIT | MSG_NOSIGNAL));
}

int rs_net_wait(int fd, short events, rs_time deadline)
{
    struct pollfd watch = {.fd = fd, .events = events};

    for (;;) {
        int ready = poll(&watch, 1, rs_poll_timeout(deadline));

        if (ready > 0)
            return 0;
        if (ready < 0 && errno != EINTR)
            return -errno;
        if (rs_now() >= deadline)
            return -ETIME;
    }
}
