/* Peers that are gone for good. */
#include <unistd.h>

#include "suite.h"

/* The promised time to report a peer whose host still answers. */
#define DEATH_SECONDS 5.0

enum { KEY = 1, PENDING = 6 };

static void expose_a_window(struct node *self, size_t size, uint64_t key)
{
    node_expose(self, buffer_zeroed(size), size, REMOTE_ACCESS, key);
}

static void deliver(struct node *self, size_t size, uint64_t tag)
{
    struct op send;
    post_delivery(self, size, tag, &send);
    FINISH(&send);
}

static void post_one_of_each(struct node *self, struct op ops[PENDING])
{
    uint8_t *out = buffer_blank(LARGE), *in = buffer_blank(LARGE);
    uint64_t *words = buffer_zeroed(2 * sizeof *words);
    post_directed(self, SMALL, 1, &ops[0]);
    post_delivery(self, SMALL, 1, &ops[1]);
    post_delivery(self, LARGE, 1, &ops[2]);
    POST(fi_write(self->ep, out, LARGE, NULL, self->peer, 0, KEY, expect(&ops[3])));
    POST(fi_read(self->ep, in, LARGE, NULL, self->peer, 0, KEY, expect(&ops[4])));
    POST(fi_fetch_atomic(self->ep, words, 1, NULL, words + 1, NULL, self->peer, 0, KEY, FI_UINT64,
                         FI_SUM, expect(&ops[5])));
}

/* The line comes first, since MPI aborts on the completion and shows none of its text. */
static void check_reported(const struct op *op, const struct member *peer, double deadline)
{
    FINISH_FAILED(op, deadline - now());
    const char *address = strcmp(peer->host, LOCAL) == 0 ? "" : "10.77.0.2";
    CHECK_TEXT(op->error_text, peer->name);
    CHECK_TEXT(op->error_text, address);
    CHECK_EQ(log_count_complaints(), 1);
    CHECK_EQ(log_count("^ripstop\\[h1:%d\\]: peer %s: .*%s", getpid(), peer->name, address), 1);
}

static void check_refusal(ssize_t result)
{
    CHECK(result < 0 && result != -FI_EAGAIN);
}

static void check_later_posts_fail(struct node *self)
{
    struct op never = {0};
    uint64_t word = 0;
    check_refusal(fi_tsend(self->ep, &word, 8, NULL, self->peer, 1, &never));
    check_refusal(fi_inject(self->ep, &word, 8, self->peer));
    check_refusal(fi_write(self->ep, &word, 8, NULL, self->peer, 0, KEY, &never));
    check_refusal(fi_read(self->ep, &word, 8, NULL, self->peer, 0, KEY, &never));
    check_refusal(fi_inject_atomic(self->ep, &word, 1, self->peer, 0, KEY, FI_UINT64, FI_SUM));
    CHECK_EQ(poll_all(), 0);
}

/* Leaves two delivered messages, a receive from anyone and one of each operation with a peer that
 * then ends. */
static void lose_the_peer(const char *host, void (*end)(struct member *), double seconds)
{
    struct member *bystander = member_start("h3");
    struct duo duo = duo_open(host);
    member_do(duo.peer, expose_a_window, LARGE, KEY);
    check_runs(duo, usual_link(host));
    member_do(duo.peer, deliver, SMALL, 7);
    member_do(duo.peer, deliver, MEDIUM, 8);
    struct op ops[PENDING], open, late;
    post_receive(duo.self, FI_TAGGED, buffer_blank(SMALL), SMALL, 9, &open);
    member_stop(duo.peer);
    post_one_of_each(duo.self, ops);
    end(duo.peer);
    double deadline = now() + seconds;
    for (size_t i = 0; i < PENDING; i++) {
        trying("operation %zu", i);
        check_reported(&ops[i], duo.peer, deadline);
    }
    trying("what follows the failure");
    check_later_posts_fail(duo.self);
    check_refusal(fi_trecv(duo.self->ep, NULL, 0, NULL, duo.self->peer, 1, 0, &late));
    receive_pattern(duo.self, SMALL, 7);
    post_directed(duo.self, MEDIUM, 8, &late);
    FINISH(&late);
    converse(duo_join(duo.self, bystander));
    member_do(bystander, send_pattern, SMALL, 9);
    FINISH(&open);
}

TEST(a_killed_local_peer_is_reported)
{
    lose_the_peer(LOCAL, member_kill, DEATH_SECONDS);
}

TEST(a_killed_remote_peer_is_reported)
{
    lose_the_peer(REMOTE, member_kill, DEATH_SECONDS);
}

/* The time-out starts when the silence is noticed, which can take until the keepalives fail. */
enum { KEEPALIVES = 5, SLACK = 3 };

