#include "link/shm/ring.h"

#include <pthread.h>
#include <sched.h>
#include <string.h>

#include "unit.h"

enum { RECORDS = 20000 };

static struct rs_ring ring;
static uint8_t arena[RS_ARENA_SIZE];
static struct rs_ring_writer writer;
static struct rs_ring_reader reader;

/* Just short of where the counts wrap around. */
static int set_up(void **state RS_UNUSED)
{
    const uint32_t start = UINT32_MAX - 1000;

    memset(&ring, 0, sizeof ring);
    ring.consumed = start;
    writer = (struct rs_ring_writer){&ring, arena, .written = start, .consumed = start};
    reader = (struct rs_ring_reader){&ring, arena, start};
    return 0;
}

static size_t size_of_record(uint64_t number)
{
    return 1 + rs_mix(number) % (number % 16 ? 2 * RS_SLOT_PAYLOAD : RS_RECORD_MOST);
}

static void *write_records(void *unused RS_UNUSED)
{
    for (uint64_t number = 0; number < RECORDS; number++) {
        size_t size = size_of_record(number);
        void *room;

        while (!(room = rs_ring_reserve(&writer, size)))
            sched_yield();
        memset(room, (uint8_t)number, size);
        rs_ring_commit(&writer, size);
    }
    return NULL;
}

static void records_pass_between_threads_whole_and_in_order(void **state RS_UNUSED)
{
    static uint8_t expected[RS_RECORD_MOST];
    pthread_t thread;
    size_t wrong = 0;

    assert_int_equal(pthread_create(&thread, NULL, write_records, NULL), 0);
    for (uint64_t number = 0; number < RECORDS; number++) {
        const void *bytes;
        size_t size;

        while (!rs_ring_peek(&reader, &bytes, &size))
            sched_yield();
        wrong += size != size_of_record(number) ||
                 memcmp(bytes, memset(expected, (uint8_t)number, size), size) != 0;
        rs_ring_consume(&reader);
    }
    pthread_join(thread, NULL);
    assert_int_equal(wrong, 0);
}

static void a_reader_that_keeps_up_leaves_most_of_the_arena_untouched(void **state RS_UNUSED)
{
    enum { SIZE = 20000 };

    for (size_t i = 0; i < 100; i++) {
        const uint8_t *room = rs_ring_reserve(&writer, SIZE);

        assert_in_range(room - arena, 0, SIZE);
        rs_ring_commit(&writer, SIZE);
        rs_ring_consume(&reader);
    }
    for (size_t i = 0; i < RS_ARENA_SIZE / SIZE - 1; i++) {
        assert_non_null(rs_ring_reserve(&writer, SIZE));
        rs_ring_commit(&writer, SIZE);
    }
}

static void a_count_of_records_never_written_is_damage(void **state RS_UNUSED)
{
    for (size_t i = 0; i < RS_SLOTS; i++) {
        assert_non_null(rs_ring_reserve(&writer, 1));
        rs_ring_commit(&writer, 1);
    }
    assert_null(rs_ring_reserve(&writer, 1));
    assert_false(writer.damaged);
    ring.consumed = writer.written + 1;
    assert_null(rs_ring_reserve(&writer, 1));
    assert_true(writer.damaged);
}

static void a_count_that_goes_back_is_damage(void **state RS_UNUSED)
{
    ring.consumed = writer.consumed - 1;
    assert_false(rs_ring_refresh(&writer, 1));
    assert_true(writer.damaged);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(records_pass_between_threads_whole_and_in_order, set_up),
        cmocka_unit_test_setup(a_reader_that_keeps_up_leaves_most_of_the_arena_untouched, set_up),
        cmocka_unit_test_setup(a_count_of_records_never_written_is_damage, set_up),
        cmocka_unit_test_setup(a_count_that_goes_back_is_damage, set_up),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
