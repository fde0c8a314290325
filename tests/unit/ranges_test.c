#include "channel/bulk/ranges.h"

#include <string.h>

#include "chance.h"
#include "unit.h"

enum { SIZE = 300 };

static void check_against(const struct rs_ranges *ranges, const bool model[SIZE])
{
    bool held[SIZE] = {false};
    size_t previous_end = ranges->prefix;

    memset(held, true, ranges->prefix);
    for (uint32_t i = 0; i < ranges->count; i++) {
        struct rs_range island = ranges->islands[i];

        assert_true(previous_end < island.start && island.start < island.end && island.end <= SIZE);
        memset(held + island.start, true, island.end - island.start);
        previous_end = island.end;
    }
    assert_memory_equal(held, model, SIZE);
}

static void agrees_with_a_flag_per_byte(void **state RS_UNUSED)
{
    for (int round = 0; round < 100; round++) {
        struct rs_ranges ranges = {0};
        bool model[SIZE] = {false};
        size_t longest = 1 + below(40);

        while (ranges.prefix < SIZE) {
            size_t start = below(SIZE);
            size_t end = rs_min(start + 1 + below(longest), SIZE);

            assert_true(rs_ranges_add(&ranges, start, end));
            memset(model + start, true, end - start);
            check_against(&ranges, model);
        }
        rs_ranges_clear(&ranges);
    }
}

static void refuses_one_island_too_many(void **state RS_UNUSED)
{
    struct rs_ranges ranges = {0};

    for (size_t i = 1; i <= RS_RANGES_MOST; i++)
        assert_true(rs_ranges_add(&ranges, 4 * i, 4 * i + 1));
    assert_false(rs_ranges_add(&ranges, 6, 7));
    assert_int_equal(ranges.count, RS_RANGES_MOST);

    assert_true(rs_ranges_add(&ranges, 5, 8));
    assert_int_equal(ranges.count, RS_RANGES_MOST - 1);
    assert_true(rs_ranges_add(&ranges, 10, 11));
    rs_ranges_clear(&ranges);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agrees_with_a_flag_per_byte),
        cmocka_unit_test(refuses_one_island_too_many),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
