#include "job/pmi/store.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "base/os/clock.h"
#include "job/root/message.h"
#include "wire/codec.h"

/* A value is the protocol's version, the call, and the blob. */
static int put(struct rs_store *store, enum rs_call call, struct ripstop_blob blob)
{
    const uint8_t head[] = {RS_JOB_PROTOCOL, (uint8_t)call};
    struct rs_bytes value = {0};
    bool built =
        rs_bytes_append(&value, head, sizeof head) && rs_bytes_append(&value, blob.data, blob.size);
    int result = built ? store->ops->put(store, &value) : rs_job_no_memory();

    rs_bytes_free(&value);
    return result;
}

static int read_value(const struct rs_store *store, uint32_t rank, enum rs_call call,
                      const struct rs_bytes *value, struct ripstop_blob *blob)
{
    struct rs_reader reader = rs_reader_of(value->data, value->size);
    unsigned version = rs_get_u8(&reader);
    unsigned theirs = rs_get_u8(&reader);

    if (!reader.overrun && version != RS_JOB_PROTOCOL)
        return rs_job_fail(EPROTO, "rank %u speaks job protocol %u, and this library %u", rank,
                           version, RS_JOB_PROTOCOL);
    if (reader.overrun || theirs >= RS_CALLS)
        return rs_job_fail(EPROTO, "rank %u broke the job protocol", rank);
    if (theirs == RS_CALL_LEAVE)
        return rs_job_fail(ECONNRESET, "rank %u has left the job", rank);
    if (theirs != call)
        return rs_job_fail(EINVAL, "rank %u is in %s while rank %u is in %s", rank,
                           rs_call_name((enum rs_call)theirs), store->job.rank, rs_call_name(call));
    *blob = (struct ripstop_blob){reader.next, reader.left};
    return 0;
}

static int get_all(struct rs_store *store, enum rs_call call, struct ripstop_blob **all)
{
    uint32_t size = store->job.size;
    struct rs_bytes *values = calloc(size, sizeof *values);
    struct ripstop_blob *views = calloc(size, sizeof *views);
    int result = values && views ? 0 : rs_job_no_memory();

    for (uint32_t rank = 0; result == 0 && rank < size; rank++) {
        result = store->ops->get(store, rank, &values[rank]);
        if (result == 0)
            result = read_value(store, rank, call, &values[rank], &views[rank]);
    }
    if (result == 0)
        result = rs_blobs_copy(views, size, all);
    for (uint32_t rank = 0; values && rank < size; rank++)
        rs_bytes_free(&values[rank]);
    free(values);
    free(views);
    return result;
}

static int enter(struct rs_store *store, enum rs_call call, struct ripstop_blob mine,
                 rs_time deadline)
{
    store->round++;
    int result = put(store, call, mine);

    return result ? result : store->ops->fence(store, deadline);
}

static int meet(struct ripstop_job *job, enum rs_call call, struct ripstop_blob mine,
                struct ripstop_blob **all)
{
    struct rs_store *store = rs_container_of(job, struct rs_store, job);
    int result = enter(store, call, mine, RS_NEVER);

    return result ? result : get_all(store, call, all);
}

static void leave(struct ripstop_job *job)
{
    struct rs_store *store = rs_container_of(job, struct rs_store, job);

    if (!job->error)
        enter(store, RS_CALL_LEAVE, (struct ripstop_blob){0}, rs_now() + store->timeout);
    store->ops->close(store);
}

static int explain_missing(struct rs_store *store)
{
    bool *missing = calloc(store->job.size, sizeof *missing);
    char ranks[RS_RANKS_TEXT_SIZE];
    size_t count = 0;

    if (missing) {
        store->ops->find_missing(store, missing);
        count = rs_ranks_text(missing, store->job.size, ranks);
    }
    free(missing);
    if (count == 0)
        return rs_job_fail(ETIMEDOUT, "a member did not join in time (RIPSTOP_TIMEOUT), and the "
                                      "launcher cannot tell which");
    return rs_job_fail(ETIMEDOUT, "%s of %u did not join in time (RIPSTOP_TIMEOUT)", ranks,
                       store->job.size);
}

int rs_store_claim_launcher(void)
{
    static atomic_flag claimed = ATOMIC_FLAG_INIT;

    if (atomic_flag_test_and_set(&claimed))
        return rs_job_fail(EINVAL, "under a launcher, a process can join its job only once");
    return 0;
}

void rs_store_init(struct rs_store *store, const struct rs_store_ops *ops, uint32_t rank,
                   uint32_t size, rs_time timeout)
{
    static const struct rs_job_ops job_ops = {.meet = meet, .leave = leave};

    *store = (struct rs_store){.ops = ops, .timeout = timeout};
    rs_job_init(&store->job, &job_ops, rank, size);
}

int rs_store_join(struct rs_store *store, struct ripstop_job **job)
{
    int result = enter(store, RS_CALL_JOIN, (struct ripstop_blob){0}, rs_now() + store->timeout);

    if (result == -ETIME)
        result = explain_missing(store);
    if (result)
        store->ops->close(store);
    else
        *job = &store->job;
    return result;
}
