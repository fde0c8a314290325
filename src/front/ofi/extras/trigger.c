#include "front/ofi/extras/trigger.h"

#include <rdma/fi_trigger.h>
#include <stdlib.h>

#include "front/ofi/completion/cntr.h"
#include "front/ofi/completion/cq.h"

/* It holds its counter open, and has reserved a queue entry in case it cannot start. */
struct held {
    struct rs_list in_cntr;
    struct rs_cntr *cntr;
    uint64_t threshold;
    struct rs_request request;
    struct iovec local[RS_IOV_MOST], compare[RS_IOV_MOST], result[RS_IOV_MOST];
    struct fi_rma_iov remote[RS_IOV_MOST];
    char injected[];
};

static struct held *held_entry(struct rs_list *member)
{
    return rs_container_of(member, struct held, in_cntr);
}

static struct rs_cntr *cntr_entry(struct rs_list *member)
{
    return rs_container_of(member, struct rs_cntr, in_triggering);
}

static struct rs_queue *queue_of(const struct rs_request *request)
{
    const struct rs_endpoint *endpoint = request->endpoint;
    struct rs_cq *cq =
        request->kind == RS_REQUEST_RECEIVE ? endpoint->receive.cq : endpoint->transmit.cq;

    return cq ? &cq->queue : NULL;
}

/* With `*room`, the bytes are copied there as well. */
static const struct iovec *keep_parts(struct iovec *to, const struct iovec *from, size_t count,
                                      char **room)
{
    for (size_t i = 0; i < count; i++) {
        to[i] = from[i];
        if (*room) {
            rs_copy(*room, from[i].iov_base, from[i].iov_len);
            to[i].iov_base = *room;
            *room += from[i].iov_len;
        }
    }
    return to;
}

static void keep_rma(struct held *held, struct rs_rma *rma, char **room)
{
    rma->iov = keep_parts(held->local, rma->iov, rma->count, room);
    rma->remote = memcpy(held->remote, rma->remote, rma->remote_count * sizeof *rma->remote);
}

/* The program's lists are gone when its call returns, and with FI_INJECT its bytes too. */
static void keep_lists(struct held *held, char *room)
{
    struct rs_request *request = &held->request;
    struct rs_atomic *atomic = &request->atomic;

    if (request->kind == RS_REQUEST_SEND) {
        request->send.iov = keep_parts(held->local, request->send.iov, request->send.count, &room);
    } else if (request->kind == RS_REQUEST_RECEIVE) {
        request->receive.iov =
            keep_parts(held->local, request->receive.iov, request->receive.count, &room);
    } else if (request->kind == RS_REQUEST_ATOMIC) {
        keep_rma(held, &atomic->rma, &room);
        atomic->compare = keep_parts(held->compare, atomic->compare, atomic->compare_count, &room);
        atomic->result =
            keep_parts(held->result, atomic->result, atomic->result_count, &(char *){NULL});
    } else {
        keep_rma(held, &request->rma, &room);
    }
}

static size_t injected_size(const struct rs_request *request)
{
    const struct rs_atomic *atomic = &request->atomic;

    if (!(request->flags & FI_INJECT))
        return 0;
    switch (request->kind) {
    case RS_REQUEST_SEND:
        return rs_iov_size(request->send.iov, request->send.count);
    case RS_REQUEST_WRITE:
        return rs_iov_size(request->rma.iov, request->rma.count);
    case RS_REQUEST_ATOMIC:
        return rs_iov_size(atomic->rma.iov, atomic->rma.count) +
               rs_iov_size(atomic->compare, atomic->compare_count);
    default:
        return 0;
    }
}

/* An operation can complete inside the call that posts it. No poll follows that, and the progress
 * thread may be asleep with nothing to wake it. */
static void counted(struct rs_notifier *tripwire)
{
    struct rs_cntr *cntr = rs_container_of(tripwire, struct rs_cntr, tripwire);
    struct rs_notifier *sleepers = rs_cntr_sleepers(cntr);

    if (sleepers)
        sleepers->changed(sleepers);
    if (cntr->counter.successes >= held_entry(cntr->triggered.next)->threshold)
        rs_worker_urge(&cntr->domain->worker);
}

static void enlist(struct held *held)
{
    struct rs_cntr *cntr = held->cntr;
    struct rs_list *later = &cntr->triggered;

    while (later->prev != &cntr->triggered && held_entry(later->prev)->threshold > held->threshold)
        later = later->prev;
    rs_list_append(later, &held->in_cntr);
    if (rs_list_empty(&cntr->in_triggering))
        rs_list_append(&cntr->domain->triggering, &cntr->in_triggering);
    cntr->tripwire.changed = counted;
    cntr->counter.notifier = &cntr->tripwire;
    rs_domain_update_after_poll(cntr->domain);
    atomic_fetch_add(&cntr->users, 1);
}

