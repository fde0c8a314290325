/* MPI's waits. Ours are shorter for the usual case, and let a blocked thread nap. Whatever is out
 * of the ordinary is left to Open MPI's own, which also take turns among threads. */
#include "front/ompi/pml/request.h"

static struct rs_ompi_waits theirs;

#define WHILE_BLOCKED(call)                                                   \
    __extension__({                                                           \
        struct rs_patience patience_ = {0};                                   \
        struct rs_patience *before_ = rs_pml_block(&patience_);               \
        int result_ = (rs_pml_flush(), (call));                               \
        rs_pml_block(before_);                                                \
        result_;                                                              \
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

/* For one that is ours or the finished one, and is active and has succeeded. */
RS_INLINE void retire(struct rs_ompi_request **handle)
{
    struct rs_ompi_request *request = *handle;

    if (rs_unlikely(request->persistent)) {
        request->state = RS_OMPI_INACTIVE;
        return;
    }
    *handle = rs_ompi.null_request;
    if (request != rs_ompi.done_request)
        rs_pml_request_release(rs_container_of(request, struct rs_pml_request, base));
}

RS_INLINE bool is_ordinary(const struct rs_ompi_request *request)
{
    return request == rs_ompi.done_request || (is_ours(request) && request->state == RS_OMPI_ACTIVE);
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
    retire(handle);
    return 0;
}

/* False if one is not ordinary, or has failed. */
RS_INLINE bool await_all(size_t count, struct rs_ompi_request **requests)
{
    struct rs_patience patience = {0};
    unsigned failures = rs_rank.failures;

    for (size_t i = 0; i < count; i++) {
        struct rs_ompi_request *request = requests[i];

        if (request == rs_ompi.done_request || request == rs_ompi.null_request)
            continue;
        if (rs_unlikely(!is_ordinary(request)))
            return false;
        while (!rs_pml_is_complete(request) && rs_likely(rs_rank.failures == failures))
            rs_pml_wait_step(&patience);
        if (rs_unlikely(request->status.error || rs_rank.failures != failures))
            return false;
    }
    return true;
}

static int wait_all(size_t count, struct rs_ompi_request **requests,
                    struct rs_ompi_status *statuses)
{
    if (rs_likely(!rs_rank.threaded))
        flush();
    if (rs_unlikely(rs_rank.threaded || !await_all(count, requests)))
        return WHILE_BLOCKED(theirs.all(count, requests, statuses));
    for (size_t i = 0; statuses && i < count; i++)
        statuses[i] = requests[i] == rs_ompi.null_request
                          ? (struct rs_ompi_status){.source = RS_MPI_ANY, .tag = RS_MPI_ANY}
                          : requests[i]->status;
    for (size_t i = 0; i < count; i++)
        if (requests[i] != rs_ompi.null_request)
            retire(&requests[i]);
    return 0;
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
