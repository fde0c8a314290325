/* Requests. A send that is copied as it is made needs none, and gives Open MPI's finished one. */
#ifndef RS_FRONT_OMPI_PML_REQUEST_H
#define RS_FRONT_OMPI_PML_REQUEST_H

#include "front/ompi/pml/pml.h"

/* Marks of a request whose end takes more than the usual. */
enum {
    RS_HOLDS_TYPE = 1,
    RS_HOLDS_ATTACHED = 2, /* its buffer is a copy, in the one that the user has attached */
    RS_HOLDS_COPY = 4,     /* or on the heap */
    RS_FREED = 8,          /* so it goes when it ends */
    RS_FAILURE_IGNORED = 16,
};

struct rs_pml_request {
    struct rs_ompi_request base;
    struct rs_callback callback; /* the engine knows it by this */
    struct rs_peer *peer;        /* NULL for any source */
    uint8_t marks;
    bool in_flight; /* under the lock, if there are threads */

    struct rs_list in_finished;
    int error; /* an FI_E* code, while it is on that list */

    /* Set only if it holds its type. */
    struct rs_typed data;
    struct rs_converter converter;
    /* And these only if it is persistent. */
    int (*begin)(struct rs_pml_request *request);
    int rank, tag;
    enum rs_ompi_send_mode mode;
};

int rs_pml_request_free(struct rs_ompi_request **handle);
struct rs_pml_request *rs_pml_request_allocate(void);
void rs_pml_request_release_slowly(struct rs_pml_request *request);

/* Makes it ready to be posted. */
RS_INLINE void rs_pml_request_arm(struct rs_pml_request *request)
{
    atomic_store_explicit(&request->base.complete, RS_OMPI_PENDING, memory_order_relaxed);
    request->base.state = RS_OMPI_ACTIVE;
    request->base.status.error = 0;
    request->base.status.cancelled = false;
}

/* An armed one that holds the communicator, or NULL without memory. */
RS_INLINE struct rs_pml_request *rs_pml_request_new(struct rs_ompi_comm *comm)
{
    /* The pool's link has taken the place of the class. */
    bool pooled = rs_likely(rs_rank.requests.spare);
    struct rs_pml_request *request =
        pooled ? rs_pool_take_spare(&rs_rank.requests) : rs_pml_request_allocate();

    if (rs_unlikely(!request))
        return NULL;
    request->base.item.object.class = rs_ompi.request_class;
    request->base.comm = comm;
    request->base.callback = NULL;
    rs_pml_request_arm(request);
    rs_ompi_count(&comm->object, 1, !pooled && rs_rank.threaded);
    return request;
}

/* Without the lock, for one that is not in flight. */
RS_INLINE void rs_pml_request_release(struct rs_pml_request *request)
{
    struct rs_ompi_comm *comm = request->base.comm;

    if (rs_unlikely(request->marks || request->base.fortran_index != RS_MPI_UNDEFINED ||
                    rs_rank.requests.room == 0)) {
        rs_pml_request_release_slowly(request);
        return;
    }
    request->base.state = RS_OMPI_INVALID;
    rs_pool_keep(&rs_rank.requests, request);
    rs_ompi_release(&comm->object, false);
}

/* Makes it hold the data's type, until it is released. */
void rs_pml_request_hold(struct rs_pml_request *request, struct rs_typed data);
/* An inactive one whose start calls `begin`, or NULL without memory. */
struct rs_pml_request *rs_pml_request_persistent(struct rs_ompi_comm *comm, struct rs_typed data,
                                                 int rank, int tag,
                                                 int (*begin)(struct rs_pml_request *request));
/* What the engine is to take for the data, and the flags that go with that; 0 without memory. Data
 * that is not plain is held. */
uint64_t rs_pml_request_describe(struct rs_pml_request *request, struct rs_typed data, bool sends,
                                 struct iovec *part);

RS_INLINE void rs_pml_request_note_message(struct rs_pml_request *request,
                                           const struct fi_cq_tagged_entry *entry)
{
    request->base.status.source = (int)entry->data;
    request->base.status.tag = (int)(uint32_t)entry->tag;
    request->base.status.size = entry->len;
}

/* How many buffered sends have room in the attached buffer. */
extern atomic_uint rs_pml_attached_copies;

/* With the lock: completes the requests on the list of finished ones. It gives the lock up while
 * Open MPI's own code runs. */
void rs_pml_deliver(void);
/* Without the lock, for one that has ended as it was posted. */
void rs_pml_request_complete(struct rs_pml_request *request);

RS_INLINE bool rs_pml_is_complete(struct rs_ompi_request *request)
{
    return atomic_load_explicit(&request->complete, memory_order_acquire) == RS_OMPI_COMPLETED;
}

/* wait.c: waits for one that a blocking call has made, and releases it. `status` may be NULL. */
int rs_pml_finish(struct rs_pml_request *request, struct rs_ompi_status *status);

#endif
