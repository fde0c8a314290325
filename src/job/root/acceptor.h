/* A listening socket and the clients who have not yet said who they are. A client that sends
 * anything but a hello with the right pass is dropped, as is one that takes too long, and the
 * oldest makes way when there are too many. */
#ifndef RS_JOB_ROOT_ACCEPTOR_H
#define RS_JOB_ROOT_ACCEPTOR_H

#include <poll.h>

#include "base/net/address.h"
#include "job/root/conn.h"

struct rs_pending_client {
    struct rs_conn conn;
    rs_time deadline;
};

struct rs_job_acceptor {
    int listener;
    uint16_t port;
    struct rs_greeting greeting; /* the owner may change it at any time */
    uint8_t pass[RS_PASS_SIZE];
    struct rs_key key;     /* the owner sets it before the first turn */
    rs_time resting_until; /* after a failed accept, which would otherwise spin */
    size_t count, room;
    struct rs_pending_client *clients; /* oldest first; some may be closed */
};

/* Listens as rs_net_listen does, with room for the expected clients and some strangers. The
 * greeting gets the name and a random ID. */
int rs_job_acceptor_open(const struct rs_ip *ip, uint16_t first, uint16_t last, const char *name,
                         size_t expected, struct rs_job_acceptor **acceptor);
/* The acceptor may be NULL. */
void rs_job_acceptor_close(struct rs_job_acceptor *acceptor);

/* One turn of a poll loop is a watch, the poll, every hello there is, and then a greet. */

/* Fills at most room + 1 entries, returns how many, and brings the deadline forward if need be. */
size_t rs_job_acceptor_watch(struct rs_job_acceptor *acceptor, struct pollfd *watches,
                             rs_time *deadline);
/* Hands over the next client whose hello has come. */
bool rs_job_acceptor_next(struct rs_job_acceptor *acceptor, struct pollfd *watches,
                          struct rs_conn *conn, struct rs_hello *hello);
void rs_job_acceptor_greet(struct rs_job_acceptor *acceptor);

#endif
