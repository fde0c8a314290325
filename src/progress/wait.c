/* What the application's thread does when there is nothing to do: yield, or sleep. */
#include <sched.h>
#include <sys/resource.h>

#include "base/guard.h"
#include "progress/progress.h"

enum {
    /* A few microseconds of empty polls. */
    POLLS_PER_PAUSE = 128,
    CROWDED_POLLS_PER_SWEEP = 16,
    /* Evidence that the core is shared: it rises fast and falls slowly. One switch may have been
     * the keeper's. */
    CROWDING_STEP = 16,
    CROWDED = 24,
    CROWDING_MOST = 64,
    POLLS_BEFORE_SLEEP = 8 * POLLS_PER_PAUSE,
};

/* A yield takes most of a microsecond, and delays any message that comes meanwhile. So while there
 * is no sign of company, it is only a rare test. */
#define TEST_YIELD_AFTER (50 * RS_MICROSECOND)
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
    /* The timer that woke us may be about to ask whether the application is waiting. */
    if (rs_now() >= deadline)
        loop->site.empty_polls += POLLS_PER_PAUSE;
    loop->until_sweep = 1;
}

bool rs_loop_prepare_sleep(struct rs_loop *loop)
{
    if (!prepare(loop))
        return false;
    loop->site.sleepers += !loop->app_asleep;
    loop->app_asleep = true;
    atomic_store_explicit(&loop->kept.sweep_due, true, memory_order_relaxed);
    return true;
}

/* An MPI polls under a lock. If its other threads need that, they would spin through every turn
 * that we gave them. Only the guard can tell that an MPI has none. */
static bool may_give_way(const struct rs_loop *loop)
{
    return &ripstop_guard ? !atomic_load_explicit(&ripstop_guard.threaded, memory_order_relaxed)
                          : !loop->settings.mpi_job;
}

static long switches_so_far(void)
{
    struct rusage usage = {0};

    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nivcsw;
}

static unsigned crowding_of(struct rs_loop *loop)
{
    return atomic_load_explicit(&loop->crowding, memory_order_relaxed);
}

static void yield_and_measure(struct rs_loop *loop, unsigned weight)
{
    long before = switches_so_far();
    unsigned crowding = crowding_of(loop);

    sched_yield();
    if (switches_so_far() != before)
        crowding = (unsigned)rs_min(crowding + CROWDING_STEP, CROWDING_MOST);
    else
        crowding -= (unsigned)rs_min(crowding, weight);
    atomic_store_explicit(&loop->crowding, crowding, memory_order_relaxed);
}

static RS_NOINLINE void leave_crowded(struct rs_loop *loop)
{
    bool takes_stock = loop->site.empty_polls % CROWDED_POLLS_PER_SWEEP == 0;

    if (takes_stock)
        loop->until_sweep = 1;
    rs_loop_leave(loop);
    if (!may_give_way(loop))
        atomic_store_explicit(&loop->crowding, 0, memory_order_relaxed);
    else if (takes_stock)
        yield_and_measure(loop, CROWDING_STEP / 2);
    else
        sched_yield();
}

static RS_NOINLINE void leave_after_pause(struct rs_loop *loop)
{
    rs_time now = rs_now();

    if (loop->idle_polls == POLLS_PER_PAUSE)
        loop->next_yield = now + TEST_YIELD_AFTER;

    bool yields = loop->settings.idle != RS_IDLE_SPIN && may_give_way(loop) &&
                  (now >= loop->next_yield || crowding_of(loop) > 0);
    if (yields)
        loop->next_yield = now + TEST_YIELD_AFTER;
    loop->until_sweep = 1;
    rs_loop_leave(loop);
    if (yields)
        yield_and_measure(loop, CROWDING_STEP / 4);
}

static RS_NOINLINE void leave_after_nap(struct rs_loop *loop)
{
    rs_loop_sleep(loop, -1, rs_now() + POLL_NAP);
    rs_loop_leave(loop);
}

void rs_loop_leave_idle(struct rs_loop *loop)
{
    loop->site.empty_polls++;
    loop->idle_polls++;
    if (rs_unlikely(loop->settings.idle == RS_IDLE_SLEEP) &&
        loop->idle_polls >= POLLS_BEFORE_SLEEP && may_give_way(loop))
        leave_after_nap(loop);
    else if (rs_unlikely(crowding_of(loop) >= CROWDED))
        leave_crowded(loop);
    else if (rs_unlikely(loop->idle_polls % POLLS_PER_PAUSE == 0))
        leave_after_pause(loop);
    else
        rs_loop_leave(loop);
}
