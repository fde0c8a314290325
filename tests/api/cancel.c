/* fi_cancel of receives. */
#include "suite.h"

static void cancel_the_first_of_two(struct pair pair, struct scenario scenario)
{
    size_t size = scenario.size;
    uint8_t *unused = buffer_blank(size), *in = buffer_blank(size);
    struct op first, second, send;
    post_receive(pair.b, scenario.kind, unused, size, 1, &first);
    if (scenario.arrival == EXPECTED)
        post_receive(pair.b, scenario.kind, in, size, 1, &second);
    CHECK_OK(fi_cancel(&pair.b->ep->fid, &first));
    FINISH_WITH(&first, FI_ECANCELED);
    CHECK_BITS(first.entry.flags, FI_RECV | scenario.kind);
    post_send(pair.a, scenario.kind, buffer_patterned(size, 1), size, 1, &send);
    settle(pair);
    if (scenario.arrival == UNEXPECTED)
        post_receive(pair.b, scenario.kind, in, size, 1, &second);
    FINISH(&second);
    FINISH(&send);
    CHECK_PATTERN(in, size, 1);
    CHECK_BLANK(unused, size);
}

TEST(a_cancelled_receive_takes_no_message)
{
    for_each_scenario(pair_open(NULL), cancel_the_first_of_two);
}

static void cancel_too_late(struct node *node, struct op *op)
{
    ssize_t result = fi_cancel(&node->ep->fid, op);
    CHECK(result == 0 || result == -FI_ENOENT);
}

TEST(a_finished_or_unknown_operation_gets_no_entry)
{
    struct pair pair = pair_open(NULL);
    struct op receive, never_posted = {0};
    post_receive(pair.b, FI_TAGGED, NULL, 0, 1, &receive);
    send_pattern(pair.a, 0, 1);
    FINISH(&receive);
    cancel_too_late(pair.b, &receive);
    cancel_too_late(pair.b, &never_posted);
    settle(pair);
}

TEST(a_race_with_the_message_loses_nothing)
{
    struct pair pair = pair_open(NULL);
    uint8_t *out = buffer_patterned(LARGE, 1), *in = buffer_blank(LARGE);
    for (size_t round = 0; round < 16; round++) {
        size_t size = round % 2 ? LARGE : SMALL;
        struct op send, receive;
        fill_blank(in, size);
        post_receive(pair.b, FI_TAGGED, in, size, 1, &receive);
        post_send(pair.a, FI_TAGGED, out, size, 1, &send);
        for (size_t i = 0; i < round / 4; i++)
            poll_all();
        cancel_too_late(pair.b, &receive);
        WAIT_UNTIL(is_done(&receive));
        if (receive.entry.err == FI_ECANCELED)
            post_receive(pair.b, FI_TAGGED, in, size, 1, &receive);
        FINISH(&receive);
        FINISH(&send);
        CHECK_PATTERN(in, size, 1);
    }
}
