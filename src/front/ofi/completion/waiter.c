#include "front/ofi/completion/waiter.h"

#include "base/os/fd.h"

static void changed(struct rs_notifier *notifier)
{
    struct rs_waiter *waiter = rs_container_of(notifier, struct rs_waiter, notifier);

    rs_bell_ring(&waiter->bell);
    if (waiter->armed)
        rs_fd_signal(waiter->outer_bell);
    waiter->armed = false;
}

void rs_waiter_close(struct rs_waiter *waiter)
{
    rs_wait_set_leave(&waiter->member);
    rs_fd_close(&waiter->outer_set);
    rs_fd_close(&waiter->outer_bell);
    rs_bell_close(&waiter->bell);
}

int rs_waiter_wait(struct rs_waiter *waiter, bool (*ready)(const void *subject),
                   const void *subject, int timeout)
{
    return rs_worker_wait(waiter->worker, &waiter->bell, ready, subject,
                          rs_deadline_after(timeout));
}

void rs_waiter_interrupt(struct rs_waiter *waiter)
{
    rs_bell_interrupt(&waiter->bell);
    rs_wait_set_interrupt(&waiter->member);
}

/* On first use, because most programs that ask for a wait object never block by themselves. */
static int open_outer_bell(struct rs_waiter *waiter)
{
    if (waiter->outer_bell >= 0)
        return 0;
    waiter->outer_bell = rs_fd_event();
    waiter->armed = waiter->outer_bell >= 0;
    return waiter->armed ? 0 : waiter->outer_bell;
}

static int open_outer_set(struct rs_waiter *waiter)
{
    int result = open_outer_bell(waiter);

    if (result < 0 || waiter->outer_set >= 0)
        return result;
    waiter->outer_set = rs_fd_epoll();
    if (waiter->outer_set < 0)
        return waiter->outer_set;
    result = rs_fd_watch(waiter->outer_set, waiter->outer_bell);
    if (result == 0)
        result = rs_fd_watch(waiter->outer_set, rs_worker_fd(waiter->worker));
    if (result < 0)
        rs_fd_close(&waiter->outer_set);
    return result;
}

/* Returns 0 if the descriptor will report all changes from now on, or else a negative FI_E* code.
 * A test for news must follow under the same lock. */
static int arm(struct rs_waiter *waiter)
{
    int result = open_outer_bell(waiter);

    if (result < 0)
        return result;
    if (!waiter->armed)
        rs_fd_drain(waiter->outer_bell);
    waiter->armed = true;
    if (rs_worker_prepare_sleep(waiter->worker))
        return 0;
    /* The caller may only try again, with no read in between that would do this. */
    rs_worker_poll(waiter->worker);
    return -FI_EAGAIN;
}

int rs_waiter_try(struct rs_waiter *waiter)
{
    if (waiter->kind != FI_WAIT_FD)
        return -FI_EINVAL;
    rs_worker_enter(waiter->worker);

    int result = waiter->take_news(waiter) ? -FI_EAGAIN : arm(waiter);
    if (result == 0 && waiter->take_news(waiter))
        result = -FI_EAGAIN;
    rs_worker_leave(waiter->worker);
    return result;
}

static enum rs_readiness look(struct rs_wait_member *member)
{
    struct rs_waiter *waiter = rs_container_of(member, struct rs_waiter, member);
    enum rs_readiness readiness = RS_NEWS;

    rs_worker_enter_control(waiter->worker);

    bool moved = rs_worker_poll(waiter->worker);
    if (!waiter->take_news(waiter)) {
        /* Each poll ends the last look's sleep before timers run, so they see only this count. */
        if (!moved)
            rs_worker_count_empty_poll(waiter->worker);
        readiness = arm(waiter) == 0 ? RS_QUIET : RS_RESTLESS;
        if (waiter->take_news(waiter))
            readiness = RS_NEWS;
    }
    rs_worker_leave_control(waiter->worker);
    return readiness;
}

static int join_set(struct rs_waiter *waiter, struct fid_wait *set)
{
    int result = open_outer_bell(waiter);

    waiter->member = (struct rs_wait_member){
        .look = look, .bell = waiter->outer_bell, .worker_fd = rs_worker_fd(waiter->worker)};
    return result < 0 ? result : rs_wait_set_join(set, &waiter->member);
}

int rs_waiter_open(struct rs_waiter *waiter, struct rs_worker *worker, enum fi_wait_obj kind,
                   struct fid_wait *set, bool (*take_news)(struct rs_waiter *waiter))
{
    *waiter = (struct rs_waiter){
        .notifier = {changed},
        .worker = worker,
        .kind = rs_own_wait_kind(kind),
        .take_news = take_news,
        .outer_set = -1,
        .outer_bell = -1,
    };
    if (kind != FI_WAIT_NONE && kind != FI_WAIT_YIELD && waiter->kind != FI_WAIT_FD)
        return -FI_ENOSYS;

    int result = rs_bell_open(&waiter->bell, waiter->kind == FI_WAIT_FD);
    if (result < 0 || kind != FI_WAIT_SET)
        return result;
    result = join_set(waiter, set);
    if (result < 0)
        rs_waiter_close(waiter);
    return result;
}

int rs_waiter_control(struct rs_waiter *waiter, int command, void *argument)
{
    rs_worker_enter_control(waiter->worker);

    int result = command == FI_GETWAIT && waiter->kind == FI_WAIT_FD ? open_outer_set(waiter) : 0;
    if (result == 0)
        result = rs_wait_object_control(waiter->kind, waiter->outer_set, command, argument);
    rs_worker_leave_control(waiter->worker);
    return result;
}
