/* What the application's thread does when there is nothing to do: yield, or sleep. */
#include <sched.h>
#include <sys/resource.h>

#include "base/guard.h"
#include "core/worker.h"

enum {
    /* A few microseconds of empty polls. */
    POLLS_PER_PAUSE = 128,
    CROWDED_POLLS_PER_SWEEP = 16,
    /* Evidence that the core is shared: it rises fast and falls slowly. One switch may have been
     * the progress thread's. */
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

/* Timers stay the progress thread's job: it steps in when the polls stop. */
static bool prepare(struct rs_worker *worker)
{
    struct rs_progress *progress = &worker->progress;
    bool ready = rs_worker_quiesce(worker);

    if (atomic_load_explicit(&progress->attention, memory_order_relaxed) == RS_ATTENTION_SERVING &&
        (!ready || rs_worker_deadline(worker) < progress->serving_until))
        rs_progress_alert(progress, RS_ATTENTION_LOOSE);
    return ready;
}

void rs_worker_sleep(struct rs_worker *worker, int wake_fd, rs_time deadline)
{
    bool seized = worker->lock.seized;

    if (!prepare(worker))
        return;
    deadline = rs_min(deadline, worker->scheduler.deadline);
    worker->scheduler.sleepers++;
    if (seized)
        rs_lock_give_back(&worker->lock);
    else
        rs_lock_leave(&worker->lock);
    rs_block(rs_worker_fd(worker), wake_fd, deadline);
    if (seized)
        rs_lock_seize(&worker->lock);
    else
        rs_lock_enter(&worker->lock);
    worker->scheduler.sleepers--;
    /* The timer that woke us may be about to ask whether the application is waiting. */
    if (rs_now() >= deadline)
        worker->scheduler.empty_polls += POLLS_PER_PAUSE;
    worker->until_sweep = 1;
}

bool rs_worker_prepare_sleep(struct rs_worker *worker)
{
    if (!prepare(worker))
        return false;
    worker->scheduler.sleepers += !worker->app_asleep;
    worker->app_asleep = true;
    atomic_store_explicit(&worker->progress.sweep_due, true, memory_order_relaxed);
    return true;
}

/* An MPI polls under a lock. If its other threads need that, they would spin through every turn
 * that we gave them. Only the guard can tell that an MPI has none. */
static bool may_give_way(const struct rs_worker *worker)
{
    return &ripstop_guard ? !atomic_load_explicit(&ripstop_guard.threaded, memory_order_relaxed)
                          : !worker->settings.mpi_job;
}

static long switches_so_far(void)
{
    struct rusage usage = {0};

    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nivcsw;
}

static unsigned crowding_of(struct rs_worker *worker)
{
    return atomic_load_explicit(&worker->crowding, memory_order_relaxed);
}

static void yield_and_measure(struct rs_worker *worker, unsigned weight)
{
    long before = switches_so_far();
    unsigned crowding = crowding_of(worker);

    sched_yield();
    if (switches_so_far() != before)
        crowding = (unsigned)rs_min(crowding + CROWDING_STEP, CROWDING_MOST);
    else
        crowding -= (unsigned)rs_min(crowding, weight);
    atomic_store_explicit(&worker->crowding, crowding, memory_order_relaxed);
}

bool rs_worker_is_crowded(struct rs_worker *worker)
{
    return crowding_of(worker) >= CROWDED;
}

static RS_NOINLINE void leave_crowded(struct rs_worker *worker, bool lock_free)
{
    bool takes_stock = worker->scheduler.empty_polls % CROWDED_POLLS_PER_SWEEP == 0;

    if (takes_stock)
        worker->until_sweep = 1;
    /* It is cleared before the evidence runs out, since polls may then never pause. */
    worker->scheduler.crowded = crowding_of(worker) >= CROWDED + CROWDING_STEP / 2;
    rs_worker_leave(worker);
    if (!lock_free && !may_give_way(worker))
        atomic_store_explicit(&worker->crowding, 0, memory_order_relaxed);
    else if (takes_stock)
        yield_and_measure(worker, CROWDING_STEP / 2);
    else
        sched_yield();
}

static RS_NOINLINE void leave_after_pause(struct rs_worker *worker, bool lock_free)
{
    rs_time now = rs_now();

    if (worker->idle_polls == POLLS_PER_PAUSE)
        worker->next_yield = now + TEST_YIELD_AFTER;

    bool yields = worker->settings.idle != RS_IDLE_SPIN && (lock_free || may_give_way(worker)) &&
                  (now >= worker->next_yield || crowding_of(worker) > 0);
    if (yields)
        worker->next_yield = now + TEST_YIELD_AFTER;
    worker->until_sweep = 1;
    worker->scheduler.crowded = false;
    rs_worker_leave(worker);
    if (yields)
        yield_and_measure(worker, CROWDING_STEP / 4);
}

static RS_NOINLINE void leave_after_nap(struct rs_worker *worker)
{
    worker->naps++;
    rs_worker_sleep(worker, -1, rs_now() + POLL_NAP);
    rs_worker_leave(worker);
}

RS_INLINE void leave_idle(struct rs_worker *worker, bool lock_free)
{
    worker->scheduler.empty_polls++;
    worker->idle_polls++;
    if (rs_unlikely(worker->settings.idle == RS_IDLE_SLEEP) &&
        worker->idle_polls >= POLLS_BEFORE_SLEEP && may_give_way(worker))
        leave_after_nap(worker);
    else if (rs_unlikely(rs_worker_is_crowded(worker)))
        leave_crowded(worker, lock_free);
    else if (rs_unlikely(worker->idle_polls % POLLS_PER_PAUSE == 0))
        leave_after_pause(worker, lock_free);
    else
        rs_worker_leave(worker);
}

void rs_worker_leave_idle(struct rs_worker *worker)
{
    if (rs_unlikely(worker->yields_elsewhere))
        rs_worker_leave(worker);
    else
        leave_idle(worker, false);
}

void rs_worker_leave_yielding(struct rs_worker *worker)
{
    leave_idle(worker, true);
}
