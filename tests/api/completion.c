/* When operations complete, which of them say so, and the queues that carry the news. */
#include "suite.h"

static const uint64_t levels[] = {FI_INJECT_COMPLETE, FI_TRANSMIT_COMPLETE, FI_DELIVERY_COMPLETE};

static void reuse_the_buffer_at_each_level(struct pair pair, struct scenario scenario)
{
    size_t size = scenario.size;
    for (size_t i = 0; i < COUNT(levels); i++) {
        uint8_t *out = buffer_patterned(size, i), *in = buffer_blank(size);
        struct op send, receive;
        bool posted_first = scenario.arrival == EXPECTED || size == LARGE;
        if (posted_first)
            post_receive(pair.b, scenario.kind, in, size, 1, &receive);
        post_sendmsg(pair.a, scenario.kind, out, size, 1, levels[i], expect(&send));
        FINISH(&send); /* With no receive posted: MPICH asks for delivery on every send. */
        fill_blank(out, size);
        if (!posted_first)
            post_receive(pair.b, scenario.kind, in, size, 1, &receive);
        FINISH(&receive);
        CHECK_PATTERN(in, size, i);
    }
}

TEST(every_level_frees_the_buffer_and_eager_sends_need_no_match)
{
    for_each_scenario(pair_open(NULL), reuse_the_buffer_at_each_level);
}

TEST(a_delivered_message_is_already_at_the_peer)
{
    struct pair pair = pair_open(&(struct node_options){.tx_flags = FI_DELIVERY_COMPLETE});
    poll_stop(pair.b);
    for (uint64_t tag = 0; tag < 10; tag++) {
        struct op send, receive;
        uint8_t *in = buffer_blank(SMALL);
        post_receive(pair.b, FI_TAGGED, in, SMALL, tag, &receive);
        post_send(pair.a, FI_TAGGED, buffer_patterned(SMALL, tag), SMALL, tag, &send);
        FINISH(&send);
        /* Cancelling does not poll, and it would succeed if the message were still on its way. */
        (void)fi_cancel(&pair.b->ep->fid, &receive);
        poll_start(pair.b);
        FINISH(&receive);
        poll_stop(pair.b);
        CHECK_PATTERN(in, SMALL, tag);
    }
}

TEST(a_rendezvous_send_waits_for_its_match)
{
    struct pair pair = pair_open(NULL);
    struct op send;
    post_send(pair.a, FI_TAGGED, buffer_patterned(16 * MIB, 1), 16 * MIB, 1, &send);
    settle(pair);
    CHECK(!is_done(&send));
    receive_pattern(pair.b, 16 * MIB, 1);
    FINISH(&send);
}

/* The fixture fails on a completion for an operation that does not expect one. */
static void complete_in_silence(struct pair pair, struct scenario scenario)
{
    size_t size = scenario.size;
    struct op *silent = buffer_zeroed(sizeof *silent), loud;
    uint8_t *out = buffer_patterned(size, 1), *in = buffer_blank(size);
    post_sendmsg(pair.a, scenario.kind, out, size, 1, 0, silent);
    post_recvmsg(pair.b, scenario.kind, in, size, 1, FI_COMPLETION, expect(&loud));
    FINISH(&loud);
    CHECK_PATTERN(in, size, 1);
    post_recvmsg(pair.b, scenario.kind, in, size, 1, 0, silent);
    post_sendmsg(pair.a, scenario.kind, out, size, 1, FI_COMPLETION, expect(&loud));
    FINISH(&loud);
    settle(pair);
}

TEST(selective_completion_follows_the_flags_of_the_call)
{
    for_each_scenario(pair_open(&(struct node_options){
                          .selective = true, .tx_flags = FI_COMPLETION, .rx_flags = FI_COMPLETION}),
                      complete_in_silence);
}

TEST(calls_without_flags_follow_the_endpoint)
{
    for (uint64_t flags = 0; flags <= FI_COMPLETION; flags += FI_COMPLETION) {
        struct pair pair = pair_open(
            &(struct node_options){.selective = true, .tx_flags = flags, .rx_flags = flags});
        struct op send, receive;
        uint8_t *in = buffer_blank(SMALL);
        post_receive(pair.b, FI_TAGGED, in, SMALL, 1, &receive);
        post_send(pair.a, FI_TAGGED, buffer_patterned(SMALL, 1), SMALL, 1, &send);
        POST(fi_tinject(pair.a->ep, "", 0, pair.a->peer, 2));
        settle(pair);
        CHECK_PATTERN(in, SMALL, 1);
        CHECK_EQ(is_done(&send), flags != 0);
        CHECK_EQ(is_done(&receive), flags != 0);
    }
}

TEST(errors_are_reported_even_when_success_would_not_be)
{
    struct pair pair = pair_open(&(struct node_options){.selective = true});
    struct op receive;
    post_receive(pair.b, FI_TAGGED, buffer_blank(4), 4, 1, &receive);
    send_pattern(pair.a, 8, 1);
    FINISH_WITH(&receive, FI_ETRUNC);
}

