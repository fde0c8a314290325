#include "channel/lane/stream.h"

#include "chance.h"
#include "unit.h"

static struct rs_pool blocks;
static struct rs_stream stream;

static uint8_t byte_at(uint64_t position)
{
    return (uint8_t)rs_mix(position);
}

static void append(size_t reserved, size_t size)
{
    uint8_t *frame = rs_stream_reserve(&stream, &blocks, reserved);

    assert_non_null(frame);
    for (size_t i = 0; i < reserved; i++)
        frame[i] = i < size ? byte_at(stream.end + i) : 0;
    rs_stream_commit(&stream, size);
}

static void check_view(uint64_t position, size_t size, size_t most)
{
    uint64_t end = rs_min(position + size, stream.end);
    struct iovec parts[8];
    size_t count = rs_stream_view(&stream, position, size, parts, most);

    assert_true(count <= most);
    for (size_t i = 0; i < count; i++) {
        assert_true(parts[i].iov_len > 0);
        for (size_t j = 0; j < parts[i].iov_len; j++, position++)
            if (((uint8_t *)parts[i].iov_base)[j] != byte_at(position))
                fail_msg("wrong byte at %zu", (size_t)position);
    }
    assert_true(position == end || (position < end && count == most));
}

static int set_up(void **state RS_UNUSED)
{
    rs_pool_init(&blocks, RS_BLOCK_SIZE, 2);
    stream = (struct rs_stream){0};
    return 0;
}

static int tear_down(void **state RS_UNUSED)
{
    rs_stream_clear(&stream, &blocks);
    rs_pool_empty(&blocks);
    return 0;
}

static void shows_what_is_kept(void **state RS_UNUSED)
{
    for (int step = 0; step < 3000; step++) {
        size_t size = 1 + below(below(10) ? 600 : RS_FRAME_MOST);
        uint64_t kept = stream.end - stream.start;

        if (below(4))
            append(size, below(2) ? size : 1 + below(size));
        else if (below(20))
            rs_stream_trim(&stream, &blocks, stream.start + (below(4) ? below(kept + 1) : kept));
        else
            rs_stream_clear(&stream, &blocks);
        kept = stream.end - stream.start;
        check_view(stream.start + below(kept + 1), below(kept + 100), 1 + below(8));
    }
}

static void ignores_a_stale_trim(void **state RS_UNUSED)
{
    append(100, 100);
    rs_stream_trim(&stream, &blocks, 60);
    rs_stream_trim(&stream, &blocks, 30);
    assert_int_equal(stream.start, 60);
    check_view(60, 40, 1);
}

static void survives_a_reservation_that_is_not_used(void **state RS_UNUSED)
{
    append(100, 100);
    assert_non_null(rs_stream_reserve(&stream, &blocks, 5000));
    check_view(0, 100, 2);
    append(RS_FRAME_MOST, RS_FRAME_MOST);
    check_view(0, stream.end, 2);
}

static void keeps_its_place_when_cleared(void **state RS_UNUSED)
{
    append(100, 100);
    rs_stream_clear(&stream, &blocks);
    assert_int_equal(stream.start, 100);
    assert_int_equal(stream.end, 100);
    assert_null(stream.first);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(shows_what_is_kept, set_up, tear_down),
        cmocka_unit_test_setup_teardown(ignores_a_stale_trim, set_up, tear_down),
        cmocka_unit_test_setup_teardown(survives_a_reservation_that_is_not_used, set_up, tear_down),
        cmocka_unit_test_setup_teardown(keeps_its_place_when_cleared, set_up, tear_down),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
