/* What peers cost, while they are there and after they have gone. */
#include <stdio.h>
#include <sys/resource.h>

#include "suite.h"

enum { HELLO = 1, REPLY };

struct usage {
    double allocated, resident;
};

static struct usage usage_now(void)
{
    return (struct usage){allocated_bytes(), resident_bytes()};
}

static struct usage usage_each(struct usage before, size_t count)
{
    struct usage after = usage_now();
    return (struct usage){(after.allocated - before.allocated) / (double)count,
                          (after.resident - before.resident) / (double)count};
}

/* Idle peers may give memory back a little later, so the figure has some seconds to fall. */
static void check_usage(const char *what, struct usage before, size_t count, double most)
{
    struct usage each = usage_each(before, count);
    for (double end = now() + 5; (each.allocated > most || each.resident > most) && now() < end;) {
        let_pass(0.1);
        each = usage_each(before, count);
    }
    printf("%s: %.0f bytes allocated and %.0f resident; the bound is %.0f\n", what, each.allocated,
           each.resident, most);
    CHECK_AT_MOST(each.allocated, most);
    CHECK_AT_MOST(each.resident, most);
}

TEST(a_peer_never_contacted)
{
    enum { WARM_UP = 10, PEERS = 3000 };
    skip_if_sanitized();
    struct card *cards = buffer_zeroed((WARM_UP + PEERS) * sizeof *cards);
    struct node *self = node_open(NULL);
    for (size_t i = 0; i < WARM_UP + PEERS; i++) {
        struct node *other = node_open(NULL);
        cards[i] = other->card;
        node_close(other);
    }
    for (size_t i = 0; i < WARM_UP; i++)
        node_insert(self, &cards[i]);
    struct usage before = usage_now();
    for (size_t i = WARM_UP; i < WARM_UP + PEERS; i++)
        node_insert(self, &cards[i]);
    check_usage("each peer never contacted", before, PEERS, 128);
}

static void raise_descriptor_limit(void)
{
    struct rlimit limit;
    CHECK_OK(getrlimit(RLIMIT_NOFILE, &limit));
    limit.rlim_cur = limit.rlim_max;
    CHECK_OK(setrlimit(RLIMIT_NOFILE, &limit));
}

/* A client tells its card, and the server answers. */
static struct node *visit(const struct node *self)
{
    struct card server = {.size = sizeof server.bytes};
    CHECK_OK(fi_av_lookup(self->av, self->peer, server.bytes, &server.size));
    struct node *client = node_open(NULL);
    node_insert(client, &server);
    POST(fi_tinject(client->ep, &client->card, sizeof client->card, client->peer, HELLO));
    receive_pattern(client, SMALL, REPLY);
    return client;
}

static void serve(struct node *self)
{
    struct card card;
    struct op hello;
    post_receive(self, FI_TAGGED, &card, sizeof card, HELLO, &hello);
    FINISH(&hello);
    node_insert(self, &card);
    send_pattern(self, SMALL, REPLY);
}

static void visit_and_stay(struct node *self, size_t count, uint64_t number UNUSED)
{
    for (size_t i = 0; i < count; i++)
        poll_stop(visit(self));
}

static void gain_idle_peers(struct duo duo, size_t count)
{
    member_begin(duo.peer, visit_and_stay, count, 0);
    for (size_t i = 0; i < count; i++)
        serve(duo.self);
    member_finish(duo.peer);
}

static void measure_idle_peers(const char *host, const char *what, double most)
{
    /* What is paid once must not count: the warm-up fills the ring of events, and a stray page of
     * code or stack is lost among so many peers. */
    enum { WARM_UP = 128, PEERS = 512 };
    skip_if_sanitized();
    raise_descriptor_limit();
    struct duo duo = duo_open(host);
    gain_idle_peers(duo, WARM_UP);
    struct usage before = usage_now();
    gain_idle_peers(duo, PEERS);
    check_usage(what, before, PEERS, most);
    CHECK_EQ(log_count("peer [^ ]+ over %s", usual_link(host)), 2 * (WARM_UP + PEERS));
}

TEST(an_idle_tcp_peer)
{
    measure_idle_peers(REMOTE, "each idle TCP peer", 4 * KIB);
}

TEST(an_idle_local_peer)
{
    measure_idle_peers(LOCAL, "each idle local peer", 64 * KIB);
}

static void visit_and_leave(struct node *self, size_t count, uint64_t number UNUSED)
{
    for (size_t i = 0; i < count; i++)
        node_close(visit(self));
}

static void serve_in_turn(struct duo duo, size_t count)
{
    member_begin(duo.peer, visit_and_leave, count, 0);
    for (size_t i = 0; i < count; i++) {
        serve(duo.self);
        CHECK_OK(fi_av_remove(duo.self->av, &duo.self->peer, 1, 0));
    }
    member_finish(duo.peer);
}

static void serve_short_lived_clients(const char *host)
{
    enum { WARM_UP = 500, CLIENTS = 10000 };
    skip_if_sanitized();
    struct duo duo = duo_open(host);
    size_t descriptors = count_descriptors(), rings = count_mappings("memfd:");
    serve_in_turn(duo, WARM_UP);
    struct usage before = usage_now();
    serve_in_turn(duo, CLIENTS);
    /* Less than a card each: nothing of a client can have been kept. */
    check_usage("each client that has gone", before, CLIENTS, 32);
    WAIT_UNTIL(count_descriptors() <= descriptors && count_mappings("memfd:") <= rings);
    CHECK_EQ(log_count("peer [^ ]+ over %s", usual_link(host)), 2 * (WARM_UP + CLIENTS));
    CHECK_EQ(log_count_complaints(), 0);
}

TEST(ten_thousand_local_clients_in_turn)
{
    serve_short_lived_clients(LOCAL);
}

TEST(ten_thousand_remote_clients_in_turn)
{
    serve_short_lived_clients(REMOTE);
}
