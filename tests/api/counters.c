/* Completion counters. MPICH's flush waits for an exact count, and asserts that it is not passed.
 */
#include "suite.h"

enum { KEY = 1 };

static struct pair open_counted(void)
{
    return pair_open(&(struct node_options){.counters = true, .selective = true});
}

static void check_counts(struct node *node, const uint64_t wanted[COUNTERS])
{
    for (size_t i = 0; i < COUNTERS; i++) {
        trying("counter %zu", i);
        WAIT_UNTIL(fi_cntr_read(node->counters[i]) >= wanted[i]);
    }
    for (size_t i = 0; i < COUNTERS; i++) {
        CHECK_EQ(fi_cntr_read(node->counters[i]), wanted[i]);
        CHECK_EQ(fi_cntr_readerr(node->counters[i]), 0);
    }
}

TEST(they_can_be_set_and_added_to)
{
    struct fid_cntr *counter = open_counted().a->counters[0];
    CHECK_OK(fi_cntr_set(counter, UINT64_C(1) << 40));
    CHECK_OK(fi_cntr_add(counter, 2));
    CHECK_OK(fi_cntr_seterr(counter, 5));
    CHECK_OK(fi_cntr_adderr(counter, 1));
    CHECK_EQ(fi_cntr_read(counter), (UINT64_C(1) << 40) + 2);
    CHECK_EQ(fi_cntr_readerr(counter), 6);
}

TEST(a_wait_returns_when_reached_or_out_of_time)
{
    struct fid_cntr *counter = open_counted().a->counters[0];
    CHECK_OK(fi_cntr_add(counter, 1));
    CHECK_OK(fi_cntr_wait(counter, 1, 0));
    CHECK_OK(fi_cntr_wait(counter, 1, -1));
    CHECK_EQ(fi_cntr_wait(counter, 2, 0), -FI_ETIMEDOUT);
    double start = now();
    CHECK_EQ(fi_cntr_wait(counter, 2, 30), -FI_ETIMEDOUT);
    CHECK(now() - start >= 0.029);
}

TEST(messages_count_with_no_queue_entry)
{
    struct pair pair = open_counted();
    struct op silent[5] = {0};
    uint8_t *out = buffer_patterned(LARGE, 1), *in = buffer_blank(LARGE);
    post_recvmsg(pair.b, FI_MSG, buffer_blank(SMALL), SMALL, 0, 0, &silent[0]);
    post_recvmsg(pair.b, FI_TAGGED, in, LARGE, 1, 0, &silent[1]);
    post_recvmsg(pair.b, FI_TAGGED, NULL, 0, 2, 0, &silent[2]);
    post_sendmsg(pair.a, FI_MSG, out, SMALL, 0, 0, &silent[3]);
    post_sendmsg(pair.a, FI_TAGGED, out, LARGE, 1, 0, &silent[4]);
    POST(fi_tinject(pair.a->ep, NULL, 0, pair.a->peer, 2));
    check_counts(pair.b, (uint64_t[COUNTERS]){[COUNTER_RECV] = 3});
    CHECK_PATTERN(in, LARGE, 1);
    check_counts(pair.a, (uint64_t[COUNTERS]){[COUNTER_SEND] = 3});
}

TEST(each_remote_operation_counts_once)
{
    struct pair pair = open_counted();
    struct fid_ep *ep = pair.a->ep;
    fi_addr_t to = pair.a->peer;
    node_expose(pair.b, buffer_zeroed(3 * MIB), 3 * MIB, REMOTE_ACCESS, KEY);
    struct op silent[6] = {0};
    uint64_t one = 1, results[2];
    uint8_t *out = buffer_blank(MIB), *in = buffer_blank(MIB);
    POST(fi_write(ep, out, MIB, NULL, to, MIB, KEY, &silent[0]));
    POST(fi_write(ep, out, 0, NULL, to, 0, KEY, &silent[1]));
    POST(fi_inject_write(ep, &one, 8, to, 8, KEY));
    POST(fi_atomic(ep, &one, 1, NULL, to, 0, KEY, FI_UINT64, FI_SUM, &silent[2]));
    POST(fi_inject_atomic(ep, &one, 1, to, 0, KEY, FI_UINT64, FI_SUM));
    POST(fi_read(ep, in, MIB, NULL, to, 2 * MIB, KEY, &silent[3]));
    POST(fi_fetch_atomic(ep, &one, 1, NULL, results, NULL, to, 0, KEY, FI_UINT64, FI_SUM,
                         &silent[4]));
    POST(fi_compare_atomic(ep, &one, 1, NULL, &one, NULL, results + 1, NULL, to, 0, KEY, FI_UINT64,
                           FI_CSWAP, &silent[5]));
    check_counts(pair.a, (uint64_t[COUNTERS]){[COUNTER_READ] = 3, [COUNTER_WRITE] = 5});
    CHECK_EQ(results[0], 2);
    CHECK_EQ(results[1], 3);
    settle(pair);
    check_counts(pair.a, (uint64_t[COUNTERS]){1, 1, 3, 5});
}

