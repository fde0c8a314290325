/* What the application's thread does when there is nothing to do: yield, or sleep. */
#include <sched.h>

#include "progress/progress.h"

enum {
    /* A few microseconds of empty polls. */
    POLLS_PER_YIELD = 64,
    CROWDED_POLLS_PER_SWEEP = 16,
    /* Evidence that the core is shared: it rises fast and falls slowly. */
    CROWDING_STEP = 8,
    CROWDED = 16,
    CROWDING_MOST = 64,
    POLLS_BEFORE_SLEEP = 16 * POLLS_PER_YIELD,
};

/* A yield that takes longer has let another thread run. */
#define LONE_YIELD (1500 * RS_MICROSECOND / 1000)
/* The caller of a poll may have other work, so it never sleeps for long. */
#define POLL_NAP (2 * RS_MILLISECOND)

/* Timers stay the keeper's job: it steps in when the polls stop. */
static bool prepare(struct rs_loop *loop)
{
    struct rs_kept *kept = &loop->kept;
    bool ready = rs_loop_quiesce(loop);

    if (atomic_load_explicit(&kept->attention, memory_order_relaxed) == RS_ATTENTION_SERVING &&
        (!ready || rs_loop_deadline(loop) < kept->serving_until))
        rs_keeper_alert(kept, RS_ATTENTION_LOOSE);
    return ready;
}

void rs_loop_sleep(struct rs_loop *loop, int wake_fd, rs_time deadline)
{
    bool seized = loop->lock.seized;

    if (!prepare(loop))
        return;
    deadline = rs_min(deadline, loop->site.deadline);
    loop->site.sleepers++;
    if (seized)
        rs_lock_give_back(&loop->lock);
    else
        rs_lock_leave(&loop->lock);
    rs_block(rs_loop_fd(loop), wake_fd, deadline);
    if (seized)
        rs_lock_seize(&loop->lock);
    else
        rs_lock_enter(&loop->lock);
    loop->site.sleepers--;
    loop->until_sweep = 1;
}

bool rs_loop_prepare_sleep(struct rs_loop *loop)
{
    if (!prepare(loop))
        return false;
    loop->site.sleepers += !loop->app_asleep;
    loop->app_asleep = true;
    return true;
}

static void yield_and_measure(struct rs_loop *loop)
{
    rs_time before = rs_now();
    unsigned crowding = atomic_load_explicit(&loop->crowding, memory_order_relaxed);

    sched_yield();
    if (rs_now() - before > LONE_YIELD)
        crowding = (unsigned)rs_min(crowding + CROWDING_STEP, CROWDING_MOST);
    else if (crowding > 0)
        crowding--;
    atomic_store_explicit(&loop->crowding, crowding, memory_order_relaxed);
}

static RS_NOINLINE void step_aside(struct rs_loop *loop)
{
    enum rs_idle idle = loop->settings.idle;

    if (loop->site.empty_polls % CROWDED_POLLS_PER_SWEEP == 0 ||
        loop->idle_polls % POLLS_PER_YIELD == 0)
        loop->until_sweep = 1;
    if (idle == RS_IDLE_SLEEP && loop->idle_polls >= POLLS_BEFORE_SLEEP) {
        rs_loop_sleep(loop, -1, rs_now() + POLL_NAP);
        rs_loop_leave(loop);
        return;
    }
    rs_loop_leave(loop);
    if (idle != RS_IDLE_SPIN)
        yield_and_measure(loop);
}

void rs_loop_leave_idle(struct rs_loop *loop)
{
    loop->site.empty_polls++;
    if (rs_unlikely(
            ++loop->idle_polls % POLLS_PER_YIELD == 0 ||
            atomic_load_explicit(&loop->crowding, memory_order_relaxed) >= CROWDED ||
            (loop->idle_polls > POLLS_BEFORE_SLEEP && loop->settings.idle == RS_IDLE_SLEEP)))
        step_aside(loop);
    else
        rs_loop_leave(loop);
}
