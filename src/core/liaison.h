/* A worker's line to `ripstop launch`, for the memos of wire/memo.h. A job can do without it, so no
 * failure is reported. All calls but the first and last need the worker's lock. */
#ifndef RS_CORE_LIAISON_H
#define RS_CORE_LIAISON_H

#include "link/reactor.h"
#include "wire/memo.h"

struct rs_worker;

struct rs_liaison {
    struct rs_watch watch;
    bool is_open, all_tallies;
};

/* Does nothing outside such a job. */
void rs_liaison_open(struct rs_worker *worker);
/* The endpoint with this card takes hails from now on. */
void rs_liaison_announce(struct rs_worker *worker, const struct rs_card *card);
void rs_liaison_close(struct rs_worker *worker);

#endif
