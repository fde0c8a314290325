/* The listener that answers `ripstop status`. It is the progress thread's, and never waits for a
 * client. */
#ifndef RS_CORE_STATUS_H
#define RS_CORE_STATUS_H

#include "base/list.h"

enum { RS_STATUS_CLIENTS_MOST = 4, RS_STATUS_JOB_SIZE = 128 };

struct rs_status {
    int listener; /* -1 if there is none */
    int epoll;
    /* From the environment, which the progress thread cannot safely read. */
    struct rs_status_place {
        long rank;                    /* negative unless the launcher gave one */
        uint64_t size;                /* 0 unless it did */
        char job[RS_STATUS_JOB_SIZE]; /* may be empty */
        bool all_traffic;
    } place;
    /* Those who have yet to take all of their answer. A newcomer takes the slots in turn. */
    struct rs_status_client {
        int fd;
        char *answer; /* NULL in a free slot */
        size_t size, sent;
    } clients[RS_STATUS_CLIENTS_MOST];
    unsigned next_slot;
};

/* All its events in that set carry the listener's descriptor. A process can do without it, so a
 * failure only leaves `listener` at -1. */
void rs_status_open(struct rs_status *status, int epoll);
void rs_status_close(struct rs_status *status);
/* After one of its events. It takes the lock of each of the progress thread's workers in turn. */
void rs_status_serve(struct rs_status *status, const struct rs_list *workers);

#endif
