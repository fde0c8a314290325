/* Listening and dialling, on abstract Unix sockets, which leave no file. */
#include "link/shm/shm.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/os/fd.h"
#include "link/shm/pair.h"

static socklen_t address_of(uint64_t name, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};

    int length =
        snprintf(address->sun_path + 1, sizeof address->sun_path - 1, "ripstop-%016" PRIx64, name);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
}

/* Abstract names have no permissions: anyone can dial one, or take it first. */
static int open_with_same_user(struct rs_acceptor *acceptor, int fd, bool dialled,
                               struct rs_link **link)
{
    struct ucred peer;
    socklen_t size = sizeof peer;

    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid())
        return rs_shm_pair_open(acceptor, fd, dialled, link);
    rs_fd_close(&fd);
    return -EACCES;
}

static struct rs_link *adopt(struct rs_acceptor *acceptor, int fd)
{
    struct rs_link *link = NULL;

    return open_with_same_user(acceptor, fd, false, &link) == 0 ? link : NULL;
}

static int open_driver(struct rs_driver_host *host, struct rs_target *where,
                       struct rs_driver **driver)
{
    struct sockaddr_un address;
    socklen_t size = address_of(where->local_name, &address);
    int fd = rs_fd_socket(AF_UNIX, SOCK_STREAM, 0);

    if (fd < 0)
        return fd;
    if (bind(fd, (struct sockaddr *)&address, size) != 0)
        return rs_fd_close_with_errno(fd);
    return rs_acceptor_open(host, &rs_shm_driver, fd, adopt, driver);
}

static int dial(struct rs_driver *driver, const struct rs_target *target, struct rs_link **link)
{
    struct rs_acceptor *acceptor = rs_acceptor_of(driver);
    struct sockaddr_un address;
    socklen_t size = address_of(target->local_name, &address);
    int fd = rs_acceptor_socket(acceptor, AF_UNIX, SOCK_STREAM, 0);

    if (fd < 0)
        return fd;
    if (connect(fd, (struct sockaddr *)&address, size) != 0)
        return rs_fd_close_with_errno(fd);
    return open_with_same_user(acceptor, fd, true, link);
}

const struct rs_driver_ops rs_shm_driver = {
    .open = open_driver,
    .dial = dial,
    .close = rs_acceptor_close,
};
