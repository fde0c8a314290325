#include "base/fence.h"

#include <linux/membarrier.h>
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

static pthread_once_t register_once = PTHREAD_ONCE_INIT;
static bool available;

static bool run(int command)
{
    return syscall(SYS_membarrier, command, 0, 0) == 0;
}

static void register_process(void)
{
    /* ThreadSanitizer cannot see these fences, so it gets the plain ones. */
#ifndef __SANITIZE_THREAD__
    available = run(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED) &&
                run(MEMBARRIER_CMD_REGISTER_GLOBAL_EXPEDITED);
#endif
}

bool rs_fence_available(void)
{
    pthread_once(&register_once, register_process);
    return available;
}

/* Once registered, only a passing lack of kernel memory makes it fail. */
static void insist(int command)
{
    enum { TRIES = 1000 };

    for (int i = 0; i < TRIES && !run(command); i++)
        sched_yield();
}

void rs_fence_this_process(void)
{
    insist(MEMBARRIER_CMD_PRIVATE_EXPEDITED);
}

void rs_fence_all_processes(void)
{
    insist(MEMBARRIER_CMD_GLOBAL_EXPEDITED);
}
