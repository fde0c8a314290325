#include "engine/queue.h"

#include <rdma/fi_errno.h>

#include "chance.h"
#include "unit.h"

static unsigned changes;

static void note_change(struct rs_notifier *notifier RS_UNUSED)
{
    changes++;
}

static struct rs_notifier notifier = {note_change};

static void keeps_order_and_room_as_it_grows(void **state RS_UNUSED)
{
    struct rs_queue queue = {0};
    size_t reserved = 0;
    size_t added = 0;
    size_t removed = 0;

    for (int step = 0; step < 20000; step++) {
        uint64_t choice = below(20);

        if (choice < 8) {
            assert_true(rs_queue_reserve(&queue));
            reserved++;
        } else if (choice < 9 && reserved > 0) {
            rs_queue_unreserve(&queue);
            reserved--;
        } else if (choice < 15 && reserved > 0) {
            *rs_queue_add(&queue) = (struct rs_completion){.entry.data = added++};
            reserved--;
        } else if (removed < added) {
            assert_int_equal(rs_queue_first(&queue)->entry.data, removed++);
            rs_queue_remove_first(&queue);
        }
        assert_int_equal(rs_queue_first(&queue) == NULL, removed == added);
        assert_int_equal(queue.spare + reserved + added - removed, queue.capacity);
    }
    assert_true(queue.capacity >= 1024);
    rs_queue_destroy(&queue);
}

static void tells_its_notifier_of_entries_only(void **state RS_UNUSED)
{
    struct rs_queue queue = {.notifier = &notifier};

    changes = 0;
    assert_true(rs_queue_reserve(&queue));
    assert_int_equal(changes, 0);
    *rs_queue_add(&queue) = (struct rs_completion){0};
    rs_queue_remove_first(&queue);
    assert_int_equal(changes, 1);
    rs_queue_destroy(&queue);
}

static void counts_errors_apart(void **state RS_UNUSED)
{
    struct rs_counter counter = {.notifier = &notifier};

    changes = 0;
    rs_counter_count(NULL, 0);
    rs_counter_count(&counter, 0);
    rs_counter_count(&counter, FI_EIO);
    rs_counter_count(&counter, 0);
    assert_int_equal(counter.successes, 2);
    assert_int_equal(counter.errors, 1);
    assert_int_equal(changes, 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keeps_order_and_room_as_it_grows),
        cmocka_unit_test(tells_its_notifier_of_entries_only),
        cmocka_unit_test(counts_errors_apart),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