static void check_format(enum fi_cq_format format, size_t entry_size)
{
    enum { MESSAGES = 3 };
    struct node *a = node_open(NULL), *b = node_open(&(struct node_options){.format = format});
    node_insert(a, &b->card);
    struct op receives[MESSAGES];
    for (size_t i = 0; i < MESSAGES; i++) {
        post_receive(b, FI_TAGGED, buffer_blank(8), 8, 10 + i, &receives[i]);
        POST(fi_tinjectdata(a->ep, "payload", 1 + i, 20 + i, a->peer, 10 + i));
    }
    uint8_t *entries = buffer_blank((MESSAGES + 1) * entry_size);
    for (size_t got = 0; got < MESSAGES;) {
        ssize_t count;
        ATTEMPT(count, fi_cq_read(b->cq, entries + got * entry_size, MESSAGES - got));
        CHECK(count > 0);
        got += (size_t)count;
    }
    CHECK_BLANK(entries + MESSAGES * entry_size, entry_size);
    for (size_t i = 0; i < MESSAGES; i++) {
        /* Each format is a prefix of the next. */
        struct fi_cq_tagged_entry wanted = {
            &receives[i], FI_RECV | FI_TAGGED | FI_REMOTE_CQ_DATA, 1 + i, NULL, 20 + i, 10 + i};
        struct fi_cq_tagged_entry got = wanted;
        memcpy(&got, entries + i * entry_size, entry_size);
        got.buf = NULL; /* It is defined for multi-receive buffers only. */
        CHECK_SAME(&got, &wanted, sizeof got);
    }
    CHECK_EQ(fi_cq_read(b->cq, entries, 1), -FI_EAGAIN);
}

TEST(every_format_has_its_own_size_and_fields)
{
    check_format(FI_CQ_FORMAT_CONTEXT, sizeof(struct fi_cq_entry));
    check_format(FI_CQ_FORMAT_MSG, sizeof(struct fi_cq_msg_entry));
    check_format(FI_CQ_FORMAT_DATA, sizeof(struct fi_cq_data_entry));
    check_format(FI_CQ_FORMAT_TAGGED, sizeof(struct fi_cq_tagged_entry));
}

TEST(a_queue_outgrows_its_size_and_loses_no_entry_or_error)
{
    enum { MANY = 3000 };
    struct pair pair = pair_open(&(struct node_options){.cq_size = 4});
    struct op *receives = buffer_zeroed(MANY * sizeof *receives), last;
    uint8_t *in = buffer_blank(MANY);
    for (size_t i = 0; i < MANY; i++)
        post_receive(pair.b, FI_MSG, in + i, i % 10 ? 1 : 0, 0, &receives[i]);
    poll_stop(pair.b);
    for (size_t i = 0; i < MANY; i++)
        POST(fi_inject(pair.a->ep, "x", 1, pair.a->peer));
    post_sendmsg(pair.a, FI_MSG, NULL, 0, 0, FI_DELIVERY_COMPLETE, expect(&last));
    FINISH(&last);
    poll_start(pair.b);
    for (size_t i = 0; i < MANY; i++)
        FINISH_WITH(&receives[i], i % 10 ? 0 : FI_ETRUNC);
}

TEST(an_error_stays_until_it_is_read_and_fits_the_room_given)
{
    struct pair pair = pair_open(NULL);
    struct fi_cq_tagged_entry entry;
    uint8_t *data = buffer_blank(64);
    struct fi_cq_err_entry error = {.err_data = data, .err_data_size = 8};
    CHECK_EQ(fi_cq_readerr(pair.a->cq, &error, 0), -FI_EAGAIN);
    struct op write;
    POST(fi_write(pair.a->ep, "x", 1, NULL, pair.a->peer, 0, 404, expect(&write)));
    poll_stop(pair.a);
    WAIT_UNTIL(fi_cq_read(pair.a->cq, &entry, 1) == -FI_EAVAIL);
    CHECK_EQ(fi_cq_read(pair.a->cq, &entry, 1), -FI_EAVAIL);
    CHECK_EQ(fi_cq_readerr(pair.a->cq, &error, 0), 1);
    CHECK(error.op_context == &write);
    CHECK_AT_MOST(error.err_data_size, 8);
    CHECK_BLANK(data + 8, 56);
    CHECK_EQ(fi_cq_read(pair.a->cq, &entry, 1), -FI_EAGAIN);
}

TEST(sends_and_receives_can_have_separate_queues)
{
    struct node *node = node_open(NULL);
    struct fid_cq *receive_cq;
    struct fi_cq_attr attr = {.format = FI_CQ_FORMAT_CONTEXT};
    CHECK_OK(fi_close(&node->ep->fid));
    CHECK_OK(fi_cq_open(node->domain, &attr, &receive_cq, NULL));
    CHECK_OK(fi_endpoint(node->domain, node->info, &node->ep, NULL));
    CHECK_OK(fi_ep_bind(node->ep, &node->av->fid, 0));
    CHECK_OK(fi_ep_bind(node->ep, &node->cq->fid, FI_TRANSMIT));
    CHECK_OK(fi_ep_bind(node->ep, &receive_cq->fid, FI_RECV));
    CHECK_OK(fi_enable(node->ep));
    CHECK_OK(fi_getname(&node->ep->fid, node->card.bytes, &node->card.size));
    node_insert(node, &node->card);
    struct op receive;
    struct fi_cq_entry entry;
    post_receive(node, FI_TAGGED, NULL, 0, 1, &receive);
    send_pattern(node, 0, 1);
    WAIT_UNTIL(fi_cq_read(receive_cq, &entry, 1) == 1);
    CHECK(entry.op_context == &receive && !is_done(&receive));
    CHECK_OK(fi_close(&node->ep->fid));
    node->ep = NULL;
    CHECK_OK(fi_close(&receive_cq->fid));
}
