/* What the ways of joining a job have in common. Failures here and throughout this folder are
 * negative errno values, with the text of job/error.h set unless a contract says otherwise. */
#ifndef RS_JOB_JOB_H
#define RS_JOB_JOB_H

#include "job/env.h"
#include "job/error.h"
#include "job/round.h"

struct rs_job_ops {
    /* One round. `all` is NULL if the caller does not want the blobs. */
    int (*meet)(struct ripstop_job *job, enum rs_call call, struct ripstop_blob mine,
                struct ripstop_blob **all);
    /* Frees the job, whether or not it has failed. */
    void (*leave)(struct ripstop_job *job);
    /* Between rounds. NULL where a launcher ends the job itself. */
    bool (*has_failed)(struct ripstop_job *job);
};

struct ripstop_job {
    const struct rs_job_ops *ops;
    uint32_t rank, size;
    unsigned fork_generation;
    int error; /* the one that ended the job, or 0 */
    char error_text[RS_JOB_ERROR_SIZE];
};

void rs_job_init(struct ripstop_job *job, const struct rs_job_ops *ops, uint32_t rank,
                 uint32_t size);

/* Whether it is already known that the next collective call will fail at once. It does not wait,
 * and sets no text. */
bool rs_job_has_failed(struct ripstop_job *job);

/* One for each enum rs_launcher. */
int rs_alone_join(const struct rs_job_env *env, struct ripstop_job **job);
int rs_root_join(const struct rs_job_env *env, struct ripstop_job **job);
int rs_pmi1_join(const struct rs_job_env *env, struct ripstop_job **job);
int rs_pmix_join(const struct rs_job_env *env, struct ripstop_job **job);

#endif
