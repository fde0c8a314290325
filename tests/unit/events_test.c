#include "base/events.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "unit.h"

enum { WRITERS = 3, ROUNDS = 5000 };

static void the_newest_are_kept_in_order(void **state RS_UNUSED)
{
    uint64_t first = rs_events_count(), end = first + RS_EVENTS_KEPT + 1;
    struct rs_recorded_event event;

    for (uint64_t number = first; number < end; number++)
        rs_event("%" PRIu64, number);
    assert_int_equal(rs_events_count(), end);
    assert_false(rs_events_read(first, &event));
    assert_false(rs_events_read(end, &event));
    for (uint64_t number = first + 1; number < end; number++) {
        assert_true(rs_events_read(number, &event));
        assert_int_equal(strtoull(event.text, NULL, 10), number);
    }
}

static void *write_one_letter(void *letter)
{
    char text[2 * RS_EVENT_TEXT_SIZE] = "";

    memset(text, *(char *)letter, sizeof text - 1);
    for (int i = 0; i < ROUNDS; i++)
        rs_event("%s", text);
    return NULL;
}

static void threads_do_not_mix_their_texts(void **state RS_UNUSED)
{
    static char letters[] = "abc";
    uint64_t first = rs_events_count(), count;
    struct rs_recorded_event event;
    pthread_t writers[WRITERS];

    for (size_t i = 0; i < WRITERS; i++)
        assert_int_equal(pthread_create(&writers[i], NULL, write_one_letter, &letters[i]), 0);
    /* The oldest is the one that is about to be overwritten. */
    while ((count = rs_events_count()) < first + WRITERS * ROUNDS)
        if (count >= first + RS_EVENTS_KEPT && rs_events_read(count - RS_EVENTS_KEPT, &event))
            assert_int_equal(strspn(event.text, (char[]){*event.text, 0}), RS_EVENT_TEXT_SIZE - 1);
    for (size_t i = 0; i < WRITERS; i++)
        pthread_join(writers[i], NULL);
}

static void a_child_has_only_its_own(void **state RS_UNUSED)
{
    struct rs_recorded_event event;
    int status;

    rs_event("parent");

    uint64_t last = rs_events_count() - 1;
    pid_t child = fork();
    if (child == 0) {
        bool inherited = rs_events_read(last, &event);

        rs_event("child");
        _exit(inherited || !rs_events_read(0, &event) || strcmp(event.text, "child") != 0);
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    assert_true(rs_events_read(last, &event));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_newest_are_kept_in_order),
        cmocka_unit_test(threads_do_not_mix_their_texts),
        cmocka_unit_test(a_child_has_only_its_own),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
