/* Trouble while a channel is being opened. */
#include <unistd.h>

#include "suite.h"

static void send_and_receive(struct node *self, size_t size UNUSED, uint64_t round)
{
    send_pattern(self, SMALL, round);
    receive_pattern(self, SMALL, round);
}

static void dial_at_once(const char *host)
{
    enum { PAIRS = 1000 };
    struct member *peer = member_start(host);
    for (uint64_t round = 0; round < PAIRS; round++) {
        trying("pair %ju", (uintmax_t)round);
        struct node *self = duo_join(node_open(NULL), peer).self;
        member_begin(peer, send_and_receive, 0, round);
        /* Sweeps our start across the moment at which the member hears its order. */
        for (double start = now(); now() - start < (double)(round % 50) * 2e-6;)
            continue;
        send_and_receive(self, 0, round);
        member_finish(peer);
        node_close(self);
    }
    CHECK_EQ(log_count("peer [^ ]+ over %s", usual_link(host)), 2 * PAIRS);
    CHECK_EQ(log_count_complaints(), 0);
}

TEST(local_peers_both_send_first)
{
    dial_at_once(LOCAL);
}

TEST(remote_peers_both_send_first)
{
    dial_at_once(REMOTE);
}

/* Holding back both calls makes the crossing certain. */
TEST(crossed_dials_leave_one_connection)
{
    struct duo duo = duo_open(REMOTE);
    firewall_add(LOCAL, "tcp flags psh", "drop");
    firewall_add(REMOTE, "tcp flags psh", "drop");
    member_begin(duo.peer, send_and_receive, 0, 1);
    send_pattern(duo.self, SMALL, 1);
    WAIT_UNTIL(firewall_hits(LOCAL) > 0 && firewall_hits(REMOTE) > 0);
    firewall_clear(LOCAL);
    firewall_clear(REMOTE);
    receive_pattern(duo.self, SMALL, 1);
    member_finish(duo.peer);
    converse(duo);
    check_link(duo.peer, "tcp ");
    WAIT_UNTIL(count_connections(LOCAL) == 1);
}

TEST(a_receiver_computes_for_longer_than_the_time_out_before_its_first_poll)
{
    enum { SENDS = 100 };
    set_setting("PEER_TIMEOUT", "2");
    struct member *peers[] = {member_start(LOCAL), member_start(REMOTE)};
    struct duo duos[COUNT(peers)];
    for (size_t i = 0; i < COUNT(peers); i++) {
        duos[i] = duo_join(node_open(NULL), peers[i]);
        member_do(peers[i], stop_polling, 0, 0);
        for (uint64_t tag = 0; tag < SENDS; tag++)
            send_pattern(duos[i].self, SMALL, tag);
    }
    let_pass(10);
    for (size_t i = 0; i < COUNT(peers); i++) {
        member_do(peers[i], resume_polling, 0, 0);
        for (uint64_t tag = 0; tag < SENDS; tag++)
            member_do(peers[i], receive_pattern, SMALL, tag);
        check_runs(duos[i], usual_link(peers[i]->host));
    }
}

static void reset_the_first_attempts(const char *host, const char *match)
{
    struct duo duo = duo_open(REMOTE);
    firewall_add(host, match, "reject with tcp reset");
    struct op send;
    post_delivery(duo.self, MEDIUM, 1, &send);
    WAIT_UNTIL(firewall_hits(host) >= 3);
    firewall_clear(host);
    FINISH(&send);
    member_do(duo.peer, receive_pattern, MEDIUM, 1);
    check_runs(duo, "tcp ");
}

TEST(the_first_calls_are_refused)
{
    reset_the_first_attempts(REMOTE, "meta l4proto tcp");
}

TEST(the_first_greetings_are_reset)
{
    reset_the_first_attempts(REMOTE, "tcp flags psh");
}

TEST(the_first_answers_are_reset)
{
    reset_the_first_attempts(LOCAL, "tcp flags psh");
}

TEST(the_peer_restarts_at_its_address_in_mid_handshake)
{
    set_setting("PORTS", "50000-50000");
    set_setting("PEER_TIMEOUT", "3");
    struct member *old = member_start(REMOTE), *fresh = member_start(REMOTE);
    struct node *self = duo_join(node_open(NULL), old).self;
    struct op send;
    member_stop(old);
    post_delivery(self, SMALL, FIXTURE_TAG, &send);
    WAIT_UNTIL(count_connections(LOCAL) > 0);
    member_kill(old);
    struct duo duo = duo_join(self, fresh);
    converse(duo);
    FINISH_FAILED(&send, 3 + 5);
    /* A message for the old peer that had reached the new one would spoil this. */
    converse(duo);
}

TEST(a_peer_never_reached_is_named_after_five_seconds_and_still_awaited)
{
    struct duo duo = duo_open(REMOTE);
    firewall_add(REMOTE, "meta l4proto tcp", "drop");
    struct op send;
    double start = now();
    post_delivery(duo.self, SMALL, 1, &send);
    WAIT_WITHIN(7, log_count_complaints() > 0);
    CHECK(now() - start > 4.5);
    CHECK_EQ(log_count("^ripstop\\[h1:%d\\].*10\\.77\\.0\\.2", getpid()), 1);
    CHECK(!is_done(&send));
    firewall_clear(REMOTE);
    FINISH(&send);
    member_do(duo.peer, receive_pattern, SMALL, 1);
    CHECK_EQ(log_count_complaints(), 1);
}

TEST(a_peer_never_reached_fails_at_the_time_out)
{
    set_setting("PEER_TIMEOUT", "2");
    struct duo duo = duo_open(REMOTE);
    pull_cable(REMOTE, 0);
    struct op send;
    double start = now();
    post_delivery(duo.self, SMALL, 1, &send);
    FINISH_FAILED(&send, 2 + 3);
    CHECK(now() - start > 1.9);
    CHECK_TEXT(send.error_text, "10.77.0.2");
}

TEST(a_send_that_has_not_left_can_be_cancelled)
{
    struct duo duo = duo_open(REMOTE);
    firewall_add(REMOTE, "meta l4proto tcp", "drop");
    struct op small, large, kept;
    post_delivery(duo.self, SMALL, 1, &small);
    post_delivery(duo.self, LARGE, 1, &large);
    post_delivery(duo.self, MEDIUM, 1, &kept);
    CHECK_OK(fi_cancel(&duo.self->ep->fid, &large));
    CHECK_OK(fi_cancel(&duo.self->ep->fid, &small));
    FINISH_WITH(&small, FI_ECANCELED);
    FINISH_WITH(&large, FI_ECANCELED);
    firewall_clear(REMOTE);
    member_do(duo.peer, receive_pattern, MEDIUM, 1);
    FINISH(&kept);
}

TEST(peers_with_no_link_in_common_fail_and_say_so)
{
    set_setting("PEER_TIMEOUT", "2");
    set_setting("LINKS", "shm");
    struct node *self = duo_open(REMOTE).self;
    struct op receive;
    post_directed(self, SMALL, 1, &receive);
    FINISH_FAILED(&receive, 2 + 3);
    CHECK_EQ(log_count_complaints(), 1);
}
