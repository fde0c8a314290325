#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "core/gather.h"

enum { BURSTS = 100 };

static struct rs_gather gather;
static rs_time now;

static int start(RS_UNUSED void **state)
{
    gather = (struct rs_gather){0};
    now = RS_SECOND;
    return 0;
}

/* Returns how many of the sends were held. */
static unsigned burst(unsigned sends, rs_time write_time, rs_time until_poll)
{
    unsigned held = 0;

    for (unsigned i = 0; i < sends; i++) {
        bool holding = rs_gather_allowed(&gather) && i % 12 != 0;
        now += RS_MICROSECOND;
        if (rs_gather_sent(&gather, now, holding) || !holding)
            rs_gather_wrote(&gather, now += write_time, false);
        else
            held++;
    }
    rs_gather_polled(&gather, now += until_poll);
    return held;
}

static void slow_writes_are_not_taken_for_computing(RS_UNUSED void **state)
{
    for (int i = 0; i < BURSTS; i++)
        assert_int_equal(burst(24, 80 * RS_MICROSECOND, RS_MICROSECOND), 22);
}

static void one_late_poll_changes_nothing(RS_UNUSED void **state)
{
    burst(4, RS_MICROSECOND, RS_MILLISECOND);
    assert_true(rs_gather_allowed(&gather));
}

static void computing_behind_sends_stops_gathering_until_it_ends(RS_UNUSED void **state)
{
    unsigned held = 0;

    for (int i = 0; i < BURSTS; i++)
        held += burst(4, RS_MICROSECOND, RS_MILLISECOND);
    assert_in_range(held, 3, 9);
    for (int i = 0; i < BURSTS; i++)
        held = burst(4, RS_MICROSECOND, RS_MICROSECOND);
    assert_int_equal(held, 3);
}

static void nothing_is_held_for_long(RS_UNUSED void **state)
{
    rs_time first = now;

    while (!rs_gather_sent(&gather, now, true))
        now += 10 * RS_MICROSECOND;
    assert_in_range(now - first, 1, RS_MILLISECOND / 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(slow_writes_are_not_taken_for_computing, start),
        cmocka_unit_test_setup(one_late_poll_changes_nothing, start),
        cmocka_unit_test_setup(computing_behind_sends_stops_gathering_until_it_ends, start),
        cmocka_unit_test_setup(nothing_is_held_for_long, start),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
