/* MPI's waits. Ours are shorter for the usual case, and let a blocked thread nap. Whatever is out
 * of the ordinary is left to Open MPI's own, which also take turns among threads. */
#include "front/ompi/pml/request.h"

static struct rs_ompi_waits theirs;

#define WHILE_BLOCKED(call)                                     \
    __extension__({                                             \
        struct rs_patience patience_ = {0};                     \
        struct rs_patience *before_ = rs_pml_block(&patience_); \
        int result_ = (rs_pml_flush(), (call));                 \
        rs_pml_block(before_);                                  \
        result_;                                                \
    })

RS_INLINE void flush(void)
{
    if (rs_rank.has_sent)
        rs_pml_flush();
}

/* MPI_Wait leaves the error alone. */
RS_INLINE void copy_status(struct rs_ompi_status *to, const struct rs_ompi_status *from)
{
    to->source = from->source;
    to->tag = from->tag;
    to->cancelled = from->cancelled;
    to->size = from->size;
}

RS_INLINE bool is_ours(const struct rs_ompi_request *request)
{
    return request->free == rs_pml_request_free;
}

RS_INLINE void spin(struct rs_ompi_request *request)
{
    struct rs_patience patience = {0};

    while (!rs_pml_is_complete(request))
        rs_pml_wait_step(&patience);
}

static RS_NOINLINE int wait_their_way(struct rs_ompi_request **handle,
                                      struct rs_ompi_status *status)
{
    return WHILE_BLOCKED(theirs.one(handle, status));
}

int rs_pml_finish(struct rs_pml_request *request, struct rs_ompi_status *status)
{
    if (rs_unlikely(rs_rank.threaded)) {
        /* So that their wait does not free it. */
        request->base.persistent = true;
        wait_their_way(&(struct rs_ompi_request *){&request->base}, NULL);
    } else {
        spin(&request->base);
    }

    int error = request->base.status.error;
    if (status)
        copy_status(status, &request->base.status);
    rs_pml_request_release(request);
    return error;
}

/* For one that is active and has succeeded. */
RS_INLINE void retire_ours(struct rs_ompi_request **handle)
{
    struct rs_ompi_request *request = *handle;

    if (rs_unlikely(request->persistent)) {
        request->state = RS_OMPI_INACTIVE;
        return;
    }
    *handle = rs_ompi.null_request;
    rs_pml_request_release(rs_container_of(request, struct rs_pml_request, base));
}

RS_INLINE bool is_ordinary(const struct rs_ompi_request *request)
{
    return request == rs_ompi.done_request ||
           (is_ours(request) && request->state == RS_OMPI_ACTIVE);
}

int rs_pml_wait(struct rs_ompi_request **handle, struct rs_ompi_status *status)
{
    struct rs_ompi_request *request = *handle;

    if (rs_unlikely(rs_rank.threaded || !is_ordinary(request)))
        return wait_their_way(handle, status);
    flush();
    spin(request);
    if (rs_unlikely(request->status.error))
        return wait_their_way(handle, status);
    if (status)
        copy_status(status, &request->status);
    if (request == rs_ompi.done_request)
        *handle = rs_ompi.null_request;
    else
        retire_ours(handle);
    return 0;
}

/* False if it is not ordinary, or if any request has failed since the wait began. */
RS_INLINE bool await(struct rs_ompi_request *request, unsigned failures)
{
    if (rs_unlikely(!is_ours(request) || request->state != RS_OMPI_ACTIVE))
        return false;
    if (!rs_pml_is_complete(request)) {
        struct rs_patience patience = {0};

        while (!rs_pml_is_complete(request) && rs_likely(rs_rank.failures == failures))
            rs_pml_wait_step(&patience);
        if (rs_unlikely(rs_rank.failures != failures))
            return false;
    }
    return !request->status.error;
}

/* Returns how many it has retired, from the first on. */
RS_INLINE size_t retire_in_order(size_t count, struct rs_ompi_request **requests,
                                 struct rs_ompi_status *statuses)
{
    struct rs_ompi_request *none = rs_ompi.null_request, *done = rs_ompi.done_request;
    unsigned failures = rs_rank.failures;

    for (size_t i = 0; i < count; i++) {
        struct rs_ompi_request *request = requests[i];
        bool is_shared = request == done || request == none;

        if (!is_shared && !await(request, failures))
            return i;
        if (statuses)
            statuses[i] = request->status;
        if (is_shared)
            requests[i] = none;
        else
            retire_ours(&requests[i]);
    }
    return count;
}

static bool has_failed(struct rs_ompi_request *request)
{
    return is_ours(request) && request->state == RS_OMPI_ACTIVE && rs_pml_is_complete(request) &&
           request->status.error;
}

/* Open MPI 4's own wait hangs if a request has failed before it begins. */
static int report_failures(size_t count, struct rs_ompi_request **requests,
                           struct rs_ompi_status *statuses)
{
    for (size_t i = 0; i < count; i++) {
        int error = rs_pml_is_complete(requests[i])
                        ? theirs.one(&requests[i], statuses ? &statuses[i] : NULL)
                        : RS_MPI_ERR_PENDING;
        if (statuses)
            statuses[i].error = error;
    }
    return RS_MPI_ERR_IN_STATUS;
}

static int wait_all_unless_failed(size_t count, struct rs_ompi_request **requests,
                                  struct rs_ompi_status *statuses)
{
    for (size_t i = 0; i < count; i++)
        if (has_failed(requests[i]))
            return report_failures(count, requests, statuses);
    return theirs.all(count, requests, statuses);
}

static RS_NOINLINE int wait_all_their_way(size_t count, struct rs_ompi_request **requests,
                                          struct rs_ompi_status *statuses)
{
    return WHILE_BLOCKED(wait_all_unless_failed(count, requests, statuses));
}

static int wait_all(size_t count, struct rs_ompi_request **requests,
                    struct rs_ompi_status *statuses)
{
    if (rs_unlikely(rs_rank.threaded))
        return wait_all_their_way(count, requests, statuses);
    flush();

    size_t done = statuses ? retire_in_order(count, requests, statuses)
                           : retire_in_order(count, requests, NULL);
    return rs_likely(done == count) ? 0
                                    : wait_all_their_way(count - done, requests + done,
                                                         statuses ? statuses + done : NULL);
}

static int wait_any(size_t count, struct rs_ompi_request **requests, int *index,
                    struct rs_ompi_status *status)
{
    return WHILE_BLOCKED(theirs.any(count, requests, index, status));
}

static int wait_some(size_t count, struct rs_ompi_request **requests, int *done, int *indexes,
                     struct rs_ompi_status *statuses)
{
    return WHILE_BLOCKED(theirs.some(count, requests, done, indexes, statuses));
}

void rs_pml_take_waits(bool take)
{
    struct rs_ompi_waits *waits = rs_ompi.waits;

    if (!take) {
        *waits = theirs;
        return;
    }
    theirs = *waits;
    waits->one = rs_pml_wait;
    waits->any = wait_any;
    waits->all = wait_all;
    waits->some = wait_some;
}
