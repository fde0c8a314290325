/* One receive context for several connected endpoints. */
#include "suite.h"

enum { CLIENTS = 2 };

/* The server's endpoints report to its node's queue. `poster` posts to the context. */
struct hub {
    struct node *server, *clients[CLIENTS];
    struct fid_ep *eps[CLIENTS];
    struct node poster;
};

static struct fid_ep *accept_shared(struct hub *hub, const struct listener *listener)
{
    struct node *server = hub->server;
    struct fi_info *request = EVENT(listener->eq, FI_CONNREQ).info;
    request->ep_attr->rx_ctx_cnt = FI_SHARED_CONTEXT;
    node_renew(server, request);
    CHECK_OK(fi_ep_bind(server->ep, &hub->poster.ep->fid, 0));
    CHECK_OK(fi_accept(server->ep, NULL, 0));
    EVENT(server->eq, FI_CONNECTED);

    struct fid_ep *ep = server->ep;
    server->ep = NULL;
    return ep;
}

static void hub_open(struct hub *hub)
{
    struct listener listener = listener_open(HOST, NULL);
    hub->server = node_open(NULL);
    CHECK_OK(fi_srx_context(hub->server->domain, listener.info->rx_attr, &hub->poster.ep, NULL));
    for (size_t i = 0; i < CLIENTS; i++) {
        hub->clients[i] = node_open(NULL);
        node_connect(hub->clients[i], &listener.name);
        hub->eps[i] = accept_shared(hub, &listener);
        EVENT(hub->clients[i]->eq, FI_CONNECTED);
    }
    listener_close(&listener);
}

static void hub_close(const struct hub *hub)
{
    CHECK_EQ(fi_close(&hub->poster.ep->fid), -FI_EBUSY);
    for (size_t i = 0; i < CLIENTS; i++)
        CHECK_OK(hub->eps[i] ? fi_close(&hub->eps[i]->fid) : 0);
    CHECK_OK(fi_close(&hub->poster.ep->fid));
}

/* When it returns, the message waits at the server. */
static void deliver(struct node *client, uint64_t kind, uint64_t tag)
{
    struct op send;
    post_sendmsg(client, kind, buffer_patterned(SMALL, tag), SMALL, tag, FI_DELIVERY_COMPLETE,
                 expect(&send));
    FINISH(&send);
}

TEST(its_receives_take_messages_of_any_endpoint_whichever_comes_first)
{
    struct hub hub = {0};
    struct op op;
    hub_open(&hub);
    CHECK_EQ(fi_recv(hub.eps[0], &op, 1, NULL, 0, &op), -FI_EOPNOTSUPP);
    for (size_t i = 0; i < CLIENTS; i++) {
        pass(hub.clients[i], &hub.poster, SMALL);
        pass(hub.clients[i], &hub.poster, LARGE);
        deliver(hub.clients[i], FI_TAGGED, 10 + i);
    }
    receive_pattern(&hub.poster, SMALL, 11);
    receive_pattern(&hub.poster, SMALL, 10);

    post_receive(&hub.poster, FI_MSG, buffer_blank(SMALL), SMALL, 0, &op);
    CHECK_OK(fi_cancel(&hub.poster.ep->fid, &op));
    FINISH_WITH(&op, FI_ECANCELED);
    post_receive(&hub.poster, FI_MSG, buffer_blank(SMALL), SMALL, 0, &op);
    hub_close(&hub);
}

TEST(one_buffer_takes_messages_of_several_endpoints)
{
    struct hub hub = {0};
    uint8_t *buffer = buffer_blank(2 * SMALL);
    size_t least = 1;
    struct op op;
    hub_open(&hub);
    CHECK_OK(fi_setopt(&hub.poster.ep->fid, FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV, &least,
                       sizeof least));
    deliver(hub.clients[0], FI_MSG, 1);
    post_recvmsg(&hub.poster, FI_MSG, buffer, 2 * SMALL, 0, FI_MULTI_RECV, expect_many(&op));
    deliver(hub.clients[1], FI_MSG, 2);
    WAIT_UNTIL(hub.server->journal_count == 2);
    CHECK(!(hub.server->journal[0].flags & FI_MULTI_RECV));
    CHECK_BITS(hub.server->journal[1].flags, FI_MULTI_RECV);
    CHECK_PATTERN(buffer, SMALL, 1);
    CHECK_PATTERN(buffer + SMALL, SMALL, 2);
    hub_close(&hub);
}

TEST(an_endpoint_that_closes_takes_its_messages_along_and_leaves_the_receives)
{
    struct hub hub = {0};
    uint8_t *buffer = buffer_blank(SMALL);
    struct op receive, peek;
    hub_open(&hub);
    post_receive(&hub.poster, FI_MSG, buffer, SMALL, 0, &receive);
    deliver(hub.clients[0], FI_TAGGED, 1);
    post_recvmsg(&hub.poster, FI_TAGGED, NULL, 0, 1, FI_PEEK, expect(&peek));
    FINISH(&peek);
    CHECK_OK(fi_close(&hub.eps[0]->fid));
    hub.eps[0] = NULL;
    post_recvmsg(&hub.poster, FI_TAGGED, NULL, 0, 1, FI_PEEK, expect(&peek));
    FINISH_WITH(&peek, FI_ENOMSG);
    deliver(hub.clients[1], FI_MSG, 2);
    FINISH(&receive);
    CHECK_PATTERN(buffer, SMALL, 2);
    hub_close(&hub);
}

TEST(messages_that_came_before_an_endpoint_was_enabled_reach_the_context)
{
    struct node *sender = node_open(NULL);
    struct node *server = node_open(&(struct node_options){.no_endpoint = true});
    struct node poster = {0};
    uint8_t *buffer = buffer_blank(SMALL);
    struct op receive;
    server->info->ep_attr->rx_ctx_cnt = FI_SHARED_CONTEXT;
    CHECK_OK(fi_srx_context(server->domain, server->info->rx_attr, &poster.ep, NULL));
    CHECK_OK(fi_endpoint(server->domain, server->info, &server->ep, NULL));
    CHECK_OK(fi_getname(&server->ep->fid, server->card.bytes, &server->card.size));
    node_insert(sender, &server->card);
    post_receive(&poster, FI_MSG, buffer, SMALL, 0, &receive);
    deliver(sender, FI_MSG, 1);
    deliver(sender, FI_TAGGED, 2);

    CHECK_OK(fi_ep_bind(server->ep, &server->av->fid, 0));
    CHECK_OK(fi_ep_bind(server->ep, &poster.ep->fid, 0));
    node_bind_queues(server);
    CHECK_OK(fi_enable(server->ep));
    FINISH(&receive);
    CHECK_PATTERN(buffer, SMALL, 1);
    receive_pattern(&poster, SMALL, 2);
    CHECK_OK(fi_close(&server->ep->fid));
    server->ep = NULL;
    CHECK_OK(fi_close(&poster.ep->fid));
}
