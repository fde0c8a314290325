#include "channel/bulk/copy_tuner.h"
#include "unit.h"

enum { SAMPLES = 1000, SMALLISH = 64 * RS_KIB, HUGE = 64 * RS_MIB };

static struct rs_copy_tuner copy_tuner;
static rs_time now;

static int start(RS_UNUSED void **state)
{
    copy_tuner = (struct rs_copy_tuner){0};
    return 0;
}

/* Returns how many of the lone transfers went by grants. */
static unsigned play(size_t size, rs_time by_grants, rs_time by_chunks)
{
    unsigned grants = 0;

    for (unsigned i = 0; i < SAMPLES; i++) {
        bool granted = rs_copy_tuner_begin(&copy_tuner, size, now);
        /* Now and then one is preempted. */
        now += (granted ? by_grants : by_chunks) * (i % 5 == 0 ? 100 : 1);
        rs_copy_tuner_end(&copy_tuner, granted, size, now);
        grants += granted;
        now += RS_SECOND;
    }
    return grants;
}

static void the_faster_way_takes_nearly_all_and_a_change_is_followed(RS_UNUSED void **state)
{
    assert_in_range(play(SMALLISH, 4000, 5000), SAMPLES * 95 / 100, SAMPLES - 1);
    assert_in_range(play(SMALLISH, 6000, 5000), 1, SAMPLES / 6);
    assert_in_range(play(SMALLISH, 4000, 5000), SAMPLES * 5 / 6, SAMPLES - 1);
}

static void sizes_far_apart_are_judged_apart(RS_UNUSED void **state)
{
    play(SMALLISH, 6000, 5000);
    play(HUGE, 4000000, 5000000);
    assert_false(rs_copy_tuner_begin(&copy_tuner, SMALLISH, now));
    rs_copy_tuner_end(&copy_tuner, false, SMALLISH, now);
    assert_true(rs_copy_tuner_begin(&copy_tuner, HUGE, now));
}

static void a_stream_that_never_pauses_is_judged_too(RS_UNUSED void **state)
{
    bool granted = rs_copy_tuner_begin(&copy_tuner, HUGE, now);
    unsigned grants = 0;

    for (unsigned i = 0; i < SAMPLES; i++) {
        bool next = rs_copy_tuner_begin(&copy_tuner, HUGE, now);
        now += granted ? 2 * RS_MILLISECOND : RS_MILLISECOND;
        rs_copy_tuner_end(&copy_tuner, granted, HUGE, now);
        grants += granted = next;
    }
    assert_in_range(grants, 1, SAMPLES / 10);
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
