/* FI_EP_MSG: making a connection, using it and ending it. */
#include <poll.h>
#include <stdlib.h>

#include "suite.h"

static void check_peer_is(struct fid_ep *ep, struct sockaddr_in wanted)
{
    struct sockaddr_in name;
    size_t size = sizeof name;
    CHECK_OK(fi_getpeer(ep, &name, &size));
    CHECK_SAME(&name, &wanted, sizeof wanted);
}

TEST(data_goes_both_ways_and_each_end_knows_the_other)
{
    struct listener listener = listener_open(HOST, NULL);
    struct node *client = node_open(NULL), *server = node_open(NULL);
    const uint8_t *data = buffer_patterned(CM_DATA_MOST + 1, 1);
    size_t most = 0, size = sizeof most;
    node_renew(client, NULL);
    CHECK_OK(fi_getopt(&client->ep->fid, FI_OPT_ENDPOINT, FI_OPT_CM_DATA_SIZE, &most, &size));
    CHECK_EQ(most, CM_DATA_MOST);
    CHECK_EQ(fi_connect(client->ep, listener.name.bytes, data, most + 1), -FI_EINVAL);
    CHECK_OK(fi_connect(client->ep, listener.name.bytes, data, most));

    struct event event = EVENT(listener.eq, FI_CONNREQ);
    CHECK(event.subject == &listener.pep->fid);
    CHECK_EQ(event.size, most);
    CHECK_PATTERN(event.data, most, 1);
    node_renew(server, event.info);
    CHECK_OK(fi_accept(server->ep, buffer_patterned(most, 2), most));

    event = EVENT(client->eq, FI_CONNECTED);
    CHECK(event.subject == &client->ep->fid);
    CHECK_EQ(event.size, most);
    CHECK_PATTERN(event.data, most, 2);
    CHECK_EQ(EVENT(server->eq, FI_CONNECTED).size, 0);
    check_peer_is(client->ep, name_of(&server->ep->fid));
    check_peer_is(server->ep, name_of(&client->ep->fid));
    listener_close(&listener);
}

TEST(messages_rma_and_atomics_work_whatever_address_a_call_names)
{
    struct pair pair = pair_connect(NULL);
    uint8_t *window = buffer_blank(LARGE), *copy = buffer_blank(LARGE);
    uint64_t counter = 40, two = 2, fetched = 0;
    struct op op;
    node_expose(pair.b, window, LARGE, REMOTE_ACCESS, 1);
    node_expose(pair.b, &counter, sizeof counter, REMOTE_ACCESS, 2);
    pass(pair.a, pair.b, SMALL);
    pass(pair.b, pair.a, LARGE);
    POST(fi_write(pair.a->ep, buffer_patterned(LARGE, 3), LARGE, NULL, 0, 0, 1, expect(&op)));
    FINISH(&op);
    POST(fi_read(pair.a->ep, copy, LARGE, NULL, 12345, 0, 1, expect(&op)));
    FINISH(&op);
    CHECK_PATTERN(copy, LARGE, 3);
    POST(fi_fetch_atomic(pair.a->ep, &two, 1, NULL, &fetched, NULL, FI_ADDR_UNSPEC, 0, 2, FI_UINT64,
                         FI_SUM, expect(&op)));
    FINISH(&op);
    CHECK_EQ(fetched, 40);
    CHECK_EQ(counter, 42);
    await_link(2);
    CHECK_EQ(log_count("peer [^ ]+ over %s", getenv("RIPSTOP_TEST_LINK")), 2);
}

TEST(the_accepting_end_is_connected_first)
{
    struct listener listener = listener_open(HOST, NULL);
    struct pair pair = {node_open(NULL), node_open(NULL)};
    struct event event;
    for (int i = 0; i < 10; i++) {
        node_connect(pair.a, &listener.name);
        node_accept(pair.b, &listener);
        EVENT(pair.a->eq, FI_CONNECTED);
        CHECK_EQ(fi_trywait(pair.b->fabric, &(struct fid *){&pair.b->eq->fid}, 1), -FI_EAGAIN);
        CHECK(event_read(pair.b->eq, &event) && event.type == FI_CONNECTED);
    }
    listener_close(&listener);
}

