/* Cards, address vectors, directed receives and the source of a message. */
#include "suite.h"

static const struct node_options with_source = {.more_caps = FI_SOURCE};

static void receive_from(struct node *node, uint64_t kind, fi_addr_t from, void *in, size_t size,
                         struct op *op)
{
    POST(kind == FI_TAGGED ? fi_trecv(node->ep, in, size, NULL, from, 1, 0, expect(op))
                           : fi_recv(node->ep, in, size, NULL, from, expect(op)));
}

static struct node *open_sender_to(struct node *receiver)
{
    struct node *sender = node_open(NULL);
    node_insert(sender, &receiver->card);
    return sender;
}

TEST(a_card_is_short_and_its_size_can_be_asked)
{
    struct pair pair = pair_open(NULL);
    CHECK_AT_MOST(pair.a->card.size, 48);
    CHECK_EQ(pair.a->card.size, pair.b->card.size);
    size_t size = 0;
    CHECK_EQ(fi_getname(&pair.a->ep->fid, NULL, &size), -FI_ETOOSMALL);
    CHECK_EQ(size, pair.a->card.size);
    uint8_t *part = buffer_blank(16);
    size = 8;
    CHECK_EQ(fi_getname(&pair.a->ep->fid, part, &size), -FI_ETOOSMALL);
    CHECK_BLANK(part + 8, 8);
}

TEST(a_looked_up_card_serves_a_third_node)
{
    struct pair pair = pair_open(NULL);
    struct card card = {.size = sizeof card.bytes};
    CHECK_OK(fi_av_lookup(pair.a->av, pair.a->peer, card.bytes, &card.size));
    CHECK_EQ(card.size, pair.b->card.size);
    struct node *third = node_open(NULL);
    node_insert(third, &card);
    pass(third, pair.b, SMALL);
}

TEST(a_card_can_be_printed_into_any_room)
{
    struct node *node = node_open(NULL);
    char whole[512], *cut = (char *)buffer_blank(16);
    size_t size = sizeof whole, needed = 8;
    CHECK(fi_av_straddr(node->av, node->card.bytes, whole, &size) == whole);
    fi_av_straddr(node->av, node->card.bytes, cut, &needed);
    CHECK_EQ(needed, strlen(whole) + 1);
    CHECK_EQ(strnlen(cut, 8), 7);
    CHECK_BLANK(cut + 8, 8);
}

static void check_growth(enum fi_av_type type)
{
    enum { PEERS = 24 };
    struct node *hub = node_open(&(struct node_options){.av_type = type, .av_count = 2});
    struct node *peers[PEERS];
    size_t size = hub->card.size;
    uint8_t *packed = buffer_blank(PEERS * size + 1) + 1; /* MPICH does not align them. */
    for (size_t i = 0; i < PEERS; i++) {
        peers[i] = node_open(NULL);
        memcpy(packed + i * size, peers[i]->card.bytes, size);
    }
    fi_addr_t addresses[PEERS];
    addresses[0] = node_insert(hub, &peers[0]->card);
    pass(hub, peers[0], SMALL);
    CHECK_EQ(fi_av_insert(hub->av, packed + size, PEERS - 1, addresses + 1, 0, NULL), PEERS - 1);
    for (size_t i = 0; i < PEERS; i++) {
        CHECK_EQ(addresses[i], i);
        hub->peer = addresses[i];
        pass(hub, peers[i], SMALL);
    }
}

TEST(a_table_outgrows_its_count_with_dense_indices)
{
    check_growth(FI_AV_TABLE);
}

TEST(a_map_outgrows_its_count_with_dense_indices)
{
    check_growth(FI_AV_MAP);
}

TEST(a_table_needs_no_array_for_its_indices)
{
    struct node *a = node_open(NULL), *b = node_open(NULL);
    CHECK_EQ(fi_av_insert(a->av, b->card.bytes, 1, NULL, 0, NULL), 1);
    a->peer = 0;
    pass(a, b, SMALL);
}

TEST(a_bad_card_is_refused_and_its_neighbours_are_not)
{
    struct node *a = node_open(NULL), *b = node_open(NULL);
    size_t size = a->card.size;
    uint8_t *packed = buffer_zeroed(2 * size);
    memcpy(packed + size, b->card.bytes, size);
    fi_addr_t addresses[2];
    int errors[2] = {0, 1};
    CHECK_EQ(fi_av_insert(a->av, packed, 2, addresses, FI_SYNC_ERR, errors), 1);
    CHECK_EQ(addresses[0], FI_ADDR_NOTAVAIL);
    CHECK(errors[0] != 0 && errors[1] == 0);
    a->peer = addresses[1];
    pass(a, b, SMALL);
}

