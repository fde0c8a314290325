/* Who is given up in an outage, and what an MPI job does differently. */
#include <stdlib.h>
#include <unistd.h>

#include "suite.h"

/* Longer than it takes outside an MPI job for refusals to count as a death. */
#define REJECTION 4.0

static void act_as_mpi_ranks(void)
{
    CHECK_OK(setenv("PMI_RANK", "0", 1));
}

/* All that was sent is acknowledged by the time it returns. */
static struct duo idle_duo(const char *host)
{
    struct duo duo = duo_open(host);
    poll_gently();
    converse(duo);
    let_pass(0.5);
    return duo;
}

/* Without waiting for the keepalives to notice. */
static void cut_off(void)
{
    pull_cable(REMOTE, 0);
    reset_connections(LOCAL);
    reset_connections(REMOTE);
}

static void reject_calls(void)
{
    firewall_add(LOCAL, "tcp flags syn", "reject with tcp reset");
    firewall_add(REMOTE, "tcp flags syn", "reject with tcp reset");
    reset_connections(LOCAL);
}

static void lift_firewalls(struct node *self UNUSED, size_t size UNUSED, uint64_t number UNUSED)
{
    let_pass(REJECTION);
    CHECK(firewall_hits(REMOTE) > 0);
    firewall_clear(LOCAL);
    firewall_clear(REMOTE);
}

TEST(an_idle_peer_outlasts_the_time_out)
{
    set_setting("PEER_TIMEOUT", "1");
    struct duo duo = idle_duo(REMOTE);
    cut_off();
    let_pass(2.5);
    plug_cable(REMOTE, 0);
    converse(duo);
    CHECK_EQ(log_count("cannot be reached"), 0);
}

TEST(the_time_out_counts_from_when_the_peer_is_needed)
{
    set_setting("PEER_TIMEOUT", "2");
    struct duo duo = idle_duo(REMOTE);
    struct op receive;
    cut_off();
    let_pass(1.5);
    double start = now();
    post_directed(duo.self, SMALL, 1, &receive);
    FINISH_WITH(&receive, FI_ETIMEDOUT);
    CHECK(now() - start > 2);
}

static ssize_t probe(struct node *self)
{
    struct op peek;
    struct fi_msg_tagged message = {.addr = self->peer, .tag = 1, .context = expect(&peek)};
    ssize_t result = fi_trecvmsg(self->ep, &message, FI_PEEK | FI_COMPLETION);
    if (result == 0)
        WAIT_UNTIL(is_done(&peek));
    return result;
}

TEST(a_rank_that_only_probes_learns_of_an_outage)
{
    set_setting("PEER_TIMEOUT", "3");
    struct duo duo = idle_duo(REMOTE);
    cut_off();
    WAIT_UNTIL(probe(duo.self) == -FI_ETIMEDOUT);
}

/* All that has left is acknowledged, and the injects that are lost still wait for credit. */
TEST(a_rank_is_told_of_injects_that_never_left)
{
    static const char payload[1024];
    struct fi_cq_tagged_entry entry;
    ssize_t result;
    act_as_mpi_ranks();
    set_setting("PEER_TIMEOUT", "1");
    set_setting("UNEXPECTED_LIMIT", "64KiB");
    struct duo duo = idle_duo(REMOTE);
    member_do(duo.peer, stop_polling, 0, 0);
    /* More than its credit allows, so that some are kept here. */
    for (int i = 0; i < 512; i++)
        POST(fi_tinject(duo.self->ep, payload, sizeof payload, duo.self->peer, 1));
    let_pass(0.5);
    cut_off();
    member_kill(duo.peer);
    poll_stop(duo.self);
    WAIT_UNTIL((result = fi_cq_read(duo.self->cq, &entry, 1)) != -FI_EAGAIN);
    CHECK_EQ(result, -FI_ETIMEDOUT);
    CHECK_EQ(fi_cq_read(duo.self->cq, &entry, 1), -FI_EAGAIN);
    CHECK_EQ(fi_close(&duo.self->ep->fid), -FI_ETIMEDOUT);
    duo.self->ep = NULL;
}

TEST(a_closing_rank_waits_out_a_firewall_that_rejects)
{
    act_as_mpi_ranks();
    struct member *administrator = member_start(LOCAL);
    struct duo duo = idle_duo(REMOTE);
    reject_calls();
    send_pattern(duo.self, SMALL, 1);
    member_begin(administrator, lift_firewalls, 0, 0);
    node_close(duo.self);
    member_finish(administrator);
    member_do(duo.peer, receive_pattern, SMALL, 1);
    CHECK_EQ(log_count("is gone"), 0);
}

static void receive_and_exit(struct node *self, size_t size UNUSED, uint64_t number UNUSED)
{
    receive_pattern(self, SMALL, 1);
    node_close(self);
    exit(0);
}

static void let_answers_through(struct node *self UNUSED, size_t size UNUSED,
                                uint64_t number UNUSED)
{
    let_pass(2);
    CHECK(firewall_hits(LOCAL) > 0);
    /* Or the kernel would deliver them for a process that has left. */
    reset_connections(LOCAL);
    firewall_clear(LOCAL);
}

/* Had the receiver left without being heard, the sender would take it for a firewall. */
TEST(a_closing_rank_stays_until_its_last_acknowledgement_is_through)
{
    act_as_mpi_ranks();
    set_setting("PEER_TIMEOUT", "10");
    struct member *administrator = member_start(LOCAL);
    struct duo duo = idle_duo(REMOTE);
    firewall_add(LOCAL, "meta l4proto tcp", "drop");
    send_pattern(duo.self, SMALL, 1);
    member_begin(administrator, let_answers_through, 0, 0);
    member_exit_by(duo.peer, receive_and_exit);
    member_finish(administrator);
    node_close(duo.self);
    CHECK_EQ(log_count("may not have arrived"), 0);
}

TEST(a_rank_that_owes_nothing_closes_promptly_in_an_outage)
{
    act_as_mpi_ranks();
    set_setting("PEER_TIMEOUT", "10");
    struct duo duo = idle_duo(REMOTE);
    cut_off();
    double start = now();
    node_close(duo.self);
    CHECK_AT_MOST(now() - start, 5);
    CHECK_EQ(log_count_complaints(), 0);
}

static void answer_and_exit(struct node *self, size_t size UNUSED, uint64_t number UNUSED)
{
    receive_pattern(self, SMALL, 1);
    send_pattern(self, SMALL, 2);
    exit(0);
}

/* Its only frame is built in the ring. */
TEST(a_local_peer_that_answers_once_and_exits_owes_nothing)
{
    struct duo duo = duo_open(LOCAL);
    send_pattern(duo.self, SMALL, 1);
    member_exit_by(duo.peer, answer_and_exit);
    receive_pattern(duo.self, SMALL, 2);
    CHECK_EQ(log_count("may not have arrived"), 0);
}
