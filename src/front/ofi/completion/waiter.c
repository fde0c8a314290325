#include "front/ofi/completion/waiter.h"

#include "base/os/fd.h"

rs_time rs_deadline_after(int timeout)
{
    return timeout < 0 ? RS_NEVER : rs_now() + (rs_time)timeout * RS_MILLISECOND;
}

static void changed(struct rs_notifier *notifier)
{
    struct rs_waiter *waiter = rs_container_of(notifier, struct rs_waiter, notifier);

    rs_bell_ring(&waiter->bell);
    if (waiter->armed)
        rs_fd_signal(waiter->outer_bell);
    waiter->armed = false;
}

int rs_waiter_open(struct rs_waiter *waiter, struct rs_worker *worker, enum fi_wait_obj kind)
{
    *waiter = (struct rs_waiter){
        .notifier = {changed},
        .worker = worker,
        .kind = rs_own_wait_kind(kind),
        .outer_set = -1,
        .outer_bell = -1,
    };

    int result = rs_bell_open(&waiter->bell, waiter->kind == FI_WAIT_FD);
    return kind == FI_WAIT_NONE || kind == FI_WAIT_YIELD || waiter->kind == FI_WAIT_FD ? result
                                                                                       : -FI_ENOSYS;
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

int rs_waiter_join_set(struct rs_waiter *waiter, struct fid_wait *set, struct fid *fid,
                       enum rs_readiness (*look)(struct fid *fid))
{
    int result = open_outer_bell(waiter);

    waiter->member = (struct rs_wait_member){.fid = fid,
                                             .look = look,
                                             .bell = waiter->outer_bell,
                                             .worker_fd = rs_worker_fd(waiter->worker)};
    return result < 0 ? result : rs_wait_set_join(set, &waiter->member);
}

int rs_waiter_arm(struct rs_waiter *waiter)
{
    int result = waiter->kind == FI_WAIT_FD ? open_outer_bell(waiter) : -FI_EINVAL;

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

enum rs_readiness rs_waiter_look(struct rs_waiter *waiter, bool (*take_news)(void *subject),
                                 void *subject)
{
    enum rs_readiness readiness = RS_NEWS;

    rs_worker_enter_control(waiter->worker);

    bool moved = rs_worker_poll(waiter->worker);
    if (!take_news(subject)) {
        /* Each poll ends the last look's sleep before timers run, so they see only this count. */
        if (!moved)
            rs_worker_count_empty_poll(waiter->worker);
        readiness = rs_waiter_arm(waiter) == 0 ? RS_QUIET : RS_RESTLESS;
        if (take_news(subject))
            readiness = RS_NEWS;
    }
    rs_worker_leave_control(waiter->worker);
    return readiness;
}

static int get_descriptor(struct rs_waiter *waiter, int *fd)
{
    int result;

    if (waiter->kind != FI_WAIT_FD)
        return -FI_ENODATA;
    rs_worker_enter_control(waiter->worker);
    result = open_outer_set(waiter);
    if (result == 0)
        *fd = waiter->outer_set;
    rs_worker_leave_control(waiter->worker);
    return result;
}

int rs_waiter_control(struct rs_waiter *waiter, int command, void *argument)
{
    if (command != FI_GETWAIT && command != FI_GETWAITOBJ)
        return -FI_ENOSYS;
    if (!argument)
        return -FI_EINVAL;
    if (command == FI_GETWAIT)
        return get_descriptor(waiter, argument);
    *(enum fi_wait_obj *)argument = waiter->kind;
    return 0;
}
