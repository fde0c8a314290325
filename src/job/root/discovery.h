/* Finds a job's root among a few addresses and ports. All are tried at once and again until the
 * deadline, since the root may not have started, and other programs may hold some of the ports and
 * never answer. Nothing is sent to any of them: a root speaks first. */
#ifndef RS_JOB_ROOT_DISCOVERY_H
#define RS_JOB_ROOT_DISCOVERY_H

#include "base/net/address.h"
#include "job/root/conn.h"

enum { RS_SEARCH_ADDRESSES_MOST = 8 };

struct rs_search {
    size_t count;
    struct rs_ip ips[RS_SEARCH_ADDRESSES_MOST];
    uint16_t first_port, last_port; /* at most RS_ROOT_PORTS of them */
    char name[RS_JOB_NAME_SIZE];
    struct rs_key key;
    rs_time deadline;
    /* For a root that looks for a rival. */
    const struct rs_greeting *own; /* passed over; may be NULL */
    int stop_fd;                   /* the search ends once this is readable; may be -1 */
};

/* Returns 0 with a connection that has been greeted by a job of that name which has not started.
 * Otherwise -ETIMEDOUT, with the most telling thing that was seen as the text, or -ECANCELED. */
int rs_find_root(const struct rs_search *search, struct rs_conn *conn);

#endif
