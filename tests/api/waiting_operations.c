/* Operations that wait: for a counter (FI_TRIGGER), or for those before them (FI_FENCE). */
#include <rdma/fi_trigger.h>

#include "suite.h"

static const struct node_options options = {.more_caps = FI_TRIGGER | FI_FENCE, .counters = true};

/* An op starts with the room that libfabric gives the provider, and so serves as the context. */
static void *when(struct op *op, struct fid_cntr *counter, size_t threshold)
{
    struct fi_triggered_context trigger = {.event_type = FI_TRIGGER_THRESHOLD,
                                           .trigger.threshold = {counter, threshold}};
    memcpy(&op->reserved, &trigger, sizeof trigger);
    return expect(op);
}

static ssize_t write_to(struct node *node, void *from, size_t size, uint64_t flags, void *context)
{
    struct fi_msg_rma message = {&(struct iovec){from, size},      NULL, 1,       node->peer,
                                 &(struct fi_rma_iov){0, size, 1}, 1,    context, 0};
    return fi_writemsg(node->ep, &message, flags);
}

TEST(sends_start_in_order_of_threshold_and_read_their_buffers_then)
{
    struct pair pair = pair_open(&options);
    struct fid_cntr *counter = pair.a->counters[COUNTER_READ];
    static const size_t thresholds[] = {3, 1, 3, 2}, order[] = {1, 3, 0, 2};
    uint8_t *out = buffer_blank(COUNT(order) * SMALL), *in = buffer_blank(SMALL);
    struct op sends[COUNT(order)], receive;
    for (size_t i = 0; i < COUNT(order); i++)
        post_sendmsg(pair.a, FI_MSG, out + i * SMALL, SMALL, 0, FI_TRIGGER,
                     when(&sends[i], counter, thresholds[i]));
    settle(pair);
    for (size_t i = 0; i < COUNT(order); i++) {
        CHECK(!is_done(&sends[i]));
        fill_pattern(out + i * SMALL, SMALL, i);
    }
    CHECK_OK(fi_cntr_add(counter, 1));
    settle(pair);
    CHECK(is_done(&sends[1]) && !is_done(&sends[3]));
    CHECK_OK(fi_cntr_set(counter, 3));
    for (size_t i = 0; i < COUNT(order); i++) {
        post_receive(pair.b, FI_MSG, in, SMALL, 0, &receive);
        FINISH(&receive);
        CHECK_PATTERN(in, SMALL, order[i]);
        FINISH(&sends[order[i]]);
    }
}

TEST(a_chain_runs_while_its_owner_makes_no_call)
{
    struct pair pair = pair_open(&options);
    uint8_t *relay = buffer_blank(LARGE), *window = buffer_blank(LARGE),
            *note = buffer_patterned(SMALL, 2);
    struct op receive, write, send;
    node_expose(pair.a, window, LARGE, FI_REMOTE_WRITE, 1);
    post_receive(pair.b, FI_TAGGED, relay, LARGE, 1, &receive);
    POST(write_to(pair.b, relay, LARGE, FI_TRIGGER,
                  when(&write, pair.b->counters[COUNTER_RECV], 1)));
    post_sendmsg(pair.b, FI_TAGGED, note, SMALL, 2, FI_TRIGGER | FI_INJECT,
                 when(&send, pair.b->counters[COUNTER_WRITE], 1));
    fill_blank(note, SMALL);
    poll_stop(pair.b);
    send_pattern(pair.a, LARGE, 1);
    receive_pattern(pair.a, SMALL, 2);
    CHECK_PATTERN(window, LARGE, 1);
}

TEST(a_receive_that_completes_as_it_is_posted_sets_off_a_send)
{
    struct pair pair = pair_open(&options);
    struct op early, receive, send;
    post_sendmsg(pair.a, FI_MSG, "", 0, 0, FI_DELIVERY_COMPLETE, expect(&early));
    FINISH(&early);
    post_sendmsg(pair.b, FI_TAGGED, buffer_patterned(SMALL, 2), SMALL, 2, FI_TRIGGER,
                 when(&send, pair.b->counters[COUNTER_RECV], 1));
    poll_stop(pair.b);
    /* Long enough for the progress thread to take over, and for the channel's timers to run out. */
    for (double end = now() + 0.3; now() < end;)
        poll_all();
    CHECK_OK(fi_recv(pair.b->ep, NULL, 0, NULL, FI_ADDR_UNSPEC, expect(&receive)));
    receive_pattern(pair.a, SMALL, 2);
}

