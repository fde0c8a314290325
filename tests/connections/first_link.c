/* The link of a request, which stays as the first of its connection where it can. */
#include <sys/resource.h>
#include <unistd.h>

#include "suite.h"

enum { STREAMED = 300, ROUNDS = 40 };

static struct pair connect_through(const struct listener *listener, struct pair pair)
{
    node_connect(pair.a, &listener->name);
    node_accept(pair.b, listener);
    EVENT(pair.a->eq, FI_CONNECTED);
    EVENT(pair.b->eq, FI_CONNECTED);
    return pair;
}

static size_t size_of_message(uint64_t index)
{
    return index % 50 == 7 ? LARGE : index % 5 == 1 ? MEDIUM : SMALL;
}

/* Receives take any tag, so a message that is lost, repeated or late has the wrong one. */
static void stream_both_ways(struct pair pair, void (*meanwhile)(uint64_t index))
{
    struct node *const nodes[] = {pair.a, pair.b};
    static struct op sends[STREAMED][2], receives[STREAMED][2];
    static uint8_t *buffers[STREAMED][2];
    for (uint64_t i = 0; i < STREAMED; i++) {
        size_t size = size_of_message(i);
        for (size_t end = 0; end < 2; end++) {
            buffers[i][end] = buffer_blank(size);
            POST(fi_trecv(nodes[end]->ep, buffers[i][end], size, NULL, 0, 0, ANY_TAG,
                          expect(&receives[i][end])));
            post_send(nodes[end], FI_TAGGED, buffer_patterned(size, i), size, i, &sends[i][end]);
        }
        meanwhile(i);
    }
    for (uint64_t i = 0; i < STREAMED; i++) {
        for (size_t end = 0; end < 2; end++) {
            FINISH(&sends[i][end]);
            FINISH(&receives[i][end]);
            CHECK_EQ(receives[i][end].entry.tag, i);
            CHECK_PATTERN(buffers[i][end], size_of_message(i), i);
        }
    }
    CHECK_EQ(log_count_complaints(), 0);
}

static void poll_at_times(uint64_t index)
{
    if (index % 3 == 0)
        poll_all();
}

static void reset_at_times(uint64_t index)
{
    if (index % 40 == 1)
        reset_a_tcp_connection();
    poll_at_times(index);
}

TEST(a_connection_is_made_with_no_second_link)
{
    struct listener listener = listener_open(NULL, NULL);
    struct pair pair = {node_open(NULL), node_open(NULL)};
    node_connect(pair.a, &listener.name);
    node_renew(pair.b, EVENT(listener.eq, FI_CONNREQ).info);
    size_t descriptors = count_descriptors();
    CHECK_OK(fi_accept(pair.b->ep, NULL, 0));
    CHECK(on_sctp() || fi_trywait(pair.b->fabric, &(struct fid *){&pair.b->eq->fid}, 1) != 0);
    EVENT(pair.a->eq, FI_CONNECTED);
    CHECK(on_sctp() || count_descriptors() == descriptors);
    CHECK_EQ(log_count("over shm"), 0);
    listener_close(&listener);
}

TEST(messages_keep_their_order_while_it_gives_way_to_shared_memory)
{
    stream_both_ways(pair_connect(NULL), poll_at_times);
    await_link(2);
    WAIT_UNTIL(!on_shared_memory() || count_tcp_ends() == 0);
}

TEST(either_end_alone_brings_that_about)
{
    for (size_t i = 0; i < 2; i++) {
        struct pair pair = pair_connect(NULL);
        pass(i ? pair.a : pair.b, i ? pair.b : pair.a, SMALL);
        await_link(2 * (i + 1));
    }
}

TEST(resets_are_survived_without_the_passive_endpoint)
{
    stream_both_ways(pair_connect(NULL), reset_at_times);
}

TEST(so_is_one_before_the_first_message)
{
    struct pair pair = pair_connect(NULL);
    reset_a_tcp_connection();
    stream_both_ways(pair, poll_at_times);
}

/* Each round closes one poll later, and so at another step of the handshake on shared memory. */
TEST(a_close_delivers_all_at_any_step_of_that_change)
{
    struct listener listener = listener_open(HOST, NULL);
    struct pair pair = {node_open(NULL), node_open(NULL)};
    for (unsigned round = 0; round < 4 * ROUNDS; round++) {
        connect_through(&listener, pair);
        struct node *sender = round & 1 ? pair.a : pair.b, *other = round & 1 ? pair.b : pair.a;
        struct node *closer = round & 2 ? sender : other;
        send_pattern(sender, SMALL, 1);
        for (unsigned i = 0; i < round / 4; i++)
            poll_all();
        send_pattern(closer, SMALL, 2);
        CHECK_OK(fi_shutdown(closer->ep, 0));
        EVENT(pair.a->eq, FI_SHUTDOWN);
        EVENT(pair.b->eq, FI_SHUTDOWN);
        receive_pattern(other, SMALL, 1);
        receive_pattern(closer == sender ? other : sender, SMALL, 2);
    }
    CHECK_EQ(log_count_complaints(), 0);
    listener_close(&listener);
}

TEST(the_accepting_end_may_send_before_the_caller_has_its_answer)
{
    struct listener listener = listener_open(HOST, NULL);
    struct pair pair = {node_open(NULL), node_open(NULL)};
    node_connect(pair.a, &listener.name);
    node_accept(pair.b, &listener);
    poll_stop(pair.a);
    EVENT(pair.b->eq, FI_CONNECTED);
    send_pattern(pair.b, MEDIUM, 1);
    poll_start(pair.a);
    EVENT(pair.a->eq, FI_CONNECTED);
    receive_pattern(pair.a, MEDIUM, 1);
    await_link(2);
    CHECK_EQ(log_count_complaints(), 0);
    listener_close(&listener);
}

TEST(it_is_not_kept_when_half_of_the_descriptors_are_in_use)
{
    struct listener listener = listener_open(HOST, NULL);
    struct pair pair = {node_open(NULL), node_open(NULL)};
    struct rlimit limit;
    int fd = 0;
    while (fd < 64)
        CHECK((fd = dup(STDERR_FILENO)) >= 0);
    CHECK_OK(getrlimit(RLIMIT_NOFILE, &limit));
    CHECK_OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){128, limit.rlim_max}));
    connect_through(&listener, pair);
    await_link(2);
    CHECK_EQ(log_count(" at first$"), 0);
    settle(pair);
    listener_close(&listener);
}

TEST(a_request_in_clear_text_does_not_connect_an_endpoint_that_has_a_key)
{
    static const char key[] = "a key that only the accepting end was given";
    struct listener listener = listener_open(HOST, NULL);
    struct node *client = node_open(NULL);
    struct node *server = node_open(&(struct node_options){.no_endpoint = true});
    node_connect(client, &listener.name);
    struct fi_info *request = EVENT(listener.eq, FI_CONNREQ).info;
    request->ep_attr->auth_key = (uint8_t *)strdup(key);
    request->ep_attr->auth_key_size = strlen(key);
    node_renew(server, request);
    CHECK_OK(fi_accept(server->ep, NULL, 0));
    EVENT_ERROR(client->eq, FI_EKEYREJECTED);
    EVENT_ERROR(server->eq, FI_EKEYREJECTED);
    listener_close(&listener);
}
