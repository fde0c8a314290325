/* A job of one, which needs nobody. */
#include <stdlib.h>

#include "job/job.h"

static int meet(struct ripstop_job *job RS_UNUSED, enum rs_call call RS_UNUSED,
                struct ripstop_blob mine, struct ripstop_blob **all)
{
    return rs_blobs_copy(&mine, 1, all);
}

static void leave(struct ripstop_job *job)
{
    free(job);
}

int rs_alone_join(const struct rs_job_env *env RS_UNUSED, struct ripstop_job **job)
{
    static const struct rs_job_ops ops = {.meet = meet, .leave = leave};
    struct ripstop_job *alone = malloc(sizeof *alone);

    if (!alone)
        return rs_job_no_memory();
    rs_job_init(alone, &ops, 0, 1);
    *job = alone;
    return 0;
}