static void vanish(struct member *member)
{
    pull_cable(member->host, 0);
    member_kill(member);
}

TEST(a_vanished_host_is_reported_after_the_time_out)
{
    set_setting("PEER_TIMEOUT", "3");
    lose_the_peer(REMOTE, vanish, KEEPALIVES + 3 + SLACK);
}

/* Returns how long after the peer's last word the receive failed. */
static double only_wait(struct duo duo, void (*end)(struct member *), double seconds)
{
    struct op receive;
    post_directed(duo.self, SMALL, 1, &receive);
    double start = now();
    converse(duo);
    end(duo.peer);
    check_reported(&receive, duo.peer, now() + seconds);
    return now() - start;
}

TEST(a_rank_that_only_waits_learns_of_a_local_death)
{
    only_wait(duo_open(LOCAL), member_kill, DEATH_SECONDS);
}

TEST(a_rank_that_only_waits_learns_of_a_remote_death)
{
    only_wait(duo_open(REMOTE), member_kill, DEATH_SECONDS);
}

TEST(a_rank_that_only_waits_learns_of_a_pulled_cable_and_not_too_soon)
{
    enum { TIMEOUT = 4 };
    set_setting("PEER_TIMEOUT", "4");
    CHECK(only_wait(duo_open(REMOTE), vanish, KEEPALIVES + TIMEOUT + SLACK) > TIMEOUT - 0.1);
}

TEST(a_directed_receive_finds_a_peer_that_never_spoke_and_sees_it_die)
{
    struct duo duo = duo_open(REMOTE);
    struct op receive;
    post_directed(duo.self, SMALL, 1, &receive);
    WAIT_UNTIL(log_count("peer %s over tcp", duo.peer->name) == 1);
    member_kill(duo.peer);
    check_reported(&receive, duo.peer, now() + DEATH_SECONDS);
}

static void leave_a_child(struct node *self UNUSED, size_t size UNUSED, uint64_t number UNUSED)
{
    pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0) {
        /* The cluster ends it, unless the alarm does first. */
        alarm(30);
        pause();
        _exit(0);
    }
}

static void orphan_and_kill(struct member *member)
{
    member_do(member, leave_a_child, 0, 0);
    member_kill(member);
}

TEST(an_orphan_does_not_hide_its_local_parents_death)
{
    only_wait(duo_open(LOCAL), orphan_and_kill, DEATH_SECONDS);
}

TEST(an_orphan_does_not_hide_its_remote_parents_death)
{
    only_wait(duo_open(REMOTE), orphan_and_kill, DEATH_SECONDS);
}

static void offer(struct node *self, size_t size, uint64_t tag)
{
    static struct op send;
    post_delivery(self, size, tag, &send);
}

/* Only the header had come. The receive names no source, yet it must not wait for ever. */
TEST(a_receive_that_has_matched_fails_with_its_sender)
{
    struct duo duo = duo_open(REMOTE);
    member_do(duo.peer, offer, 16 * MIB, 2);
    converse(duo);
    member_stop(duo.peer);
    struct op receive;
    uint8_t *in = buffer_blank(16 * MIB);
    post_receive(duo.self, FI_TAGGED, in, 16 * MIB, 2, &receive);
    member_kill(duo.peer);
    check_reported(&receive, duo.peer, now() + DEATH_SECONDS);
}

/* An application that does not know posts on and on. */
static void keep_posting(const char *host, void (*end)(struct member *))
{
    struct duo duo = duo_open(host);
    converse(duo);
    end(duo.peer);
    ssize_t result;
    WAIT_WITHIN(DEATH_SECONDS, (result = fi_tinject(duo.self->ep, "", 0, duo.self->peer, 1)) != 0 &&
                                   result != -FI_EAGAIN);
    check_later_posts_fail(duo.self);
}

TEST(posts_to_a_killed_local_peer_end_in_errors)
{
    keep_posting(LOCAL, member_kill);
}

TEST(posts_to_a_killed_remote_peer_end_in_errors)
{
    keep_posting(REMOTE, member_kill);
}

TEST(posts_to_a_local_peer_that_has_closed_end_in_errors)
{
    keep_posting(LOCAL, member_end);
}

TEST(posts_to_a_remote_peer_that_has_closed_end_in_errors)
{
    keep_posting(REMOTE, member_end);
}

TEST(close_does_not_wait_for_a_dead_peer)
{
    struct duo duo = duo_open(REMOTE);
    converse(duo);
    member_stop(duo.peer);
    send_pattern(duo.self, MEDIUM, 1);
    member_kill(duo.peer);
    double start = now();
    node_close(duo.self);
    CHECK_AT_MOST(now() - start, DEATH_SECONDS);
}
