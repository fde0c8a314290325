/* The domain lock over a membarrier(2) that is slow, or starts to fail. The call and the clock are
 * this file's own. Each case is a process, because the verdict is for good. */
#include "base/os/fence.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "core/lock.h"
#include "unit.h"

#define REQUIRE(holds) ((holds) ? (void)0 : (fputs("not true: " #holds "\n", stderr), _exit(1)))

enum { ROUNDS = 20000 };

static _Atomic rs_time clock_now;
static rs_time cost;
static bool refused;
static unsigned calls;
static struct rs_lock lock;
static unsigned guarded_count;

#ifndef __SANITIZE_THREAD__
/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
long syscall(long number, ...)
{
    clock_now += number == SYS_membarrier ? cost : RS_MILLISECOND;
    calls += number == SYS_membarrier;
    errno = EPERM;
    return number == SYS_membarrier && refused ? -1 : 0;
}

int clock_gettime(RS_UNUSED clockid_t clock, struct timespec *time)
{
    rs_time now = clock_now;

    *time = (struct timespec){(time_t)(now / RS_SECOND), (long)(now % RS_SECOND)};
    return 0;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
#endif

static void in_child(void (*body)(void))
{
    int status;

#ifdef __SANITIZE_THREAD__
    skip();
#endif
    pid_t child = fork();
    if (child == 0) {
        body();
        _exit(0);
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

static void start_with_slow_fences(void)
{
    cost = 15 * RS_MILLISECOND;
    rs_lock_init(&lock, true);
    REQUIRE(!rs_fence_available() && !lock.biased);
}

static void slow_fences_are_not_used(void **state RS_UNUSED)
{
    in_child(start_with_slow_fences);
}

static void *count_as_application(RS_UNUSED void *unused)
{
    for (int i = 0; i < ROUNDS; i++) {
        rs_lock_enter(&lock);
        guarded_count++;
        rs_lock_leave(&lock);
    }
    return NULL;
}

static void lose_fences(void)
{
    pthread_t application;

    rs_lock_init(&lock, true);
    REQUIRE(lock.biased);
    refused = true;
    calls = 0;
    REQUIRE(pthread_create(&application, NULL, count_as_application, NULL) == 0);
    for (int i = 0; i < ROUNDS; i++) {
        rs_lock_seize(&lock);
        guarded_count++;
        rs_lock_give_back(&lock);
    }
    pthread_join(application, NULL);
    REQUIRE(guarded_count == 2 * ROUNDS);
    /* One wait stood in for the fence, and the application has taken the mutex since. */
    REQUIRE(calls == 1 && clock_now >= 10 * RS_MILLISECOND && lock.wanted);
    REQUIRE(!rs_fence_available());
}

static void a_lock_outlives_its_fences(void **state RS_UNUSED)
{
    in_child(lose_fences);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(slow_fences_are_not_used),
        cmocka_unit_test(a_lock_outlives_its_fences),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