TEST(calls_in_the_wrong_state_are_refused)
{
    struct listener listener = listener_open(HOST, NULL);
    struct node *node = node_open(NULL);
    struct sockaddr_in name;
    size_t size = sizeof name;
    struct fid_ep *bare = NULL;
    CHECK_OK(fi_endpoint(node->domain, listener.info, &bare, NULL));
    CHECK_OK(fi_ep_bind(bare, &node->cq->fid, FI_TRANSMIT | FI_RECV));
    CHECK_EQ(fi_connect(bare, listener.name.bytes, NULL, 0), -FI_ENOEQ);
    CHECK_OK(fi_close(&bare->fid));

    node_renew(node, NULL);
    CHECK_OK(fi_enable(node->ep));
    CHECK_EQ(fi_inject(node->ep, "", 1, 0), -FI_ENOTCONN);
    CHECK_EQ(fi_getpeer(node->ep, &name, &size), -FI_ENOTCONN);
    CHECK_EQ(fi_shutdown(node->ep, 0), -FI_ENOTCONN);
    CHECK_EQ(fi_accept(node->ep, NULL, 0), -FI_EOPBADSTATE);
    CHECK_EQ(fi_connect(node->ep, NULL, NULL, 0), -FI_EINVAL);
    CHECK_OK(fi_connect(node->ep, listener.name.bytes, NULL, 0));
    CHECK_EQ(fi_connect(node->ep, listener.name.bytes, NULL, 0), -FI_EOPBADSTATE);
    CHECK_EQ(fi_inject(node->ep, "", 1, 0), -FI_ENOTCONN);
    CHECK_OK(fi_shutdown(node->ep, 0));
    EVENT_ERROR(node->eq, FI_ECANCELED);
    listener_close(&listener);
}

TEST(a_connection_is_refused_where_nobody_listens)
{
    struct listener bound = listener_prepare(HOST, NULL), gone = listener_open(HOST, NULL);
    struct node *rdm = node_open(&(struct node_options){.host = HOST}), *node = node_open(NULL);
    const struct card names[] = {bound.name, gone.name, rdm->card};
    struct op receive;
    listener_close(&gone);
    for (size_t i = 0; i < COUNT(names); i++) {
        node_renew(node, NULL);
        CHECK_OK(fi_enable(node->ep));
        post_receive(node, FI_MSG, buffer_blank(SMALL), SMALL, 0, &receive);
        CHECK_OK(fi_connect(node->ep, names[i].bytes, NULL, 0));
        CHECK_EQ(EVENT_ERROR(node->eq, FI_ECONNREFUSED).size, 0);
        FINISH_WITH(&receive, FI_ECANCELED);
    }
    CHECK_EQ(log_count("peer at " HOST ":[0-9]+: no passive endpoint"), COUNT(names));
    listener_close(&bound);
}

TEST(shutting_down_delivers_what_was_sent_and_tells_both_ends_once)
{
    struct pair pair = pair_connect(NULL);
    struct op ours, theirs;
    struct event event;
    post_receive(pair.a, FI_MSG, buffer_blank(SMALL), SMALL, 0, &ours);
    post_receive(pair.b, FI_MSG, buffer_blank(SMALL), SMALL, 0, &theirs);
    send_pattern(pair.a, MEDIUM, 1);
    CHECK_OK(fi_shutdown(pair.a->ep, 0));
    CHECK_EQ(fi_inject(pair.a->ep, "", 1, 0), -FI_ENOTCONN);
    CHECK(EVENT(pair.b->eq, FI_SHUTDOWN).subject == &pair.b->ep->fid);
    EVENT(pair.a->eq, FI_SHUTDOWN);
    FINISH_WITH(&ours, FI_ECANCELED);
    FINISH_WITH(&theirs, FI_ECANCELED);
    receive_pattern(pair.b, MEDIUM, 1);
    CHECK_EQ(fi_inject(pair.b->ep, "", 1, 0), -FI_ENOTCONN);

    CHECK_OK(fi_shutdown(pair.a->ep, 0));
    CHECK_OK(fi_shutdown(pair.b->ep, 0));
    node_close(pair.a);
    CHECK(!event_read(pair.b->eq, &event));
    CHECK_EQ(log_count_complaints(), 0);
}

TEST(both_ends_may_shut_down_at_once)
{
    struct pair pair = pair_connect(NULL);
    CHECK_OK(fi_shutdown(pair.a->ep, 0));
    CHECK_OK(fi_shutdown(pair.b->ep, 0));
    EVENT(pair.a->eq, FI_SHUTDOWN);
    EVENT(pair.b->eq, FI_SHUTDOWN);
    CHECK_EQ(log_count_complaints(), 0);
}

