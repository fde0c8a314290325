#include "front/ofi/completion/cntr.h"

#include <stdlib.h>

#include "front/ofi/extras/trigger.h"

/* News is returned without a poll, but a counter that always has some must not starve the links. */
enum { READS_PER_POLL = 16 };

struct goal {
    const struct rs_counter *counter;
    uint64_t threshold, errors_before;
};

static uint64_t read_count(struct rs_cntr *cntr, const uint64_t *count, uint64_t *seen)
{
    struct rs_worker *worker = &cntr->domain->worker;
    bool idle = false;
    uint64_t value;

    rs_worker_enter(worker);
    if (*count == *seen || ++cntr->reads % READS_PER_POLL == 0)
        idle = !rs_worker_poll(worker) && *count == *seen;
    value = *seen = *count;
    rs_worker_leave_polled(worker, idle);
    return value;
}

static uint64_t read_successes(struct fid_cntr *fid)
{
    struct rs_cntr *cntr = rs_cntr_of(&fid->fid);

    return read_count(cntr, &cntr->counter.successes, &cntr->successes_seen);
}

static uint64_t read_errors(struct fid_cntr *fid)
{
    struct rs_cntr *cntr = rs_cntr_of(&fid->fid);

    return read_count(cntr, &cntr->counter.errors, &cntr->errors_seen);
}

static struct rs_cntr *begin_change(struct fid_cntr *fid)
{
    struct rs_cntr *cntr = rs_cntr_of(&fid->fid);

    rs_worker_enter(&cntr->domain->worker);
    return cntr;
}

static int end_change(struct rs_cntr *cntr)
{
    if (cntr->counter.notifier)
        cntr->counter.notifier->changed(cntr->counter.notifier);
    rs_trigger_run(cntr->domain);
    rs_worker_leave(&cntr->domain->worker);
    return 0;
}

static int add_successes(struct fid_cntr *fid, uint64_t value)
{
    struct rs_cntr *cntr = begin_change(fid);

    cntr->counter.successes += value;
    return end_change(cntr);
}

static int set_successes(struct fid_cntr *fid, uint64_t value)
{
    struct rs_cntr *cntr = begin_change(fid);

    cntr->counter.successes = value;
    return end_change(cntr);
}

static int add_errors(struct fid_cntr *fid, uint64_t value)
{
    struct rs_cntr *cntr = begin_change(fid);

    cntr->counter.errors += value;
    cntr->errors_seen += value;
    return end_change(cntr);
}

static int set_errors(struct fid_cntr *fid, uint64_t value)
{
    struct rs_cntr *cntr = begin_change(fid);

    cntr->counter.errors = cntr->errors_seen = value;
    return end_change(cntr);
}

static bool wait_is_over(const void *subject)
{
    const struct goal *goal = subject;

    return goal->counter->successes >= goal->threshold ||
           goal->counter->errors != goal->errors_before;
}

static int wait_for_count(struct fid_cntr *fid, uint64_t threshold, int timeout)
{
    struct rs_cntr *cntr = rs_cntr_of(&fid->fid);
    struct rs_worker *worker = &cntr->domain->worker;
    struct goal goal = {.counter = &cntr->counter, .threshold = threshold};
    int result = 0;

    rs_worker_enter(worker);
    goal.errors_before = cntr->errors_seen;
    if (!wait_is_over(&goal))
        result = rs_waiter_wait(&cntr->waiter, wait_is_over, &goal, timeout);
    if (result == 0 && cntr->counter.successes < threshold) {
        cntr->errors_seen = cntr->counter.errors;
        result = -FI_EAVAIL;
    }
    /* MPICH polls with a timeout of 0. */
    rs_worker_leave_polled(worker, result == -FI_ETIMEDOUT && timeout == 0);
    return result;
}

static bool take_news(struct rs_waiter *waiter)
{
    struct rs_cntr *cntr = rs_container_of(waiter, struct rs_cntr, waiter);
    bool news = cntr->successes_seen != cntr->counter.successes ||
                cntr->errors_seen != cntr->counter.errors;

    cntr->successes_seen = cntr->counter.successes;
    cntr->errors_seen = cntr->counter.errors;
    return news;
}

static int control_cntr(struct fid *fid, int command, void *argument)
{
    return rs_waiter_control(&rs_cntr_of(fid)->waiter, command, argument);
}

static int close_cntr(struct fid *fid)
{
    struct rs_cntr *cntr = rs_cntr_of(fid);

    if (rs_worker_inherited(&cntr->domain->worker))
        return 0;
    if (atomic_load(&cntr->users) > 0)
        return -FI_EBUSY;
    rs_waiter_close(&cntr->waiter);
    atomic_fetch_sub(&cntr->domain->users, 1);
    free(cntr);
    return 0;
}

static struct fi_ops object_ops = RS_OBJECT_OPS(close_cntr, rs_no_bind, control_cntr);

static struct fi_ops_cntr cntr_ops = {
    .size = sizeof cntr_ops,
    .read = read_successes,
    .readerr = read_errors,
    .add = add_successes,
    .set = set_successes,
    .wait = wait_for_count,
    .adderr = add_errors,
    .seterr = set_errors,
};

static int check_attributes(const struct fi_cntr_attr *attr)
{
    if (!attr)
        return -FI_EINVAL;
    if (attr->events != FI_CNTR_EVENTS_COMP)
        return -FI_ENOSYS;
    return attr->flags ? -FI_EBADFLAGS : 0;
}

int rs_cntr_open(struct fid_domain *domain, struct fi_cntr_attr *attr, struct fid_cntr **opened,
                 void *context)
{
    int result = check_attributes(attr);
    struct rs_cntr *cntr;

    if (result < 0)
        return result;
    cntr = calloc(1, sizeof *cntr);
    if (!cntr)
        return -FI_ENOMEM;
    cntr->domain = rs_domain_of(domain);
    result = rs_waiter_open(&cntr->waiter, &cntr->domain->worker, attr->wait_obj, attr->wait_set,
                            take_news);
    if (result < 0) {
        free(cntr);
        return result;
    }
    rs_list_init(&cntr->triggered);
    rs_list_init(&cntr->in_triggering);
    cntr->fid = (struct fid_cntr){{FI_CLASS_CNTR, context, &object_ops}, &cntr_ops};
    cntr->counter.notifier = rs_cntr_sleepers(cntr);
    atomic_fetch_add(&cntr->domain->users, 1);
    *opened = &cntr->fid;
    return 0;
}
