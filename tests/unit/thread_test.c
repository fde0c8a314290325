#include "base/os/thread.h"

#include "unit.h"

/* More than the stack that a thread of ours would have without them. */
static _Thread_local volatile char locals[12 * RS_MIB];

static void *note_mask(void *mask)
{
    locals[sizeof locals - 1] = 1;
    pthread_sigmask(SIG_SETMASK, NULL, mask);
    return NULL;
}

static void run_thread(sigset_t *mask)
{
    pthread_t thread;

    assert_int_equal(rs_thread_start(&thread, note_mask, mask), 0);
    assert_int_equal(pthread_join(thread, NULL), 0);
}

static void only_synchronous_signals_reach_a_thread(void **state RS_UNUSED)
{
    sigset_t mask;

    run_thread(&mask);
    for (int number = 1; number <= SIGSYS; number++) {
        bool reaches = number == SIGSEGV || number == SIGBUS || number == SIGFPE ||
                       number == SIGILL || number == SIGTRAP || number == SIGSYS ||
                       number == SIGKILL || number == SIGSTOP;
        assert_int_equal(sigismember(&mask, number), !reaches);
    }
    pthread_sigmask(SIG_SETMASK, NULL, &mask);
    assert_false(sigismember(&mask, SIGINT));
}

static void set_default_stack(size_t size)
{
    pthread_attr_t attributes;

    pthread_attr_init(&attributes);
    assert_int_equal(pthread_attr_setstacksize(&attributes, size), 0);
    assert_int_equal(pthread_setattr_default_np(&attributes), 0);
    pthread_attr_destroy(&attributes);
}

static void a_default_stack_that_cannot_be_had_stops_no_thread(void **state RS_UNUSED)
{
    const size_t vast = SIZE_MAX / 4 + 1;
    pthread_t thread;
    sigset_t mask;

    set_default_stack(vast);
    run_thread(&mask);

    size_t lowered = rs_thread_lower_default_stack();
    assert_int_equal(pthread_create(&thread, NULL, note_mask, &mask), 0);
    assert_int_equal(pthread_join(thread, NULL), 0);
    rs_thread_restore_default_stack(lowered);
    assert_int_equal(rs_thread_lower_default_stack(), vast);

    set_default_stack(64 * RS_MIB);
    assert_int_equal(rs_thread_lower_default_stack(), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_synchronous_signals_reach_a_thread),
        cmocka_unit_test(a_default_stack_that_cannot_be_had_stops_no_thread),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
