#include "channel/contest.h"
#include "unit.h"

enum { SPELLS = 1000, SMALLISH = 64 * RS_KIB, HUGE = 64 * RS_MIB };

static struct rs_contest contest;
static rs_time now;

static int start(RS_UNUSED void **state)
{
    contest = (struct rs_contest){0};
    return 0;
}

/* Returns how many of the lone transfers went by loans. */
static unsigned play(size_t size, rs_time by_loans, rs_time by_chunks)
{
    unsigned loans = 0;

    for (unsigned i = 0; i < SPELLS; i++) {
        bool lends = rs_contest_begin(&contest, size, now);
        /* Now and then one is preempted. */
        now += (lends ? by_loans : by_chunks) * (i % 5 == 0 ? 100 : 1);
        rs_contest_end(&contest, lends, size, now);
        loans += lends;
        now += RS_SECOND;
    }
    return loans;
}

static void the_faster_way_takes_nearly_all_and_a_change_is_followed(RS_UNUSED void **state)
{
    assert_in_range(play(SMALLISH, 4000, 5000), SPELLS * 95 / 100, SPELLS - 1);
    assert_in_range(play(SMALLISH, 6000, 5000), 1, SPELLS / 6);
    assert_in_range(play(SMALLISH, 4000, 5000), SPELLS * 5 / 6, SPELLS - 1);
}

static void sizes_far_apart_are_judged_apart(RS_UNUSED void **state)
{
    play(SMALLISH, 6000, 5000);
    play(HUGE, 4000000, 5000000);
    assert_false(rs_contest_begin(&contest, SMALLISH, now));
    rs_contest_end(&contest, false, SMALLISH, now);
    assert_true(rs_contest_begin(&contest, HUGE, now));
}

static void a_stream_that_never_pauses_is_judged_too(RS_UNUSED void **state)
{
    bool lends = rs_contest_begin(&contest, HUGE, now);
    unsigned loans = 0;

    for (unsigned i = 0; i < SPELLS; i++) {
        bool next = rs_contest_begin(&contest, HUGE, now);
        now += lends ? 2 * RS_MILLISECOND : RS_MILLISECOND;
        rs_contest_end(&contest, lends, HUGE, now);
        loans += lends = next;
    }
    assert_in_range(loans, 1, SPELLS / 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(the_faster_way_takes_nearly_all_and_a_change_is_followed, start),
        cmocka_unit_test_setup(sizes_far_apart_are_judged_apart, start),
        cmocka_unit_test_setup(a_stream_that_never_pauses_is_judged_too, start),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
