/* Rounds over a launcher's store of keys and values. Each member puts its call and its blob, all
 * pass a fence, and each gets those of the others. Even a barrier and leaving go this way, so that
 * a member in another call is named instead of waited for. */
#ifndef RS_JOB_PMI_STORE_H
#define RS_JOB_PMI_STORE_H

#include "job/bytes.h"
#include "job/job.h"

struct rs_store;

struct rs_store_ops {
    /* This member's value for the current round, which is never empty. */
    int (*put)(struct rs_store *store, const struct rs_bytes *value);
    /* Returns -ETIME, with no text, at the deadline. */
    int (*fence)(struct rs_store *store, rs_time deadline);
    /* Appends a member's value for the current round. */
    int (*get)(struct rs_store *store, uint32_t rank, struct rs_bytes *value);
    /* After the first fence has timed out: marks who has not come, or nobody if it cannot tell. */
    void (*find_missing)(struct rs_store *store, bool *missing);
    /* Takes leave of the launcher, and frees the store. */
    void (*close)(struct rs_store *store);
};

struct rs_store {
    struct ripstop_job job;
    const struct rs_store_ops *ops;
    rs_time timeout;
    uint64_t round;
};

/* Fails if this process has used a launcher before, as keys cannot be put twice. */
int rs_store_claim_launcher(void);

void rs_store_init(struct rs_store *store, const struct rs_store_ops *ops, uint32_t rank,
                   uint32_t size, rs_time timeout);

/* Waits until all have joined, and gives the job. On failure, closes the store. */
int rs_store_join(struct rs_store *store, struct ripstop_job **job);

#endif
