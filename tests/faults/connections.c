/* Connected endpoints, and endpoints that are named by socket address, when things go wrong. */
#include "workload.h"

enum { RESETS = 6 };

#define NEW_CALL "tcp flags & (syn | ack) == syn"

static void reset_again_and_again(struct node *self UNUSED, size_t size UNUSED, uint64_t count)
{
    for (uint64_t i = 0; i < count; i++) {
        let_pass(0.15);
        reset_connections(i % 2 ? LOCAL : REMOTE);
    }
}

TEST(a_connection_survives_resets_without_its_passive_endpoint)
{
    struct workload workload = workload_open_connected();
    struct event event;
    workload_endure(&workload, reset_again_and_again, RESETS);
    CHECK(log_count("^ripstop\\[h1:.*resumed over tcp") >= 2);
    CHECK(!event_read(workload.duo.self->eq, &event));
    CHECK_EQ(log_count_complaints(), 0);
}

TEST(a_server_needs_only_its_well_known_port_open)
{
    firewall_add(REMOTE, NEW_CALL " tcp dport != 7000", "drop");
    struct duo duo = duo_connect(REMOTE);
    check_runs(duo, "tcp ");
    reset_connections(LOCAL);
    converse(duo);
    CHECK(firewall_hits(REMOTE) > 0);
    CHECK_EQ(log_count_complaints(), 0);
}

static void lose_connected_peer(const char *host)
{
    struct duo duo = duo_connect(host);
    struct op receive;
    check_runs(duo, usual_link(host));
    post_receive(duo.self, FI_MSG, buffer_blank(SMALL), SMALL, 0, &receive);
    member_kill(duo.peer);
    EVENT(duo.self->eq, FI_SHUTDOWN);
    FINISH_FAILED(&receive, PATIENCE);
    CHECK_EQ(log_count_complaints(), 1);
}

TEST(a_killed_local_peer_shuts_the_connection_down)
{
    lose_connected_peer(LOCAL);
}

TEST(a_killed_remote_peer_shuts_the_connection_down)
{
    lose_connected_peer(REMOTE);
}

/* A member's second node, at port 7000, whose peer is the test's at port 7001. */
static struct node *served;

static void insert_service(struct node *node, const char *host, const char *service)
{
    CHECK_EQ(fi_av_insertsvc(node->av, host, service, &node->peer, 0, NULL), 1);
}

static void start_serving(struct node *self UNUSED, size_t size UNUSED, uint64_t number UNUSED)
{
    served = node_open(&(struct node_options){.service = "7000"});
    insert_service(served, LOCAL, "7001");
}

static void echo(struct node *self UNUSED, size_t size, uint64_t tag)
{
    receive_pattern(served, size, tag);
    send_pattern(served, size, tag);
}

static void greet(struct node *self UNUSED, size_t size, uint64_t tag)
{
    send_pattern(served, size, tag);
}

static void call(struct node *self, struct member *server)
{
    struct op answer;
    member_begin(server, echo, LARGE, 1);
    post_directed(self, LARGE, 1, &answer);
    send_pattern(self, LARGE, 1);
    FINISH(&answer);
    member_finish(server);
}

static struct node *open_client(struct member *server, const char *host, const char *service)
{
    member_do(server, start_serving, 0, 0);
    struct node *self = node_open(&(struct node_options){.host = LOCAL, .service = "7001"});
    insert_service(self, host, service);
    return self;
}

TEST(answers_to_a_socket_address_use_the_inbound_connection)
{
    struct member *server = member_start(REMOTE);
    firewall_add(LOCAL, NEW_CALL, "drop");
    call(open_client(server, REMOTE, "7000"), server);
    CHECK_EQ(firewall_hits(LOCAL), 0);
    CHECK_EQ(log_count_complaints(), 0);
}

TEST(a_socket_address_may_be_a_forwarded_port)
{
    struct member *server = member_start(REMOTE);
    on(REMOTE,
       "nft 'add table ip nat; add chain ip nat in { type nat hook prerouting priority 0; };"
       " add rule ip nat in tcp dport 8000 dnat to 10.77.0.2:7000'");
    firewall_add(REMOTE, NEW_CALL " ct original proto-dst 7000", "drop");
    call(open_client(server, REMOTE, "8000"), server);
    CHECK_EQ(firewall_hits(REMOTE), 0);
    CHECK_EQ(log_count_complaints(), 0);
}

TEST(a_killed_peers_successor_takes_over_its_socket_address)
{
    struct member *first = member_start(REMOTE), *second = member_start(REMOTE);
    struct node *self = open_client(first, REMOTE, "7000");
    call(self, first);
    member_kill(first);
    member_do(second, start_serving, 0, 0);
    member_begin(second, greet, SMALL, 2);
    receive_pattern(self, SMALL, 2);
    member_finish(second);
    call(self, second);
    CHECK_EQ(log_count_complaints(), 1);
}
