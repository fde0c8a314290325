/* Sends. */
#include "front/ompi/pml/request.h"

#define SEND_FLAGS (FI_TAGGED | FI_REMOTE_CQ_DATA)

/* The way of nearly every small message. False if nothing has happened. */
RS_INLINE bool send_at_once(struct rs_typed data, int to, int tag, enum rs_ompi_send_mode mode,
                            struct rs_ompi_comm *handle)
{
    struct rs_comm *comm = rs_comm_of(handle);
    struct rs_peer *peer = rs_comm_known_peer(comm, to);
    struct rs_worker *worker = rs_rank.worker;

    if (rs_unlikely(!peer || mode == RS_OMPI_SYNCHRONOUS || !rs_typed_is_plain(data)))
        return false;

    struct iovec memory = rs_typed_memory(data);
    rs_worker_enter(worker);
    rs_rank.has_sent = true;

    bool sent = rs_engine_try_send(peer, memory.iov_base, memory.iov_len, rs_comm_tag(comm, tag),
                                   (uint32_t)comm->rank, SEND_FLAGS);
    rs_worker_leave(worker);
    return sent;
}

/* Returns 0 if it is in flight, RS_DONE, or a negative FI_E* code. */
static int try_to_post(struct rs_pml_request *request, const struct rs_send *send, int *error)
{
    rs_worker_enter(rs_rank.worker);
    rs_rank.has_sent = true;

    int result = rs_engine_send(request->peer, send);
    request->in_flight = result == 0;
    *error = result < 0 && result != -FI_EAGAIN ? rs_rank_error(request->peer, -result) : 0;
    rs_worker_leave(rs_rank.worker);
    return result;
}

static int post(struct rs_pml_request *request, struct rs_typed data, int tag, uint64_t flags)
{
    const struct rs_comm *comm = rs_comm_of(request->base.comm);
    struct rs_patience patience = {0};
    struct iovec part;
    uint64_t form = rs_pml_request_describe(request, data, true, &part);
    const struct rs_send send = {&part,
                                 1,
                                 rs_comm_tag(comm, tag),
                                 (uint32_t)comm->rank,
                                 SEND_FLAGS | form | flags,
                                 &request->callback};
    int result, error;

    if (!form)
        return RS_MPI_ERR_NO_MEM;
    /* Its channel is being parked, or millions of sends wait already. */
    while ((result = try_to_post(request, &send, &error)) == -FI_EAGAIN)
        rs_pml_wait_step(&patience);
    if (result == RS_DONE)
        rs_pml_request_complete(request);
    return error;
}

/* The user may count on the room of messages that have been received, before we have heard of that.
 * And on Open MPI's own transports a small one needs no room. So those go to the heap. */
static int take_room(struct rs_pml_request *request, size_t size)
{
    bool may_overflow = size <= RS_INJECT_SIZE || atomic_load(&rs_pml_attached_copies) > 0;
    void *attached = size > 0 ? rs_ompi.take_attached(size) : NULL;

    if (!attached && !may_overflow)
        return RS_MPI_ERR_BUFFER;
    request->data = (struct rs_typed){attached ? attached : malloc(size + 1), size, rs_ompi.byte};
    request->marks |= attached ? RS_HOLDS_ATTACHED : RS_HOLDS_COPY;
    atomic_fetch_add(&rs_pml_attached_copies, attached != NULL);
    return request->data.buffer ? 0 : RS_MPI_ERR_NO_MEM;
}

/* The copy goes by a request of its own, which nobody waits for but MPI_Buffer_detach. */
static int post_buffered(struct rs_pml_request *original, struct rs_typed data, int tag)
{
    struct rs_pml_request *request = rs_pml_request_new(original->base.comm);

    if (!request)
        return RS_MPI_ERR_NO_MEM;
    request->peer = original->peer;
    request->marks = RS_FREED;

    int error = take_room(request, rs_typed_size(data));
    if (!error)
        error = rs_typed_pack(data, request->data.buffer) ? post(request, request->data, tag, 0)
                                                          : RS_MPI_ERR_NO_MEM;
    if (error)
        rs_pml_request_release(request);
    else
        rs_pml_request_complete(original);
    return error;
}

static void describe_send(struct rs_pml_request *request, struct rs_typed data, int tag)
{
    request->base.status = (struct rs_ompi_status){
        .source = rs_comm_of(request->base.comm)->rank, .tag = tag, .size = rs_typed_size(data)};
}

static int begin(struct rs_pml_request *request, struct rs_typed data, int to, int tag,
                 enum rs_ompi_send_mode mode)
{
    describe_send(request, data, tag);
    request->peer = rs_comm_peer(rs_comm_of(request->base.comm), to);
    if (!request->peer)
        return RS_MPI_ERR_OTHER;
    if (mode == RS_OMPI_BUFFERED)
        return post_buffered(request, data, tag);
    return post(request, data, tag, mode == RS_OMPI_SYNCHRONOUS ? FI_MATCH_COMPLETE : 0);
}

static RS_NOINLINE int send_by_request(const void *buffer, size_t count,
                                       struct rs_ompi_datatype *type, int to, int tag,
                                       enum rs_ompi_send_mode mode, struct rs_ompi_comm *comm,
                                       struct rs_ompi_request **handle)
{
    struct rs_pml_request *request = rs_pml_request_new(comm);

    if (!request)
        return RS_MPI_ERR_NO_MEM;

    int error = begin(request, (struct rs_typed){(void *)buffer, count, type}, to, tag, mode);
    if (error)
        rs_pml_request_release(request);
    else if (handle)
        *handle = &request->base;
    else
        error = rs_pml_finish(request, NULL);
    return error;
}

int rs_pml_isend(const void *buffer, size_t count, struct rs_ompi_datatype *type, int to, int tag,
                 enum rs_ompi_send_mode mode, struct rs_ompi_comm *comm,
                 struct rs_ompi_request **request)
{
    if (!send_at_once((struct rs_typed){(void *)buffer, count, type}, to, tag, mode, comm))
        return send_by_request(buffer, count, type, to, tag, mode, comm, request);
    *request = rs_ompi.done_request;
    return 0;
}

int rs_pml_send(const void *buffer, size_t count, struct rs_ompi_datatype *type, int to, int tag,
                enum rs_ompi_send_mode mode, struct rs_ompi_comm *comm)
{
    if (!send_at_once((struct rs_typed){(void *)buffer, count, type}, to, tag, mode, comm))
        return send_by_request(buffer, count, type, to, tag, mode, comm, NULL);
    return 0;
}

static int begin_again(struct rs_pml_request *request)
{
    if (!send_at_once(request->data, request->rank, request->tag, request->mode,
                      request->base.comm))
        return begin(request, request->data, request->rank, request->tag, request->mode);
    describe_send(request, request->data, request->tag);
    rs_pml_request_complete(request);
    return 0;
}

int rs_pml_isend_init(const void *buffer, size_t count, struct rs_ompi_datatype *type, int to,
                      int tag, enum rs_ompi_send_mode mode, struct rs_ompi_comm *comm,
                      struct rs_ompi_request **handle)
{
    struct rs_pml_request *request = rs_pml_request_persistent(
        comm, (struct rs_typed){(void *)buffer, count, type}, to, tag, begin_again);

    if (!request)
        return RS_MPI_ERR_NO_MEM;
    request->mode = mode;
    *handle = &request->base;
    return 0;
}