TEST(a_receive_and_a_fetching_atomic_can_be_triggered)
{
    struct pair pair = pair_open(&options);
    uint64_t *target = buffer_zeroed(sizeof *target), addend = 5, old = 0;
    struct op receive, fetch;
    struct fi_msg_atomic message = {&(struct fi_ioc){&addend, 1},
                                    NULL,
                                    1,
                                    pair.a->peer,
                                    &(struct fi_rma_ioc){0, 1, 1},
                                    1,
                                    FI_UINT64,
                                    FI_SUM,
                                    when(&fetch, pair.a->counters[COUNTER_RECV], 1),
                                    0};
    *target = 10;
    node_expose(pair.b, target, sizeof *target, REMOTE_ACCESS, 1);
    POST(fi_fetch_atomicmsg(pair.a->ep, &message, &(struct fi_ioc){&old, 1}, NULL, 1, FI_TRIGGER));
    post_recvmsg(pair.a, FI_TAGGED, &addend, sizeof addend, 7, FI_TRIGGER,
                 when(&receive, pair.a->counters[COUNTER_WRITE], 1));
    POST(fi_tinject(pair.b->ep, &(uint64_t){32}, sizeof addend, pair.b->peer, 7));
    CHECK_OK(fi_cntr_add(pair.a->counters[COUNTER_WRITE], 1));
    FINISH(&receive);
    FINISH(&fetch);
    CHECK(old == 10 && *target == 42);
}

TEST(a_waiting_operation_can_be_cancelled_fail_or_be_closed_away)
{
    struct pair pair = pair_open(&options);
    struct fid_cntr *counter;
    struct op cancelled, failed, dropped;
    CHECK_OK(fi_cntr_open(pair.a->domain, &(struct fi_cntr_attr){0}, &counter, NULL));
    post_sendmsg(pair.a, FI_MSG, "", 0, 0, FI_TRIGGER, when(&cancelled, counter, 1));
    post_sendmsg(pair.a, FI_MSG, "", 0, 0, FI_TRIGGER, when(&failed, counter, 1));
    post_sendmsg(pair.a, FI_MSG, "", 0, 0, FI_TRIGGER, when(&dropped, counter, 2));
    CHECK_OK(fi_cancel(&pair.a->ep->fid, &cancelled));
    FINISH_WITH(&cancelled, FI_ECANCELED);
    CHECK_OK(fi_av_remove(pair.a->av, &pair.a->peer, 1, 0));
    CHECK_OK(fi_cntr_add(counter, 1));
    FINISH_WITH(&failed, FI_EINVAL);
    CHECK_EQ(fi_cntr_readerr(pair.a->counters[COUNTER_SEND]), 2);
    CHECK_EQ(fi_close(&counter->fid), -FI_EBUSY);
    CHECK_OK(fi_close(&pair.a->ep->fid));
    pair.a->ep = NULL;
    CHECK_OK(fi_close(&counter->fid));
    poll_all();
    CHECK(!is_done(&dropped));
}

TEST(bad_triggers_are_refused)
{
    struct pair pair = pair_open(&options), plain = pair_open(NULL);
    struct op op;
    CHECK_EQ(write_to(pair.a, &op, 1, FI_TRIGGER, NULL), -FI_EINVAL);
    CHECK_EQ(write_to(pair.a, &op, 1, FI_TRIGGER, when(&op, NULL, 1)), -FI_EINVAL);
    CHECK_EQ(write_to(pair.a, &op, 1, FI_TRIGGER, when(&op, pair.b->counters[0], 1)), -FI_EDOMAIN);
    CHECK_EQ(write_to(plain.a, &op, 1, FI_FENCE, NULL), -FI_EBADFLAGS);
}

/* Without the fence, the small write overtakes the large one and is overwritten by it. */
TEST(a_fenced_write_lands_after_a_large_one)
{
    struct pair pair = pair_open(&options);
    uint8_t *window = buffer_blank(LARGE), *first = buffer_patterned(LARGE, 1),
            *second = buffer_patterned(SMALL, 2);
    struct op large, small;
    node_expose(pair.b, window, LARGE, FI_REMOTE_WRITE, 1);
    POST(write_to(pair.a, first, LARGE, 0, expect(&large)));
    POST(write_to(pair.a, second, SMALL, FI_FENCE, expect(&small)));
    FINISH(&small);
    CHECK(is_done(&large));
    CHECK_PATTERN(window, SMALL, 2);
    CHECK_SAME(window + SMALL, first + SMALL, LARGE - SMALL);
}
