#include "front/ofi/completion/waiter.h"

#include "base/os/fd.h"

/* An answer that is already on its way comes sooner than a sleeper could be woken. */
#define SPIN_TIME (30 * RS_MICROSECOND)

rs_time rs_deadline_after(int timeout)
{
    return timeout < 0 ? RS_NEVER : rs_now() + (rs_time)timeout * RS_MILLISECOND;
}

static void wake_sleepers(struct rs_waiter *waiter)
{
    if (waiter->sleepers == 0)
        return;
    waiter->rings++;
    waiter->unwoken = waiter->sleepers;
    if (!waiter->ringing)
        rs_fd_signal(waiter->bell);
    waiter->ringing = true;
}

static void changed(struct rs_notifier *notifier)
{
    struct rs_waiter *waiter = rs_container_of(notifier, struct rs_waiter, notifier);

    wake_sleepers(waiter);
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
        .bell = -1,
        .outer_set = -1,
        .outer_bell = -1,
    };
    if (kind == FI_WAIT_NONE || kind == FI_WAIT_YIELD)
        return 0;
    if (waiter->kind != FI_WAIT_FD)
        return -FI_ENOSYS;
    waiter->bell = rs_fd_event();
    return waiter->bell < 0 ? waiter->bell : 0;
}

void rs_waiter_close(struct rs_waiter *waiter)
{
    rs_wait_set_leave(&waiter->member);
    rs_fd_close(&waiter->outer_set);
    rs_fd_close(&waiter->outer_bell);
    rs_fd_close(&waiter->bell);
}

static void give_way(struct rs_worker *worker, bool moved)
{
    if (moved)
        rs_worker_leave(worker);
    else
        rs_worker_leave_idle(worker);
    rs_worker_enter(worker);
}

static bool interrupted(struct rs_waiter *waiter, unsigned seen)
{
    return atomic_load(&waiter->interruptions) != seen;
}

static void sleep_once(struct rs_waiter *waiter, unsigned interruptions_seen, rs_time deadline)
{
    unsigned rings = waiter->rings;

    /* To silence the bell now would let another thread sleep through it. */
    if (waiter->unwoken > 0) {
        give_way(waiter->worker, false);
        return;
    }
    rs_fd_drain(waiter->bell);
    waiter->ringing = false;
    if (interrupted(waiter, interruptions_seen))
        return;
    waiter->sleepers++;
    rs_worker_sleep(waiter->worker, waiter->bell, deadline);
    waiter->sleepers--;
    if (waiter->rings != rings)
        waiter->unwoken--;
}

/* This thread may have drained the bell that the interruption rang, so it wakes the others. */
static int take_interruption(struct rs_waiter *waiter)
{
    waiter->interruptions_seen = atomic_load(&waiter->interruptions);
    wake_sleepers(waiter);
    return -FI_ECANCELED;
}

int rs_waiter_wait(struct rs_waiter *waiter, bool (*ready)(const void *subject),
                   const void *subject, int timeout)
{
    unsigned interruptions_seen = waiter->interruptions_seen;
    rs_time deadline = rs_deadline_after(timeout);
    rs_time spin_until = 0;

    for (;;) {
        bool moved;
        rs_time now;

        if (interrupted(waiter, interruptions_seen))
            return take_interruption(waiter);
        moved = rs_worker_poll(waiter->worker);
        if (ready(subject))
            return 0;
        now = rs_now();
        if (now >= deadline)
            return -FI_ETIMEDOUT;
        if (moved || spin_until == 0)
            spin_until = now + SPIN_TIME;
        if (now < spin_until || waiter->kind != FI_WAIT_FD)
            give_way(waiter->worker, moved);
        else
            sleep_once(waiter, interruptions_seen, deadline);
    }
}

void rs_waiter_interrupt(struct rs_waiter *waiter)
{
    atomic_fetch_add(&waiter->interruptions, 1);
    if (waiter->bell >= 0)
        rs_fd_signal(waiter->bell);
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
        waiter->worker->scheduler.empty_polls += !moved;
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
