/* Breaks that the application must not notice. */
#include "workload.h"

enum { RESETS = 20 };

static void reset_again_and_again(struct node *self UNUSED, size_t size UNUSED, uint64_t count)
{
    for (uint64_t i = 0; i < count; i++) {
        let_pass(0.15);
        reset_connections(i % 2 ? LOCAL : REMOTE);
    }
}

static void endure_resets(void)
{
    struct workload workload = workload_open();
    workload_endure(&workload, reset_again_and_again, RESETS);
    CHECK(log_count("^ripstop\\[h1:.*resumed over tcp") >= RESETS / 4);
    CHECK_EQ(log_count_complaints(), 0);
}

TEST(messages_rma_and_atomics_happen_once_through_resets)
{
    endure_resets();
}

TEST(and_so_they_do_over_several_streams)
{
    set_setting("STREAMS", "3");
    endure_resets();
}

/* Unlike a reset from outside, this loses bytes that the sender's kernel had taken. */
TEST(packets_in_mid_transfer_are_answered_with_resets)
{
    struct workload workload = workload_open();
    firewall_add(REMOTE, "meta l4proto tcp numgen inc mod 211 == 210", "reject with tcp reset");
    for (double end = now() + 3 * PATIENCE; firewall_hits(REMOTE) < RESETS;) {
        CHECK(now() < end);
        workload_round(&workload);
    }
    firewall_clear(REMOTE);
    workload_round(&workload);
    CHECK(log_count("resumed over tcp") >= 2);
    CHECK_EQ(log_count_complaints(), 0);
}

static void fetch_and_add(struct node *self, size_t size UNUSED, uint64_t wanted)
{
    uint64_t one = 1, fetched = UINT64_MAX;
    struct op op;
    POST(fi_fetch_atomic(self->ep, &one, 1, NULL, &fetched, NULL, self->peer, 0, 1, FI_UINT64,
                         FI_SUM, expect(&op)));
    FINISH(&op);
    CHECK_EQ(fetched, wanted);
}

TEST(an_atomic_whose_answer_was_lost_is_not_applied_again)
{
    struct member *peer = member_start(REMOTE);
    struct duo duo = duo_join(node_open(NULL), peer);
    volatile uint64_t *counter = buffer_zeroed(sizeof *counter);
    node_expose(duo.self, (void *)counter, sizeof *counter, REMOTE_ACCESS, 1);
    converse(duo);
    firewall_add(REMOTE, "meta l4proto tcp", "drop");
    member_begin(peer, fetch_and_add, 0, 0);
    WAIT_UNTIL(*counter == 1 && firewall_hits(REMOTE) > 0);
    reset_connections(LOCAL);
    reset_connections(REMOTE);
    firewall_clear(REMOTE);
    member_finish(peer);
    member_do(peer, fetch_and_add, 0, 1);
    CHECK_EQ(*counter, 2);
}

static void black_out(struct node *self UNUSED, size_t size UNUSED, uint64_t seconds)
{
    pull_cable(REMOTE, 0);
    let_pass((double)seconds);
    plug_cable(REMOTE, 0);
}

TEST(an_outage_outlasts_the_kernels_patience)
{
    on(LOCAL, "echo 3 >/proc/sys/net/ipv4/tcp_retries2");
    on(REMOTE, "echo 3 >/proc/sys/net/ipv4/tcp_retries2");
    struct workload workload = workload_open();
    workload_endure(&workload, black_out, 10);
    CHECK(workload.longest_round > 9);
    CHECK_EQ(log_count("^ripstop.h1:.*down for 5 s.*still trying"), 1);
    CHECK_EQ(log_count("^ripstop.h1:.*: the connection is up after [0-9]+ s$"), 1);
}

TEST(one_packet_in_twenty_is_lost)
{
    struct workload workload = workload_open();
    firewall_add(LOCAL, "meta l4proto tcp numgen random mod 20 == 0", "drop");
    firewall_add(REMOTE, "meta l4proto tcp numgen random mod 20 == 0", "drop");
    for (double end = now() + 3 * PATIENCE; firewall_hits(REMOTE) < 40;) {
        CHECK(now() < end);
        workload_round(&workload);
    }
    CHECK_EQ(log_count_complaints(), 0);
}

/* More is sent than any buffer holds, so that a TCP peer's window closes. */
static void stop_the_peer(const char *host)
{
    enum { SENDS_MOST = 3000 };
    set_setting("PEER_TIMEOUT", "2");
    struct duo duo = duo_open(host);
    converse(duo);
    member_stop(duo.peer);
    struct op *sends = buffer_zeroed(SENDS_MOST * sizeof *sends), receive;
    post_directed(duo.self, SMALL, 2, &receive);
    uint8_t *out = buffer_patterned(MEDIUM, 1);
    size_t count = 0;
    while (count < SENDS_MOST &&
           fi_tsend(duo.self->ep, out, MEDIUM, NULL, duo.self->peer, 1, expect(&sends[count])) == 0)
        count++;
    CHECK(count > 0);
    let_pass(6);
    member_continue(duo.peer);
    for (size_t i = 0; i < count; i++) {
        member_do(duo.peer, receive_pattern, MEDIUM, 1);
        FINISH(&sends[i]);
    }
    member_do(duo.peer, send_pattern, SMALL, 2);
    FINISH(&receive);
    check_runs(duo, usual_link(host));
}

TEST(a_local_peer_is_stopped_for_longer_than_the_time_out)
{
    stop_the_peer(LOCAL);
}

TEST(a_remote_peer_is_stopped_for_longer_than_the_time_out)
{
    stop_the_peer(REMOTE);
}

TEST(close_waits_out_a_break_to_deliver_what_was_sent)
{
    struct member *saboteur = member_start(LOCAL);
    struct duo duo = duo_open(REMOTE);
    converse(duo);
    pull_cable(REMOTE, 0);
    send_pattern(duo.self, MEDIUM, 1);
    reset_connections(LOCAL);
    member_begin(saboteur, black_out, 0, 1);
    node_close(duo.self);
    member_do(duo.peer, receive_pattern, MEDIUM, 1);
    member_finish(saboteur);
    CHECK_EQ(log_count_complaints(), 0);
}