/* Its reservation has been used or given back. */
static void release(struct held *held)
{
    struct rs_cntr *cntr = held->cntr;

    rs_list_unlink(&held->in_cntr);
    free(held);
    if (rs_list_empty(&cntr->triggered)) {
        rs_list_remove(&cntr->in_triggering);
        cntr->counter.notifier = rs_cntr_sleepers(cntr);
    }
    rs_domain_update_after_poll(cntr->domain);
    atomic_fetch_sub(&cntr->users, 1);
}

static int check_trigger(const struct fi_triggered_context *trigger, const struct rs_domain *domain)
{
    if (!trigger)
        return -FI_EINVAL;
    if (trigger->event_type != FI_TRIGGER_THRESHOLD)
        return -FI_ENOSYS;

    struct fid_cntr *cntr = trigger->trigger.threshold.cntr;
    if (!cntr || !rs_object_is(&cntr->fid, FI_CLASS_CNTR))
        return -FI_EINVAL;
    return rs_cntr_of(&cntr->fid)->domain == domain ? 0 : -FI_EDOMAIN;
}

int rs_trigger_hold(const struct rs_request *request)
{
    const struct fi_triggered_context *trigger = request->context;
    struct rs_queue *queue = queue_of(request);
    size_t size = injected_size(request);
    int result = check_trigger(trigger, request->endpoint->domain);
    struct held *held;

    if (result < 0)
        return result;
    held = malloc(sizeof *held + size);
    if (!held || (queue && !rs_queue_reserve(queue))) {
        free(held);
        return -FI_ENOMEM;
    }
    held->cntr = rs_cntr_of(&trigger->trigger.threshold.cntr->fid);
    held->threshold = trigger->trigger.threshold.threshold;
    held->request = *request;
    keep_lists(held, size > 0 ? held->injected : NULL);
    enlist(held);
    rs_trigger_run(request->endpoint->domain);
    return 0;
}

static void fail(struct held *held, int error)
{
    const struct rs_request *request = &held->request;
    struct rs_cntr *cntr = request->endpoint->cntrs[rs_request_counter(request)];
    struct rs_queue *queue = queue_of(request);

    if (queue)
        *rs_queue_add(queue) = (struct rs_completion){
            .entry = {.op_context = request->context,
                      .flags = rs_request_completion_flags(request)},
            .source = FI_ADDR_NOTAVAIL,
            .error = error,
        };
    rs_counter_count(cntr ? &cntr->counter : NULL, error);
    release(held);
}

static void drop(struct held *held)
{
    struct rs_queue *queue = queue_of(&held->request);

    if (queue)
        rs_queue_unreserve(queue);
    release(held);
}

/* One that cannot start yet holds back those behind it, which keeps their order. */
static bool start_first(struct rs_cntr *cntr)
{
    struct held *held = held_entry(cntr->triggered.next);
    int result =
        cntr->counter.successes < held->threshold ? -FI_EAGAIN : rs_request_attempt(&held->request);

    if (result == -FI_EAGAIN)
        return false;
    if (result < 0)
        fail(held, -result);
    else
        drop(held);
    return true;
}

void rs_trigger_run(struct rs_domain *domain)
{
    bool started;

    /* An operation may complete as it starts or settles, and so make another due. */
    do {
        started = false;
        rs_list_each(member, &domain->triggering)
            started |= start_first(cntr_entry(member));
        if (started)
            rs_worker_settle(&domain->worker);
    } while (started);
}

bool rs_trigger_cancel(struct rs_endpoint *endpoint, const void *context)
{
    rs_list_each(cntr, &endpoint->domain->triggering) {
        rs_list_each(member, &cntr_entry(cntr)->triggered) {
            const struct rs_request *request = &held_entry(member)->request;

            if (request->endpoint == endpoint && request->context == context) {
                fail(held_entry(member), FI_ECANCELED);
                return true;
            }
        }
    }
    return false;
}

void rs_trigger_discard(struct rs_endpoint *endpoint)
{
    rs_list_each(cntr, &endpoint->domain->triggering)
        rs_list_each(member, &cntr_entry(cntr)->triggered)
            if (held_entry(member)->request.endpoint == endpoint)
                drop(held_entry(member));
}
