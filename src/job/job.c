#include "job/job.h"

#include <stdio.h>

#include "base/os/fd.h"

void rs_job_init(struct ripstop_job *job, const struct rs_job_ops *ops, uint32_t rank,
                 uint32_t size)
{
    *job = (struct ripstop_job){
        .ops = ops, .rank = rank, .size = size, .fork_generation = rs_fork_generation()};
}

int ripstop_job_join(const char *name, struct ripstop_job **job)
{
    static int (*const join[])(const struct rs_job_env *, struct ripstop_job **) = {
        [RS_LAUNCHER_ALONE] = rs_alone_join,
        [RS_LAUNCHER_HAND] = rs_root_join,
        [RS_LAUNCHER_PMI1] = rs_pmi1_join,
        [RS_LAUNCHER_PMIX] = rs_pmix_join,
    };
    struct rs_job_env env;

    if (!job)
        return rs_job_fail(EINVAL, "ripstop_job_join was given no place for the job");
    int result = rs_job_env_load(name, &env);

    return result ? result : join[env.launcher](&env, job);
}

int ripstop_job_rank(const struct ripstop_job *job)
{
    return (int)job->rank;
}

int ripstop_job_size(const struct ripstop_job *job)
{
    return (int)job->size;
}

static int meet(struct ripstop_job *job, enum rs_call call, struct ripstop_blob mine,
                struct ripstop_blob **all)
{
    if (!job)
        return rs_job_fail(EINVAL, "the job is NULL");
    if (job->fork_generation != rs_fork_generation())
        return rs_job_fail(EINVAL, "a forked child cannot use its parent's job");
    if (job->error)
        return rs_job_fail(-job->error, "%s", job->error_text);
    job->error = job->ops->meet(job, call, mine, all);
    if (job->error)
        snprintf(job->error_text, sizeof job->error_text, "%s", ripstop_job_error());
    return job->error;
}

int ripstop_job_exchange(struct ripstop_job *job, const void *data, size_t size,
                         struct ripstop_blob **blobs)
{
    if (!blobs || (!data && size > 0))
        return rs_job_fail(EINVAL, "ripstop_job_exchange was given a NULL pointer");
    if (size > RS_BLOB_MOST)
        return rs_job_fail(EINVAL, "a blob of %zu bytes is over the limit of 1 GiB", size);
    return meet(job, RS_CALL_EXCHANGE, (struct ripstop_blob){data, size}, blobs);
}

int ripstop_job_barrier(struct ripstop_job *job)
{
    return meet(job, RS_CALL_BARRIER, (struct ripstop_blob){0}, NULL);
}

bool rs_job_has_failed(struct ripstop_job *job)
{
    return job->error || (job->ops->has_failed && job->ops->has_failed(job));
}

void ripstop_job_leave(struct ripstop_job *job)
{
    /* A child's copy has neither the thread nor the sockets, and its parent is still a member. */
    if (job && job->fork_generation == rs_fork_generation())
        job->ops->leave(job);
}
