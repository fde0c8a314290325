#include "base/os/fence.h"

#include <errno.h>
#include <linux/membarrier.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/os/clock.h"

/* Linux takes microseconds. gVisor waits out a grace period of its host's, some 15 ms. */
#define COST_MOST (2 * RS_MILLISECOND)
/* A processor shows its stores to the others within microseconds, and at the latest when it is
 * interrupted. This is two periods of the slowest timer tick. */
#define DRAIN_TIME (20 * RS_MILLISECOND)

enum { TIMINGS = 4, TRIES = 1000 };

static pthread_once_t register_once = PTHREAD_ONCE_INIT;
static atomic_bool available;

static bool run(int command)
{
    return syscall(SYS_membarrier, command, 0, 0) == 0;
}

/* One quick call is proof: the slow ones may have lost the processor. */
RS_UNUSED static bool is_quick(int command)
{
    for (int i = 0; i < TIMINGS; i++) {
        rs_time start = rs_now();
        if (!run(command))
            return false;
        if (rs_now() - start <= COST_MOST)
            return true;
    }
    return false;
}

static void register_process(void)
{
    /* ThreadSanitizer cannot see these fences, so it gets the plain ones. */
#ifndef __SANITIZE_THREAD__
    bool usable = run(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED) &&
                  run(MEMBARRIER_CMD_REGISTER_GLOBAL_EXPEDITED) &&
                  is_quick(MEMBARRIER_CMD_PRIVATE_EXPEDITED) &&
                  is_quick(MEMBARRIER_CMD_GLOBAL_EXPEDITED);

    atomic_store_explicit(&available, usable, memory_order_relaxed);
#endif
}

bool rs_fence_available(void)
{
    pthread_once(&register_once, register_process);
    return atomic_load_explicit(&available, memory_order_relaxed);
}

/* A thread whose load missed our store made its own store before that, so it is about to show. */
static RS_COLD void wait_for_stores(void)
{
    atomic_thread_fence(memory_order_seq_cst);
    /* Not the C library's wrapper, which is a cancellation point. */
    for (rs_time end = rs_now() + DRAIN_TIME; rs_now() < end;)
        syscall(SYS_ppoll, NULL, 0, &(struct timespec){.tv_nsec = RS_MILLISECOND}, NULL, 0);
    atomic_thread_fence(memory_order_seq_cst);
}

static void fence(int command)
{
    for (int i = 0; i < TRIES; i++) {
        if (run(command))
            return;
        /* Only a lack of kernel memory passes. */
        if (errno != ENOMEM)
            break;
        sched_yield();
    }
    atomic_store_explicit(&available, false, memory_order_relaxed);
    wait_for_stores();
}

void rs_fence_this_process(void)
{
    fence(MEMBARRIER_CMD_PRIVATE_EXPEDITED);
}

void rs_fence_all_processes(void)
{
    fence(MEMBARRIER_CMD_GLOBAL_EXPEDITED);
}
