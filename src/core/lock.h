/* A domain's lock: the application against the progress thread.
 *
 * A locked instruction per call would wait for our stores to a ring to reach the other core. So
 * where the application's calls never overlap, it only raises a flag, and the progress thread,
 * which comes rarely, pays for both with membarrier(2). Otherwise it is a plain mutex.
 *
 * If that call starts to fail, the lock stays wanted for good. The application then raises its flag
 * under the mutex, which needs no fence from anyone. */
#ifndef RS_CORE_LOCK_H
#define RS_CORE_LOCK_H

#include <pthread.h>
#include <stdatomic.h>

#include "base/util.h"

struct rs_lock {
    bool biased;
    atomic_bool inside;  /* the application is */
    atomic_bool wanted;  /* by the progress thread */
    atomic_uint waiting; /* application threads, for the mutex */
    bool seized;         /* it is held from the slow side */
    bool always_wanted;  /* under the mutex */
    pthread_mutex_t mutex;
};

void rs_lock_init(struct rs_lock *lock, bool serialized);
void rs_lock_destroy(struct rs_lock *lock);
void rs_lock_wait(struct rs_lock *lock);

RS_INLINE void rs_lock_enter(struct rs_lock *lock)
{
    if (rs_unlikely(!lock->biased)) {
        if (pthread_mutex_trylock(&lock->mutex) != 0)
            rs_lock_wait(lock);
        return;
    }
    atomic_store_explicit(&lock->inside, true, memory_order_relaxed);
    atomic_signal_fence(memory_order_seq_cst);
    if (rs_unlikely(atomic_load_explicit(&lock->wanted, memory_order_acquire)))
        rs_lock_wait(lock);
}

RS_INLINE void rs_lock_leave(struct rs_lock *lock)
{
    if (rs_likely(lock->biased))
        atomic_store_explicit(&lock->inside, false, memory_order_release);
    else
        pthread_mutex_unlock(&lock->mutex);
}

/* The slow side, for any thread at any time. Borrowing gives up at a deadline, which may be 0: the
 * holder may never leave, if a signal handler has interrupted it. */
void rs_lock_seize(struct rs_lock *lock);
bool rs_lock_borrow(struct rs_lock *lock, rs_time deadline);
void rs_lock_give_back(struct rs_lock *lock);

static inline bool rs_lock_contended(struct rs_lock *lock)
{
    return atomic_load_explicit(&lock->waiting, memory_order_relaxed) > 0;
}

#endif
