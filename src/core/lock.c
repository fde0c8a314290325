#include "core/lock.h"

#include <sched.h>

#include "base/os/fence.h"
#include "core/worker.h"

void rs_lock_init(struct rs_lock *lock, bool serialized)
{
    /* Asked in any case, while it is cheap: a process with threads waits long to register. */
    bool can_fence = rs_fence_available();

    *lock = (struct rs_lock){.biased = serialized && can_fence};
    pthread_mutex_init(&lock->mutex, NULL);
}

void rs_lock_destroy(struct rs_lock *lock)
{
    pthread_mutex_destroy(&lock->mutex);
}

static void wait_for_mutex(struct rs_lock *lock)
{
    atomic_fetch_add_explicit(&lock->waiting, 1, memory_order_relaxed);
    pthread_mutex_lock(&lock->mutex);
    atomic_fetch_sub_explicit(&lock->waiting, 1, memory_order_relaxed);
}

RS_COLD void rs_lock_wait(struct rs_lock *lock)
{
    if (!lock->biased) {
        wait_for_mutex(lock);
        return;
    }
    atomic_store_explicit(&lock->inside, false, memory_order_release);
    wait_for_mutex(lock);
    atomic_store_explicit(&lock->inside, true, memory_order_relaxed);
    pthread_mutex_unlock(&lock->mutex);
}

static bool is_inside(struct rs_lock *lock)
{
    return atomic_load_explicit(&lock->inside, memory_order_acquire);
}

/* After the fence, either the application sees that it must wait, or we see that it is inside. */
static void shut_out_application(struct rs_lock *lock)
{
    if (lock->biased && !lock->always_wanted) {
        atomic_store_explicit(&lock->wanted, true, memory_order_relaxed);
        rs_fence_this_process();
        lock->always_wanted = !rs_fence_available();
    }
}

static void let_in_application(struct rs_lock *lock)
{
    atomic_store_explicit(&lock->wanted, lock->always_wanted, memory_order_release);
    pthread_mutex_unlock(&lock->mutex);
}

void rs_lock_seize(struct rs_lock *lock)
{
    wait_for_mutex(lock);
    shut_out_application(lock);
    while (is_inside(lock))
        sched_yield();
    lock->seized = true;
}

static bool take_mutex_by(struct rs_lock *lock, rs_time deadline)
{
    while (pthread_mutex_trylock(&lock->mutex) != 0) {
        if (rs_now() >= deadline)
            return false;
        sched_yield();
    }
    return true;
}

bool rs_lock_borrow(struct rs_lock *lock, rs_time deadline)
{
    if ((!deadline && is_inside(lock)) || !take_mutex_by(lock, deadline))
        return false;
    shut_out_application(lock);
    while (is_inside(lock) && rs_now() < deadline)
        sched_yield();
    if (!is_inside(lock))
        return true;
    let_in_application(lock);
    return false;
}

void rs_lock_give_back(struct rs_lock *lock)
{
    lock->seized = false;
    let_in_application(lock);
}