TEST(an_injected_write_counts_only_when_it_is_visible)
{
    struct pair pair = open_counted();
    uint64_t *target = buffer_zeroed(sizeof *target);
    for (uint64_t value = 1; value <= 10; value++) {
        node_expose(pair.b, target, sizeof *target, FI_REMOTE_WRITE, KEY);
        POST(fi_inject_write(pair.a->ep, &value, sizeof value, pair.a->peer, 0, KEY));
        CHECK_OK(fi_cntr_wait(pair.a->counters[COUNTER_WRITE], value, (int)PATIENCE * 1000));
        /* A write that was still on its way would now be denied. */
        CHECK_OK(fi_close(&pair.b->regions[--pair.b->region_count]->fid));
        CHECK_EQ(*target, value);
    }
}

TEST(failures_count_as_errors_only)
{
    struct pair pair = open_counted();
    struct op write, receive;
    POST(fi_write(pair.a->ep, "x", 1, NULL, pair.a->peer, 0, 404, expect(&write)));
    FINISH_WITH(&write, FI_EACCES);
    CHECK_EQ(fi_cntr_readerr(pair.a->counters[COUNTER_WRITE]), 1);
    CHECK_EQ(fi_cntr_read(pair.a->counters[COUNTER_WRITE]), 0);
    post_receive(pair.b, FI_TAGGED, NULL, 0, 1, &receive);
    send_pattern(pair.a, 8, 1);
    FINISH_WITH(&receive, FI_ETRUNC);
    CHECK_EQ(fi_cntr_readerr(pair.b->counters[COUNTER_RECV]), 1);
    CHECK_EQ(fi_cntr_read(pair.b->counters[COUNTER_RECV]), 0);
}

TEST(a_region_counts_each_atomic_that_may_modify_it)
{
    struct pair pair = pair_open(&(struct node_options){.more_caps = FI_RMA_EVENT});
    struct fid_ep *ep = pair.a->ep;
    fi_addr_t to = pair.a->peer;
    uint64_t target = 0, one = 1, result;
    struct fid_cntr *counter;
    struct fid_mr *region;
    struct op op;
    CHECK_OK(fi_cntr_open(pair.b->domain, &(struct fi_cntr_attr){0}, &counter, NULL));
    CHECK_OK(fi_mr_reg(pair.b->domain, &target, sizeof target, REMOTE_ACCESS, 0, KEY, FI_RMA_EVENT,
                       &region, NULL));
    CHECK_OK(fi_mr_bind(region, &counter->fid, FI_REMOTE_WRITE));
    CHECK_OK(fi_mr_enable(region));

    POST(fi_fetch_atomic(ep, &one, 1, NULL, &result, NULL, to, 0, KEY, FI_UINT64, FI_SUM,
                         expect(&op)));
    FINISH(&op);
    CHECK_EQ(fi_cntr_read(counter), 1);
    POST(fi_compare_atomic(ep, &one, 1, NULL, &one, NULL, &result, NULL, to, 0, KEY, FI_UINT64,
                           FI_CSWAP, expect(&op)));
    FINISH(&op);
    CHECK_EQ(fi_cntr_read(counter), 2);
    POST(fi_atomic(ep, &one, 1, NULL, to, 0, KEY, FI_UINT64, FI_SUM, expect(&op)));
    FINISH(&op);
    CHECK_EQ(fi_cntr_read(counter), 3);
    POST(fi_fetch_atomic(ep, NULL, 1, NULL, &result, NULL, to, 0, KEY, FI_UINT64, FI_ATOMIC_READ,
                         expect(&op)));
    FINISH(&op);
    CHECK_EQ(fi_cntr_read(counter), 3);
    CHECK_OK(fi_close(&region->fid));
    CHECK_OK(fi_close(&counter->fid));
}