TEST(a_peers_close_wakes_a_program_that_waits_on_the_queues_descriptor)
{
    struct pair pair = pair_connect(NULL);
    struct pollfd wait = {.events = POLLIN};
    struct fid *eq = &pair.b->eq->fid;
    CHECK_OK(fi_control(eq, FI_GETWAIT, &wait.fd));
    CHECK_OK(fi_trywait(pair.b->fabric, &eq, 1));
    node_close(pair.a);
    CHECK_EQ(poll(&wait, 1, (int)PATIENCE * 1000), 1);
    EVENT(pair.b->eq, FI_SHUTDOWN);
    CHECK_EQ(log_count_complaints(), 0);
}

TEST(accepting_a_caller_that_has_gone_is_an_error_event)
{
    struct listener listener = listener_open(HOST, NULL);
    struct node *client = node_open(NULL), *server = node_open(NULL);
    node_connect(client, &listener.name);
    node_renew(server, EVENT(listener.eq, FI_CONNREQ).info);
    size_t descriptors = count_descriptors();
    CHECK_OK(fi_close(&client->ep->fid));
    client->ep = NULL;
    WAIT_UNTIL(count_descriptors() == descriptors - 2);
    CHECK_OK(fi_accept(server->ep, NULL, 0));
    EVENT_ERROR(server->eq, FI_ECONNABORTED);
    listener_close(&listener);
}

/* Should the caller's progress thread read the answer first, the connection is made and shut down.
 */
TEST(so_is_accepting_one_that_gives_up_while_the_answer_is_on_its_way)
{
    struct listener listener = listener_open(HOST, NULL);
    struct node *client = node_open(NULL), *server = node_open(NULL);
    struct event event;
    node_connect(client, &listener.name);
    node_renew(server, EVENT(listener.eq, FI_CONNREQ).info);
    CHECK(!event_read(client->eq, &event));
    CHECK_OK(fi_accept(server->ep, NULL, 0));
    CHECK_OK(fi_shutdown(client->ep, 0));
    WAIT_UNTIL(event_read(server->eq, &event) && event.type != FI_CONNECTED);
    CHECK(event.error == FI_ECONNABORTED || event.type == FI_SHUTDOWN);
    listener_close(&listener);
}

TEST(a_job_key_guards_the_request_as_well)
{
    static const char *const keys[] = {"the key that the passive endpoint has",
                                       "the key that some other job was given"};
    const struct node_options bare = {.no_endpoint = true};
    struct fi_info *infos[COUNT(keys)];
    for (size_t i = 0; i < COUNT(keys); i++) {
        infos[i] = connected_info(NULL, HOST, NULL);
        infos[i]->ep_attr->auth_key = (uint8_t *)strdup(keys[i]);
        infos[i]->ep_attr->auth_key_size = strlen(keys[i]);
    }
    struct listener listener = listener_open_from(fi_dupinfo(infos[0]));
    struct node *stranger = node_open(&bare), *client = node_open(&bare),
                *server = node_open(&bare);
    struct event event;
    node_renew(stranger, infos[1]);
    CHECK_OK(fi_connect(stranger->ep, listener.name.bytes, NULL, 0));
    EVENT_ERROR(stranger->eq, FI_EKEYREJECTED);
    CHECK(!event_read(listener.eq, &event));

    node_renew(client, infos[0]);
    CHECK_OK(fi_connect(client->ep, listener.name.bytes, NULL, 0));
    node_accept(server, &listener);
    EVENT(client->eq, FI_CONNECTED);
    EVENT(server->eq, FI_CONNECTED);
    settle((struct pair){client, server});
    listener_close(&listener);
}

TEST(connections_that_come_and_go_leave_nothing_behind)
{
    struct listener listener = listener_open(NULL, NULL);
    struct pair pair = {node_open(NULL), node_open(NULL)};
    node_renew(pair.a, NULL);
    node_renew(pair.b, NULL);
    size_t descriptors = count_descriptors();
    for (int i = 0; i < 20; i++) {
        node_connect(pair.a, &listener.name);
        node_accept(pair.b, &listener);
        EVENT(pair.a->eq, FI_CONNECTED);
        EVENT(pair.b->eq, FI_CONNECTED);
        settle(pair);
    }
    node_renew(pair.a, NULL);
    node_renew(pair.b, NULL);
    WAIT_UNTIL(count_descriptors() == descriptors);
    CHECK_EQ(log_count_complaints(), 0);
    listener_close(&listener);
}
