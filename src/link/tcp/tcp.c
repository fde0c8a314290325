/* Listening and dialling. */
#include "link/tcp/tcp.h"

#include <netinet/tcp.h>

#include "base/net/socket_buffers.h"
#include "base/os/fd.h"
#include "link/inet.h"
#include "link/tcp/connection.h"

/* In seconds. Often enough for a forgetful NAT, and for a rank that only waits to learn soon that
 * its link is dead. Ending a link is cheap: the channel dials again. */
enum { KEEPALIVE_IDLE = 2, KEEPALIVE_INTERVAL = 1, KEEPALIVE_PROBES = 3 };

/* Accepted sockets inherit these from the listener. */
static void tune(int fd)
{
    rs_set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    rs_set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, KEEPALIVE_IDLE);
    rs_set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, KEEPALIVE_INTERVAL);
    rs_set_option(fd, IPPROTO_TCP, TCP_KEEPCNT, KEEPALIVE_PROBES);
    rs_set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
}

static struct rs_link *adopt(struct rs_acceptor *acceptor, int fd)
{
    struct rs_link *link;

    return rs_tcp_connection_open(acceptor, fd, true, &link) == 0 ? link : NULL;
}

static int open_driver(struct rs_driver_host *host, struct rs_target *where,
                       struct rs_driver **driver)
{
    int fd = rs_inet_bound_socket(host, where, SOCK_STREAM, IPPROTO_TCP);

    if (fd < 0)
        return fd;
    tune(fd);
    return rs_acceptor_open(host, &rs_tcp_driver, fd, adopt, driver);
}

static int dial(struct rs_driver *driver, const struct rs_target *target, struct rs_link **link)
{
    struct rs_acceptor *acceptor = rs_acceptor_of(driver);
    int family = rs_ip_is_v4(&target->ip) ? AF_INET : AF_INET6;
    int fd = rs_acceptor_socket(acceptor, family, SOCK_STREAM, IPPROTO_TCP);

    if (fd < 0)
        return fd;
    tune(fd);
    rs_socket_buffers_set(fd, acceptor->host->settings);

    int result = rs_inet_connect(acceptor->host, fd, target);
    if (result) {
        rs_fd_close(&fd);
        return result;
    }
    return rs_tcp_connection_open(acceptor, fd, false, link);
}

const struct rs_driver_ops rs_tcp_driver = {
    .open = open_driver,
    .dial = dial,
    .move = rs_acceptor_move,
    .close = rs_acceptor_close,
};