static void skip_the_other_sender(struct pair pair, struct scenario scenario)
{
    struct node *other = open_sender_to(pair.b);
    size_t size = scenario.size;
    uint8_t *wanted = buffer_blank(size), *rest = buffer_blank(size);
    struct op directed, open, sends[2];
    if (scenario.arrival == EXPECTED)
        receive_from(pair.b, scenario.kind, pair.b->peer, wanted, size, &directed);
    post_send(other, scenario.kind, buffer_patterned(size, 0), size, 1, &sends[0]);
    pass(other, pair.b, 1);
    post_send(pair.a, scenario.kind, buffer_patterned(size, 1), size, 1, &sends[1]);
    settle(pair);
    if (scenario.arrival == UNEXPECTED)
        receive_from(pair.b, scenario.kind, pair.b->peer, wanted, size, &directed);
    FINISH(&directed);
    CHECK_PATTERN(wanted, size, 1);
    receive_from(pair.b, scenario.kind, FI_ADDR_UNSPEC, rest, size, &open);
    FINISH(&open);
    CHECK_PATTERN(rest, size, 0);
    FINISH(&sends[0]);
    FINISH(&sends[1]);
}

TEST(a_directed_receive_skips_other_senders)
{
    for_each_scenario(pair_open(NULL), skip_the_other_sender);
}

TEST(the_source_is_ignored_without_the_capability)
{
    struct pair pair = pair_open(&(struct node_options){.without_caps = FI_DIRECTED_RECV});
    struct op receive;
    receive_from(pair.b, FI_TAGGED, pair.b->peer, buffer_blank(SMALL), SMALL, &receive);
    send_pattern(open_sender_to(pair.b), SMALL, 1);
    FINISH(&receive);
}

static void insert_after_arrival(struct pair pair, struct scenario scenario)
{
    struct node *late = open_sender_to(pair.b);
    uint8_t *in = buffer_blank(scenario.size), *out = buffer_patterned(scenario.size, 1);
    struct op send, receive;
    if (scenario.arrival == UNEXPECTED)
        post_send(late, scenario.kind, out, scenario.size, 1, &send);
    pass(late, pair.b, 1);
    fi_addr_t address = node_insert(pair.b, &late->card);
    receive_from(pair.b, scenario.kind, address, in, scenario.size, &receive);
    if (scenario.arrival == EXPECTED)
        post_send(late, scenario.kind, out, scenario.size, 1, &send);
    FINISH(&receive);
    FINISH(&send);
    CHECK_PATTERN(in, scenario.size, 1);
    CHECK_EQ(receive.source, address);
    pass(pair.b, late, SMALL);
}

/* Open MPI inserts a peer only when it first names it. */
TEST(a_sender_may_be_inserted_after_its_message_came)
{
    for_each_scenario(pair_open(&with_source), insert_after_arrival);
}

TEST(completions_name_a_known_source_and_no_other)
{
    struct node *hub = node_open(&with_source);
    node_insert(hub, &hub->card);
    struct node *senders[] = {open_sender_to(hub), open_sender_to(hub), hub, open_sender_to(hub)};
    fi_addr_t sources[] = {0, 0, 0, FI_ADDR_NOTAVAIL};
    sources[0] = node_insert(hub, &senders[0]->card);
    sources[1] = node_insert(hub, &senders[1]->card);
    hub->peer = sources[2];
    for (size_t i = 0; i < 2 * COUNT(senders); i++) {
        struct op receive;
        size_t size = i % 2 ? LARGE : SMALL;
        post_receive(hub, FI_TAGGED, buffer_blank(size), size, 1, &receive);
        send_pattern(senders[i / 2], size, 1);
        FINISH(&receive);
        CHECK_EQ(receive.source, sources[i / 2]);
    }
}

/* Open MPI has two endpoints in a process, and MPICH may have several in a domain's reach. */
TEST(two_endpoints_share_a_domain_an_address_vector_and_a_queue)
{
    struct node *first = node_open(NULL);
    struct node *second = memcpy(buffer_zeroed(sizeof *first), first, sizeof *first);
    CHECK_OK(fi_endpoint(first->domain, first->info, &second->ep, NULL));
    CHECK_OK(fi_ep_bind(second->ep, &first->av->fid, 0));
    CHECK_OK(fi_ep_bind(second->ep, &first->cq->fid, FI_TRANSMIT | FI_RECV));
    CHECK_OK(fi_enable(second->ep));
    CHECK_OK(fi_getname(&second->ep->fid, second->card.bytes, &second->card.size));
    node_insert(first, &second->card);
    node_insert(second, &first->card);
    pass(first, second, LARGE);
    pass(second, first, SMALL);
    CHECK_OK(fi_close(&second->ep->fid));
}
