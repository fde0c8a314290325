/* Receives that are too short. */
#include "suite.h"

enum { TAG = 9, DATA = 0x1234 };

static void truncate_to(struct pair pair, struct scenario scenario, size_t room)
{
    size_t size = scenario.size;
    uint8_t *out = buffer_patterned(size, 1), *in = buffer_blank(size);
    struct op send, receive;
    if (scenario.arrival == EXPECTED)
        post_receive(pair.b, scenario.kind, in, room, TAG, &receive);
    if (scenario.kind == FI_TAGGED)
        POST(fi_tsenddata(pair.a->ep, out, size, NULL, DATA, pair.a->peer, TAG, expect(&send)));
    else
        POST(fi_senddata(pair.a->ep, out, size, NULL, DATA, pair.a->peer, expect(&send)));
    settle(pair);
    if (scenario.arrival == UNEXPECTED)
        post_receive(pair.b, scenario.kind, in, room, TAG, &receive);

    /* MPICH uses this entry as a normal one, and Open MPI would blame a sender that got one. */
    FINISH_WITH(&receive, FI_ETRUNC);
    FINISH(&send);
    CHECK_BITS(receive.entry.flags, FI_RECV | scenario.kind);
    CHECK_EQ(receive.entry.len, room);
    CHECK_EQ(receive.entry.olen, size - room);
    CHECK_EQ(receive.entry.data, DATA);
    if (scenario.kind == FI_TAGGED)
        CHECK_EQ(receive.entry.tag, TAG);
    CHECK_PATTERN(in, room, 1);
    CHECK_BLANK(in + room, size - room);
    pass(pair.a, pair.b, size);
}

static void truncate_at_each_point(struct pair pair, struct scenario scenario)
{
    const size_t rooms[] = {0, 4, scenario.size / 2, scenario.size - 1};
    for (size_t i = 0; i < COUNT(rooms); i++)
        truncate_to(pair, scenario, rooms[i]);
}

TEST(the_receiver_alone_is_told_and_traffic_goes_on)
{
    for_each_scenario(pair_open(NULL), truncate_at_each_point);
}

TEST(a_send_to_self_is_truncated_alike)
{
    struct node *node = node_open(NULL);
    node_insert(node, &node->card);
    for_each_scenario((struct pair){node, node}, truncate_at_each_point);
}

TEST(a_short_vector_is_filled)
{
    struct pair pair = pair_open(NULL);
    for (size_t room = 10; room < LARGE; room *= 10) {
        struct iovec parts[4];
        struct op receive;
        scatter(buffer_blank(room), room, parts, COUNT(parts));
        POST(fi_trecvv(pair.b->ep, parts, NULL, 4, FI_ADDR_UNSPEC, TAG, 0, expect(&receive)));
        send_pattern(pair.a, 2 * room, TAG);
        FINISH_WITH(&receive, FI_ETRUNC);
        CHECK_PATTERN(gather(parts, COUNT(parts)), room, TAG);
    }
}
