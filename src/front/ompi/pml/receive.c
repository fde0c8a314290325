/* Receives. One whose source has failed is a request that fails, as if it had been posted first. */
#include "front/ompi/pml/request.h"

static RS_COLD void refuse(struct rs_pml_request *request, int error)
{
    request->callback.done(&request->callback, &(struct rs_completion){.entry.flags = FI_RECV,
                                                                       .source = FI_ADDR_NOTAVAIL,
                                                                       .error = error});
}

RS_INLINE void post(struct rs_pml_request *request, const struct rs_comm *comm, struct iovec part,
                    int tag, uint64_t flags)
{
    struct rs_receive receive = rs_comm_pattern(comm, tag);
    struct rs_worker *worker = rs_rank.worker;

    receive.iov = &part;
    receive.count = 1;
    receive.flags = flags;
    receive.context = &request->callback;
    rs_worker_enter(worker);
    request->in_flight = true;
    rs_rank.testing.empty = 0;

    int result = rs_engine_receive(&rs_rank.engine, request->peer, &receive);
    if (rs_unlikely(result))
        refuse(request, -result);
    rs_worker_leave(worker);
}

static RS_NOINLINE int begin_in_any_case(struct rs_pml_request *request, void *buffer, size_t count,
                                         struct rs_ompi_datatype *type, int source, int tag)
{
    struct rs_comm *comm = rs_comm_of(request->base.comm);
    struct iovec part;
    uint64_t flags =
        rs_pml_request_describe(request, (struct rs_typed){buffer, count, type}, false, &part);

    request->peer = source == RS_MPI_ANY ? NULL : rs_comm_peer(comm, source);
    if (!flags || (source != RS_MPI_ANY && !request->peer))
        return flags ? RS_MPI_ERR_OTHER : RS_MPI_ERR_NO_MEM;
    post(request, comm, part, tag, flags);
    return 0;
}

RS_INLINE int begin(struct rs_pml_request *request, struct rs_ompi_comm *handle,
                    struct rs_typed data, int source, int tag)
{
    struct rs_comm *comm = rs_comm_of(handle);

    request->peer = source == RS_MPI_ANY ? NULL : rs_comm_known_peer(comm, source);
    if (rs_unlikely((!request->peer && source != RS_MPI_ANY) || !rs_typed_is_plain(data)))
        return begin_in_any_case(request, data.buffer, data.count, data.type, source, tag);
    post(request, comm, rs_typed_memory(data), tag, FI_TAGGED | FI_COMPLETION);
    return 0;
}

RS_INLINE int receive(struct rs_typed data, int source, int tag, struct rs_ompi_comm *comm,
                      struct rs_pml_request **request)
{
    *request = rs_pml_request_new(comm);
    if (rs_unlikely(!*request))
        return RS_MPI_ERR_NO_MEM;

    int error = begin(*request, comm, data, source, tag);
    if (rs_unlikely(error))
        rs_pml_request_release_slowly(*request);
    return error;
}

int rs_pml_irecv(void *buffer, size_t count, struct rs_ompi_datatype *type, int source, int tag,
                 struct rs_ompi_comm *comm, struct rs_ompi_request **handle)
{
    struct rs_pml_request *request;
    int error = receive((struct rs_typed){buffer, count, type}, source, tag, comm, &request);

    if (rs_likely(!error))
        *handle = &request->base;
    return error;
}

int rs_pml_recv(void *buffer, size_t count, struct rs_ompi_datatype *type, int source, int tag,
                struct rs_ompi_comm *comm, struct rs_ompi_status *status)
{
    struct rs_pml_request *request;
    int error = receive((struct rs_typed){buffer, count, type}, source, tag, comm, &request);

    return rs_likely(!error) ? rs_pml_finish(request, status) : error;
}

static int begin_again(struct rs_pml_request *request)
{
    return begin(request, request->base.comm, request->data, request->rank, request->tag);
}

int rs_pml_irecv_init(void *buffer, size_t count, struct rs_ompi_datatype *type, int source,
                      int tag, struct rs_ompi_comm *comm, struct rs_ompi_request **handle)
{
    struct rs_pml_request *request = rs_pml_request_persistent(
        comm, (struct rs_typed){buffer, count, type}, source, tag, begin_again);

    if (!request)
        return RS_MPI_ERR_NO_MEM;
    *handle = &request->base;
    return 0;
}

static bool take_claimed(struct rs_pml_request *request, struct rs_typed data,
                         struct rs_message *claimed)
{
    struct iovec part;
    const struct rs_receive receive = {
        .iov = &part,
        .count = 1,
        .flags = rs_pml_request_describe(request, data, false, &part),
        .context = &request->callback,
    };

    request->peer = NULL;
    rs_worker_enter(rs_rank.worker);

    bool taken =
        receive.flags && rs_engine_receive_claimed(&rs_rank.engine, claimed, &receive) == 0;
    request->in_flight = taken;
    rs_worker_leave(rs_rank.worker);
    return taken;
}

int rs_pml_imrecv(void *buffer, size_t count, struct rs_ompi_datatype *type,
                  struct rs_ompi_message **handle, struct rs_ompi_request **made)
{
    struct rs_ompi_message *message = *handle;
    struct rs_pml_request *request = rs_pml_request_new(message->comm);

    if (!request)
        return RS_MPI_ERR_NO_MEM;
    if (!take_claimed(request, (struct rs_typed){buffer, count, type}, message->ours)) {
        rs_pml_request_release(request);
        return RS_MPI_ERR_NO_MEM;
    }
    if (message->fortran_index != RS_MPI_UNDEFINED)
        rs_ompi.set_item(rs_ompi.fortran_messages, message->fortran_index, NULL);
    rs_ompi_release(&message->comm->object, rs_rank.threaded);
    free(message);
    *handle = rs_ompi.null_message;
    *made = &request->base;
    return 0;
}

int rs_pml_mrecv(void *buffer, size_t count, struct rs_ompi_datatype *type,
                 struct rs_ompi_message **message, struct rs_ompi_status *status)
{
    struct rs_ompi_request *made;
    int error = rs_pml_imrecv(buffer, count, type, message, &made);

    return error ? error
                 : rs_pml_finish(rs_container_of(made, struct rs_pml_request, base), status);
}
