#include "front/ompi/pml/request.h"

atomic_uint rs_pml_attached_copies;

/* The request whose callback this thread is in, until that frees it. */
static _Thread_local struct rs_pml_request *called_back;

static struct rs_pml_request *request_of(struct rs_ompi_request *base)
{
    return rs_container_of(base, struct rs_pml_request, base);
}

/* On any thread. */
static void ended(struct rs_callback *callback, const struct rs_completion *completion)
{
    struct rs_pml_request *request = rs_container_of(callback, struct rs_pml_request, callback);

    if (completion->entry.flags & FI_RECV)
        rs_pml_request_note_message(request, &completion->entry);
    if (!request->peer)
        request->peer = rs_rank_peer_at(completion->source);
    request->error = completion->error;
    rs_list_append(&rs_rank.finished, &request->in_finished);
}

static int cancel(struct rs_ompi_request *base, RS_UNUSED int unused)
{
    rs_worker_enter(rs_rank.worker);
    if (request_of(base)->in_flight)
        rs_engine_cancel(&rs_rank.engine, &request_of(base)->callback);
    rs_rank.testing.empty = 0;
    rs_worker_leave(rs_rank.worker);
    /* A thread that waits for it may be napping. */
    rs_pml_progress();
    return 0;
}

RS_NOINLINE struct rs_pml_request *rs_pml_request_allocate(void)
{
    struct rs_pml_request *request = malloc(sizeof *request);

    if (request)
        *request = (struct rs_pml_request){
            .base = {.item.object.references = 1,
                     .kind = RS_OMPI_PML_REQUEST,
                     .fortran_index = RS_MPI_UNDEFINED,
                     .start = rs_pml_start,
                     .free = rs_pml_request_free,
                     .cancel = cancel},
            .callback.done = ended,
        };
    return request;
}

static void forget_fortran_handle(struct rs_ompi_request *base)
{
    if (base->fortran_index != RS_MPI_UNDEFINED)
        rs_ompi.set_item(rs_ompi.fortran_requests, base->fortran_index, NULL);
    base->fortran_index = RS_MPI_UNDEFINED;
}

RS_NOINLINE void rs_pml_request_release_slowly(struct rs_pml_request *request)
{
    struct rs_ompi_comm *comm = request->base.comm;

    forget_fortran_handle(&request->base);
    rs_converter_close(&request->converter);
    if (request->marks & RS_HOLDS_ATTACHED) {
        rs_ompi.return_attached(request->data.buffer);
        atomic_fetch_sub(&rs_pml_attached_copies, 1);
    }
    if (request->marks & RS_HOLDS_COPY)
        free(request->data.buffer);
    if (request->marks & RS_HOLDS_TYPE)
        rs_ompi_release(&request->data.type->object, rs_rank.threaded);
    request->marks = 0;
    request->base.state = RS_OMPI_INVALID;
    request->base.persistent = false;
    if (!rs_rank.worker)
        free(request);
    else
        rs_pool_put(&rs_rank.requests, request);
    rs_ompi_release(&comm->object, rs_rank.threaded);
}

/* True if it is still in flight, and so goes later. */
static RS_NOINLINE bool abandon(struct rs_pml_request *request)
{
    if (called_back == request)
        called_back = NULL;
    if (!rs_rank.worker)
        return false;
    forget_fortran_handle(&request->base);
    rs_worker_enter(rs_rank.worker);

    bool in_flight = request->in_flight;
    if (in_flight)
        request->marks |= RS_FREED;
    rs_worker_leave(rs_rank.worker);
    return in_flight;
}

int rs_pml_request_free(struct rs_ompi_request **handle)
{
    struct rs_pml_request *request = request_of(*handle);

    *handle = rs_ompi.null_request;
    if (rs_likely(rs_pml_is_complete(&request->base)) || !abandon(request))
        rs_pml_request_release(request);
    return 0;
}

void rs_pml_forget(struct rs_ompi_request *request)
{
    rs_worker_enter(rs_rank.worker);
    request_of(request)->marks |= RS_FAILURE_IGNORED;
    rs_worker_leave(rs_rank.worker);
    rs_pml_request_free(&request);
}

void rs_pml_request_hold(struct rs_pml_request *request, struct rs_typed data)
{
    if (request->marks & RS_HOLDS_TYPE)
        return;
    request->data = data;
    request->marks |= RS_HOLDS_TYPE;
    rs_ompi_count(&data.type->object, 1, rs_rank.threaded);
}

