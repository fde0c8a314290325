/* FI_PEEK, FI_CLAIM and FI_DISCARD. */
#include "suite.h"

enum { TAG = 5, DATA = 77 };

static const size_t sizes[] = {0, SMALL, MEDIUM, LARGE};

static void leave_waiting(struct pair pair, size_t size, uint64_t seed, struct op *send)
{
    trying("%zu bytes", size);
    uint8_t *out = buffer_patterned(size, seed);
    POST(fi_tsenddata(pair.a->ep, out, size, NULL, DATA, pair.a->peer, TAG, expect(send)));
    settle(pair);
}

static void peek(struct node *node, uint64_t flags, struct op *op)
{
    struct fi_msg_tagged query = {.addr = FI_ADDR_UNSPEC, .ignore = ANY_TAG, .context = expect(op)};
    POST(fi_trecvmsg(node->ep, &query, FI_PEEK | FI_COMPLETION | flags));
}

static void check_found(struct node *node, uint64_t flags, size_t size, struct op *op)
{
    peek(node, flags, op);
    FINISH(op);
    CHECK_BITS(op->entry.flags, FI_TAGGED | FI_RECV | FI_REMOTE_CQ_DATA);
    CHECK_EQ(op->entry.len, size);
    CHECK_EQ(op->entry.tag, TAG);
    CHECK_EQ(op->entry.data, DATA);
}

static void check_nothing_waits(struct node *node)
{
    struct op op;
    peek(node, 0, &op);
    FINISH_WITH(&op, FI_ENOMSG);
}

/* Open MPI passes address 0 whoever the sender was, so only the context may count. */
static void take_claimed(struct node *node, void *in, size_t size, uint64_t flags, struct op *op)
{
    struct fi_msg_tagged claim = {
        .msg_iov = &(struct iovec){in, size}, .iov_count = in ? 1 : 0, .context = expect(op)};
    POST(fi_trecvmsg(node->ep, &claim, FI_CLAIM | FI_COMPLETION | flags));
}

TEST(a_miss_is_an_error_entry_and_leaves_no_receive_behind)
{
    struct pair pair = pair_open(NULL);
    check_nothing_waits(pair.b);
    send_pattern(pair.a, SMALL, TAG);
    settle(pair);
    receive_pattern(pair.b, SMALL, TAG);
}

TEST(a_peek_describes_the_message_and_leaves_it)
{
    struct pair pair = pair_open(&(struct node_options){.more_caps = FI_SOURCE});
    for (size_t i = 0; i < COUNT(sizes); i++) {
        struct op send, op;
        leave_waiting(pair, sizes[i], TAG, &send);
        check_found(pair.b, 0, sizes[i], &op);
        check_found(pair.b, 0, sizes[i], &op);
        CHECK_EQ(op.source, pair.b->peer);
        receive_pattern(pair.b, sizes[i], TAG);
        FINISH(&send);
        check_nothing_waits(pair.b);
    }
}

TEST(a_claimed_message_goes_to_its_claimant_alone)
{
    struct pair pair = {node_open(NULL), node_open(NULL)};
    node_insert(pair.a, &pair.b->card);
    node_insert(pair.b, &pair.b->card);
    node_insert(pair.b, &pair.a->card);
    for (size_t i = 0; i < COUNT(sizes); i++) {
        struct op sends[3], claims[2];
        for (size_t n = 0; n < 3; n++)
            leave_waiting(pair, sizes[i], n == 2 ? TAG : n, &sends[n]);
        check_found(pair.b, FI_CLAIM, sizes[i], &claims[0]);
        check_found(pair.b, FI_CLAIM, sizes[i], &claims[1]);
        receive_pattern(pair.b, sizes[i], TAG);
        check_nothing_waits(pair.b);
        for (size_t n = 2; n-- > 0;) {
            uint8_t *in = buffer_blank(sizes[i]);
            take_claimed(pair.b, in, sizes[i], 0, &claims[n]);
            FINISH(&claims[n]);
            CHECK_EQ(claims[n].entry.len, sizes[i]);
            CHECK_EQ(claims[n].entry.data, DATA);
            CHECK_PATTERN(in, sizes[i], n);
        }
        for (size_t n = 0; n < 3; n++)
            FINISH(&sends[n]);
    }
}

TEST(a_claimed_message_can_be_truncated)
{
    struct pair pair = pair_open(NULL);
    for (size_t i = 1; i < COUNT(sizes); i++) {
        struct op send, claim;
        uint8_t *in = buffer_blank(8);
        leave_waiting(pair, sizes[i], 1, &send);
        check_found(pair.b, FI_CLAIM, sizes[i], &claim);
        take_claimed(pair.b, in, 8, 0, &claim);
        FINISH_WITH(&claim, FI_ETRUNC);
        CHECK_PATTERN(in, 8, 1);
        FINISH(&send);
    }
}

TEST(discarding_drops_the_message_and_completes_its_send)
{
    struct pair pair = pair_open(NULL);
    for (size_t i = 0; i < 2 * COUNT(sizes); i++) {
        struct op send, op;
        leave_waiting(pair, sizes[i / 2], 1, &send);
        if (i % 2) {
            check_found(pair.b, FI_CLAIM, sizes[i / 2], &op);
            take_claimed(pair.b, NULL, 0, FI_DISCARD, &op);
        } else {
            peek(pair.b, FI_DISCARD, &op);
        }
        FINISH(&op);
        FINISH(&send);
        check_nothing_waits(pair.b);
    }
}

TEST(a_claim_that_is_never_taken_is_freed_by_close)
{
    struct pair pair = pair_open(NULL);
    struct op send, claim;
    leave_waiting(pair, MEDIUM, 1, &send);
    check_found(pair.b, FI_CLAIM, MEDIUM, &claim);
    FINISH(&send);
    node_close(pair.b);
}

/* fabtests reads a miss into an entry that it has not initialised. */
TEST(a_miss_writes_no_error_data)
{
    struct node *node = node_open(NULL);
    struct fi_cq_err_entry entry = {.err_data = buffer_blank(SMALL), .err_data_size = SMALL};
    const uint8_t *data = entry.err_data;
    struct op miss;
    poll_stop(node);
    peek(node, 0, &miss);
    CHECK_EQ(fi_cq_readerr(node->cq, &entry, 0), 1);
    CHECK(entry.err == FI_ENOMSG && entry.err_data_size == 0 && !entry.err_data);
    CHECK_BLANK(data, SMALL);
}
