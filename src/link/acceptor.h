/* A driver that listens on one socket and has a socket per link. It shares out descriptors. */
#ifndef RS_LINK_ACCEPTOR_H
#define RS_LINK_ACCEPTOR_H

#include "link/link.h"
#include "link/reactor.h"

struct rs_acceptor {
    struct rs_driver driver;
    struct rs_driver_host *host;
    struct rs_watch watch;
    /* Makes a link of an accepted socket, or closes that and returns NULL. */
    struct rs_link *(*adopt)(struct rs_acceptor *acceptor, int fd);
    size_t links; /* kept by the driver */
};

/* Listens on a bound socket, which it takes even on failure. Returns 0 or a negative errno. */
int rs_acceptor_open(struct rs_driver_host *host, const struct rs_driver_ops *ops, int fd,
                     struct rs_link *(*adopt)(struct rs_acceptor *acceptor, int fd),
                     struct rs_driver **driver);
int rs_acceptor_move(struct rs_driver *driver, struct rs_driver_host *host);
void rs_acceptor_close(struct rs_driver *driver);

/* A socket to dial with, or a negative errno. The last descriptors are left for peers that dial us:
 * if two processes had spent all theirs on dialling each other, neither could accept. */
int rs_acceptor_socket(struct rs_acceptor *acceptor, int family, int type, int protocol);

static inline struct rs_acceptor *rs_acceptor_of(struct rs_driver *driver)
{
    return rs_container_of(driver, struct rs_acceptor, driver);
}

#endif
