/* FI_EP_RDM endpoints that are named by socket address. */
#include "suite.h"

enum { PORT = 7000 };
#define SERVICE "7000"

static struct node *open_at(const char *host, const char *service)
{
    return node_open(
        &(struct node_options){.more_caps = FI_SOURCE, .host = host, .service = service});
}

static fi_addr_t insert(struct node *node, const char *host)
{
    CHECK_EQ(fi_av_insertsvc(node->av, host, SERVICE, &node->peer, 0, NULL), 1);
    return node->peer;
}

static void post_directed(struct node *node, uint64_t tag, struct op *op)
{
    CHECK_OK(fi_trecv(node->ep, buffer_blank(SMALL), SMALL, NULL, node->peer, tag, 0, expect(op)));
}

TEST(both_families_carry_messages_to_others_and_to_oneself)
{
    static const char *const hosts[] = {HOST, HOST6, "0.0.0.0", "::"};
    for (size_t i = 0; i < COUNT(hosts); i++) {
        trying("%s", hosts[i]);
        struct pair pair = pair_open(&(struct node_options){.host = hosts[i]});
        pass(pair.a, pair.b, SMALL);
        pass(pair.b, pair.a, LARGE);
        node_insert(pair.a, &pair.a->card);
        pass(pair.a, pair.a, MEDIUM);
    }
    CHECK_EQ(log_count("peer [^ ]+ over "), 2 * COUNT(hosts));
}

TEST(a_sender_may_be_inserted_after_its_message_came)
{
    struct node *server = open_at(HOST, SERVICE), *client = open_at(HOST, NULL);
    struct op send, receive;
    insert(client, HOST);
    post_sendmsg(client, FI_TAGGED, buffer_blank(SMALL), SMALL, 1, FI_DELIVERY_COMPLETE,
                 expect(&send));
    FINISH(&send);
    node_insert(server, &client->card);
    post_directed(server, 1, &receive);
    FINISH(&receive);
    CHECK_EQ(receive.source, server->peer);
    CHECK_OK(fi_tinject(server->ep, "", 0, server->peer, 2));
    receive_pattern(client, 0, 2);
}

TEST(a_receive_may_name_a_peer_that_has_yet_to_start)
{
    struct node *early = open_at(HOST, NULL);
    struct op receive;
    insert(early, HOST);
    post_directed(early, 1, &receive);
    CHECK_EQ(fi_inject(early->ep, "", 0, early->peer), -FI_EAGAIN);

    struct node *late = open_at(HOST, SERVICE);
    node_insert(late, &early->card);
    send_pattern(late, SMALL, 1);
    FINISH(&receive);
    CHECK_EQ(receive.source, early->peer);
    pass(early, late, SMALL);
    CHECK_EQ(log_count_complaints(), 0);
}

TEST(two_addresses_of_one_peer_share_its_messages_and_their_order)
{
    struct node *server = open_at("0.0.0.0", SERVICE), *client = open_at(HOST, NULL);
    struct op first, second;
    node_insert(server, &client->card);
    fi_addr_t usual = insert(client, HOST);
    settle((struct pair){client, server});
    send_pattern(server, SMALL, 1);

    fi_addr_t other = insert(client, "127.0.0.1");
    post_directed(client, 1, &first);
    post_directed(client, 2, &second);
    pass(client, server, SMALL);
    FINISH(&first);
    send_pattern(server, SMALL, 2);
    FINISH(&second);
    CHECK_OK(fi_av_remove(client->av, &usual, 1, 0));
    client->peer = other;
    pass(client, server, LARGE);
    CHECK_EQ(log_count("peer [^ ]+ over "), 2);
}

TEST(an_address_is_bound_anew_whichever_side_speaks_first)
{
    struct node *client = open_at(HOST, NULL);
    struct op receive;
    insert(client, HOST);
    for (int i = 0; i < 4; i++) {
        struct node *server = open_at(HOST, SERVICE);
        node_insert(server, &client->card);
        post_directed(client, 1, &receive);
        if (i % 2)
            pass(client, server, SMALL);
        send_pattern(server, SMALL, 1);
        FINISH(&receive);
        CHECK_EQ(receive.source, client->peer);
        node_close(server);
        WAIT_UNTIL(fi_tinject(client->ep, "", 0, client->peer, 9) == -FI_EAGAIN);
    }
    CHECK_EQ(log_count_complaints(), 0);
}

TEST(an_address_where_nobody_answers_fails_once_and_is_then_tried_again)
{
    set_setting("PEER_TIMEOUT", "1s");
    struct node *client = open_at(HOST, NULL);
    ssize_t result;
    insert(client, HOST);
    ATTEMPT(result, fi_inject(client->ep, "", 0, client->peer));
    CHECK_EQ(result, -FI_ETIMEDOUT);
    CHECK_EQ(log_count("peer at " HOST ":" SERVICE ".*refused"), 1);
    pass(client, open_at(HOST, SERVICE), SMALL);
}

TEST(a_name_can_be_set_until_the_endpoint_is_enabled)
{
    struct node *node = open_at(HOST, NULL), *other = open_at(HOST, NULL);
    struct sockaddr_in name = address_of(FOREIGN_HOST, PORT);
    CHECK_OK(fi_close(&node->ep->fid));
    CHECK_OK(fi_endpoint(node->domain, node->info, &node->ep, NULL));
    CHECK_EQ(fi_setname(&node->ep->fid, &name, sizeof name), -FI_EADDRNOTAVAIL);
    name = address_of(HOST, PORT);
    CHECK_OK(fi_setname(&node->ep->fid, &name, sizeof name));
    CHECK_OK(fi_ep_bind(node->ep, &node->av->fid, 0));
    node_bind_queues(node);
    CHECK_OK(fi_enable(node->ep));
    CHECK_EQ(fi_setname(&node->ep->fid, &name, sizeof name), -FI_EOPBADSTATE);
    insert(other, HOST);
    pass(other, node, SMALL);
}

TEST(only_an_endpoint_with_a_socket_address_tells_who_it_is)
{
    uint8_t inquiry[16];
    start_inquiry(inquiry, sizeof inquiry, false);
    struct node *node = open_at(HOST, SERVICE);
    CHECK(await_hang_up(call_and_say(PORT, inquiry, sizeof inquiry)) > 48);
    node_close(node);

    set_setting("PORTS", "7000-7000");
    node = node_open(NULL);
    CHECK_EQ(await_hang_up(call_and_say(PORT, inquiry, sizeof inquiry)), 0);
    /* Its port goes to the listeners that a domain has for its connected endpoints. */
    node_renew(node, NULL);
    CHECK_EQ(await_hang_up(call_and_say(PORT, inquiry, sizeof inquiry)), 0);
}

TEST(shared_memory_alone_reaches_no_socket_address)
{
    struct node *node = NULL;
    set_setting("LINKS", "shm");
    CHECK(node_try_open(&(struct node_options){.host = HOST}, &node) < 0);
    CHECK_EQ(log_count("FI_RIPSTOP_LINKS"), 1);
}