uint64_t rs_pml_request_describe(struct rs_pml_request *request, struct rs_typed data, bool sends,
                                 struct iovec *part)
{
    if (rs_typed_is_plain(data)) {
        *part = rs_typed_memory(data);
        return FI_TAGGED | (sends ? RS_CALLBACK : FI_COMPLETION);
    }
    rs_pml_request_hold(request, data);
    rs_converter_close(&request->converter);
    *part = (struct iovec){&request->converter.packer, rs_typed_size(data)};
    return rs_converter_open(&request->converter, data, sends) ? FI_TAGGED | RS_CALLBACK | RS_PACKED
                                                               : 0;
}

struct rs_pml_request *rs_pml_request_persistent(struct rs_ompi_comm *comm, struct rs_typed data,
                                                 int rank, int tag,
                                                 int (*begin)(struct rs_pml_request *request))
{
    struct rs_pml_request *request = rs_pml_request_new(comm);

    if (!request)
        return NULL;
    rs_pml_request_hold(request, data);
    atomic_store(&request->base.complete, RS_OMPI_COMPLETED);
    request->base.state = RS_OMPI_INACTIVE;
    request->base.persistent = true;
    request->base.status = (struct rs_ompi_status){.source = RS_MPI_ANY, .tag = RS_MPI_ANY};
    request->begin = begin;
    request->rank = rank;
    request->tag = tag;
    return request;
}

int rs_pml_start(size_t count, struct rs_ompi_request **requests)
{
    for (size_t i = 0; i < count; i++) {
        if (!requests[i] || requests[i]->start != rs_pml_start)
            continue;

        struct rs_pml_request *request = request_of(requests[i]);
        rs_pml_request_arm(request);

        /* Open MPI ignores what we return, so the wait must report it. */
        int error = request->begin(request);
        if (error) {
            request->base.status.error = error;
            rs_pml_request_complete(request);
        }
    }
    return 0;
}

/* Open MPI's own waits count their requests down, and an error ends them at once. */
static void tell_waiter(struct rs_ompi_sync *sync, int error)
{
    if (error) {
        sync->status = error;
        atomic_store(&sync->count, 0);
    } else if (atomic_fetch_sub(&sync->count, 1) != 1) {
        return;
    }
    if (!*rs_ompi.uses_threads)
        return;
    pthread_mutex_lock(&sync->lock);
    pthread_cond_signal(&sync->condition);
    pthread_mutex_unlock(&sync->lock);
    atomic_store(&sync->signaling, false);
}

/* Another thread may free it from here on. */
static void mark_complete(struct rs_ompi_request *base)
{
    int error = base->status.error;
    void *waiter = atomic_load_explicit(&base->complete, memory_order_relaxed);

    if (rs_rank.threaded)
        waiter = atomic_exchange(&base->complete, RS_OMPI_COMPLETED);
    else
        atomic_store_explicit(&base->complete, RS_OMPI_COMPLETED, memory_order_relaxed);
    if (waiter != RS_OMPI_PENDING && waiter != RS_OMPI_COMPLETED)
        tell_waiter(waiter, error);
}

void rs_pml_request_complete(struct rs_pml_request *request)
{
    int (*callback)(struct rs_ompi_request *) = request->base.callback;

    if (request->marks & RS_FREED) {
        rs_pml_request_release(request);
        return;
    }
    if (!callback) {
        mark_complete(&request->base);
        return;
    }

    struct rs_pml_request *outer = called_back;
    request->base.callback = NULL;
    called_back = request;
    if (callback(&request->base) == 0 && called_back == request)
        mark_complete(&request->base);
    called_back = outer;
}

static void note_outcome(struct rs_pml_request *request)
{
    struct rs_ompi_status *status = &request->base.status;

    request->in_flight = false;
    if (request->error == FI_ECANCELED) {
        *status = (struct rs_ompi_status){RS_MPI_ANY, RS_MPI_ANY, .cancelled = true};
    } else if (request->error) {
        status->error = rs_rank_error(request->peer, request->error);
        rs_rank.failures++;
    }
}

/* One at a time, since a callback may itself wait for the next. */
RS_NOINLINE void rs_pml_deliver(void)
{
    while (!rs_list_empty(&rs_rank.finished)) {
        struct rs_pml_request *request =
            rs_container_of(rs_list_pop(&rs_rank.finished), struct rs_pml_request, in_finished);

        note_outcome(request);
        if (!request->base.callback && !(request->marks & RS_FREED)) {
            mark_complete(&request->base);
            continue;
        }
        /* No call is left to return its error. */
        bool unheard = (request->marks & (RS_FREED | RS_FAILURE_IGNORED)) == RS_FREED &&
                       request->base.status.error;
        rs_worker_leave(rs_rank.worker);
        if (unheard)
            rs_ompi.abort(EXIT_FAILURE, "a buffered send or a freed request has failed");
        rs_pml_request_complete(request);
        rs_worker_enter(rs_rank.worker);
    }
    rs_bell_ring(&rs_rank.bell);
}
