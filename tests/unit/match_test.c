/* The matcher against two plain lists that are searched from the front. */
#include "engine/message/match.h"

#include <stdlib.h>
#include <string.h>

#include "chance.h"
#include "unit.h"

enum { DEPTH = 400, SOURCES = 4 };

struct list {
    void *members[DEPTH];
    size_t count;
};

static struct rs_matcher matcher;
static struct list receives, messages;
static char sources[SOURCES];
static size_t tags, masks;

static uint64_t any_tag(void)
{
    return below(tags) | below(2) << 40 | below(2) << 63;
}

static uint64_t any_mask(void)
{
    static const uint64_t all[] = {0, UINT64_C(1) << 63, 3, UINT64_C(0xff) << 36, 0xf0, UINT64_MAX};

    return all[below(masks)];
}

static bool suits(const struct rs_posted *receive, const struct rs_unexpected *message)
{
    return (receive->tag | receive->ignore) == (message->tag | receive->ignore) &&
           (!receive->source || receive->source == message->source);
}

static void drop(struct list *list, size_t index)
{
    free(list->members[index]);
    list->count--;
    memmove(list->members + index, list->members + index + 1,
            (list->count - index) * sizeof(void *));
}

static void *copy_to(struct list *list, const void *member, size_t size)
{
    return list->members[list->count++] = memcpy(malloc(size), member, size);
}

static void unpost(size_t index)
{
    rs_matcher_unpost(&matcher, receives.members[index]);
    drop(&receives, index);
}

static void take(size_t index)
{
    rs_matcher_take(&matcher, messages.members[index]);
    drop(&messages, index);
}

static void arrive(void)
{
    struct rs_unexpected message = {.tag = any_tag(), .source = &sources[below(SOURCES)]};
    size_t index = 0;

    while (index < receives.count && !suits(receives.members[index], &message))
        index++;
    assert_ptr_equal(rs_matcher_find_posted(&matcher, message.tag, message.source),
                     index < receives.count ? receives.members[index] : NULL);
    if (index < receives.count)
        unpost(index);
    else if (messages.count < DEPTH)
        rs_matcher_keep(&matcher, copy_to(&messages, &message, sizeof message));
}

static void receive(bool peeking)
{
    struct rs_posted posted = {.tag = any_tag(),
                               .ignore = any_mask(),
                               .source = below(2) ? &sources[below(SOURCES)] : NULL};
    size_t index = 0;

    while (index < messages.count && !suits(&posted, messages.members[index]))
        index++;
    assert_ptr_equal(rs_matcher_find_unexpected(&matcher, posted.tag, posted.ignore, posted.source),
                     index < messages.count ? messages.members[index] : NULL);
    if (peeking)
        return;
    if (index < messages.count)
        take(index);
    else if (receives.count < DEPTH)
        rs_matcher_post(&matcher, copy_to(&receives, &posted, sizeof posted));
}

/* Several receives share a name. */
static const void *name_of(struct rs_posted *posted)
{
    static const char names[1024];

    return &names[posted->tag % sizeof names];
}

static void cancel(void)
{
    const void *name = name_of(&(struct rs_posted){.tag = any_tag()});
    size_t index = 0;

    while (index < receives.count && name_of(receives.members[index]) != name)
        index++;
    assert_ptr_equal(rs_matcher_find_named(&matcher, name, name_of),
                     index < receives.count ? receives.members[index] : NULL);
    if (index < receives.count)
        unpost(index);
}

static void play(size_t steps, size_t percent_arrivals)
{
    while (steps-- > 0) {
        if (below(100) < percent_arrivals)
            arrive();
        else if (receives.count > 0 && below(10) == 0)
            unpost(below(receives.count));
        else if (below(10) == 0)
            cancel();
        else
            receive(below(10) == 0);
    }
}

static void agrees_with_plain_lists(void **state RS_UNUSED)
{
    rs_matcher_init(&matcher);
    for (int round = 0; round < 300; round++) {
        tags = (size_t)2 << below(10);
        masks = 1 + below(6);
        for (int phase = 0; phase < 4; phase++)
            play(below(500), below(101));
        while (receives.count > 0)
            unpost(below(receives.count));
        while (messages.count > 0)
            take(below(messages.count));
    }
    rs_matcher_destroy(&matcher);
}

static size_t looks;

static const void *counted_name_of(struct rs_posted *posted)
{
    looks++;
    return posted;
}

static void cancelling_in_any_order_is_linear(void **state RS_UNUSED)
{
    enum { MANY = 50000 };
    static const size_t strides[] = {1, MANY - 1, 7919};
    static struct rs_posted many[MANY];

    rs_matcher_init(&matcher);
    for (size_t order = 0; order < rs_countof(strides); order++) {
        looks = 0;
        for (size_t i = 0; i < MANY; i++)
            rs_matcher_post(&matcher, &many[i]);
        for (size_t i = 0; i < MANY; i++) {
            struct rs_posted *wanted = &many[i * strides[order] % MANY];
            assert_ptr_equal(rs_matcher_find_named(&matcher, wanted, counted_name_of), wanted);
            rs_matcher_unpost(&matcher, wanted);
            assert_null(rs_matcher_find_named(&matcher, wanted, counted_name_of));
        }
        assert_in_range(looks, MANY, 24 * MANY);
    }
    rs_matcher_destroy(&matcher);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agrees_with_plain_lists),
        cmocka_unit_test(cancelling_in_any_order_is_linear),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
