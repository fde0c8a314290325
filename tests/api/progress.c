/* Traffic moves while one side makes no call at all. */
#include "suite.h"

enum { BURST = 64 };

static void burst_then_silence(struct pair pair)
{
    poll_stop(pair.a);
    for (uint64_t tag = 0; tag < BURST; tag++)
        POST(fi_tinject(pair.a->ep, buffer_patterned(SMALL, tag), SMALL, pair.a->peer, tag));
    for (uint64_t tag = 0; tag < BURST; tag++)
        receive_pattern(pair.b, SMALL, tag);
    poll_start(pair.a);
}

TEST(a_burst_on_a_new_connection_needs_no_further_call)
{
    burst_then_silence(pair_open(NULL));
}

TEST(nor_does_a_burst_on_a_busy_connection)
{
    struct pair pair = pair_open(NULL);
    for (size_t round = 0; round < 5; round++) {
        for (size_t i = 0; i < 200; i++)
            settle(pair);
        burst_then_silence(pair);
    }
}

TEST(a_large_send_leaves_a_sender_that_computes)
{
    struct pair pair = pair_open(NULL);
    struct op send;
    post_send(pair.a, FI_TAGGED, buffer_patterned(8 * MIB, 1), 8 * MIB, 1, &send);
    poll_stop(pair.a);
    receive_pattern(pair.b, 8 * MIB, 1);
    poll_start(pair.a);
    FINISH(&send);
}

TEST(a_large_send_reaches_a_receiver_that_computes)
{
    struct pair pair = pair_open(NULL);
    struct op receive;
    uint8_t *in = buffer_blank(8 * MIB);
    post_receive(pair.b, FI_TAGGED, in, 8 * MIB, 1, &receive);
    poll_stop(pair.b);
    send_pattern(pair.a, 8 * MIB, 1);
    poll_start(pair.b);
    FINISH(&receive);
    CHECK_PATTERN(in, 8 * MIB, 1);
}

/* Open MPI's one-sided endpoint is not polled while its messaging one waits. */
TEST(a_target_that_never_polls_can_be_read)
{
    struct pair pair = pair_open(NULL);
    node_expose(pair.b, buffer_patterned(LARGE, 1), LARGE, FI_REMOTE_READ, 1);
    poll_stop(pair.b);
    struct op read;
    uint8_t *in = buffer_blank(LARGE);
    POST(fi_read(pair.a->ep, in, LARGE, NULL, pair.a->peer, 0, 1, expect(&read)));
    FINISH(&read);
    CHECK_PATTERN(in, LARGE, 1);
}
