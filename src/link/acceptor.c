#include "link/acceptor.h"

#include <errno.h>
#include <stdlib.h>

#include "base/os/fd.h"

enum { ACCEPTS_AT_ONCE = 16 };

static void accept_some(struct rs_watch *watch, RS_UNUSED uint32_t events)
{
    struct rs_acceptor *acceptor = rs_container_of(watch, struct rs_acceptor, watch);
    struct rs_driver_host *host = acceptor->host;

    for (int i = 0; i < ACCEPTS_AT_ONCE; i++) {
        int fd = rs_fd_accept(watch->fd);
        if (fd == -EAGAIN)
            return;

        bool short_of_descriptors = rs_fd_runs_short(fd, acceptor->links);
        struct rs_link *link = fd >= 0 ? acceptor->adopt(acceptor, fd) : NULL;
        if (link)
            host->accepted(host, link);
        if (short_of_descriptors)
            host->crowded(host);
        /* The listener stays readable after such an error, and we must not spin on it. */
        if (short_of_descriptors || (fd < 0 && fd != -ECONNABORTED)) {
            rs_reactor_pause(host->reactor, watch);
            return;
        }
    }
}

int rs_acceptor_open(struct rs_driver_host *host, const struct rs_driver_ops *ops, int fd,
                     struct rs_link *(*adopt)(struct rs_acceptor *acceptor, int fd),
                     struct rs_driver **driver)
{
    struct rs_acceptor *acceptor = malloc(sizeof *acceptor);

    if (!acceptor) {
        rs_fd_close(&fd);
        return -ENOMEM;
    }
    *acceptor = (struct rs_acceptor){.driver.ops = ops, .host = host, .adopt = adopt};
    rs_watch_init(&acceptor->watch, fd, accept_some);

    int result = listen(fd, SOMAXCONN) == 0
                     ? rs_reactor_watch(host->reactor, &acceptor->watch, EPOLLIN)
                     : -errno;
    if (result)
        rs_acceptor_close(&acceptor->driver);
    else
        *driver = &acceptor->driver;
    return result;
}

int rs_acceptor_move(struct rs_driver *driver, struct rs_driver_host *host)
{
    struct rs_acceptor *acceptor = rs_acceptor_of(driver);
    int result = rs_reactor_watch(acceptor->host->reactor, &acceptor->watch, 0);

    if (result)
        return result;
    /* It may have been paused. */
    rs_list_remove(&acceptor->watch.in_reactor);
    acceptor->host = host;
    return rs_reactor_watch(host->reactor, &acceptor->watch, EPOLLIN);
}

void rs_acceptor_close(struct rs_driver *driver)
{
    struct rs_acceptor *acceptor = rs_acceptor_of(driver);

    rs_reactor_close(acceptor->host->reactor, &acceptor->watch, free, acceptor);
}

int rs_acceptor_socket(struct rs_acceptor *acceptor, int family, int type, int protocol)
{
    int fd = rs_fd_socket(family, type, protocol);

    if (!rs_fd_runs_short(fd, acceptor->links))
        return fd;
    rs_fd_close(&fd);
    acceptor->host->crowded(acceptor->host);
    return -EMFILE;
}
