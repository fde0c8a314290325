/* SCTP under faults, in the stack and style that ./run sets. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "faults/workload.h"

#define SCTP_PACKETS "meta l4proto { udp, sctp }"

enum { RESUMPTIONS = 4, CROWD = 200 };

static bool on_kernel(void)
{
    return strcmp(usual_link(REMOTE), "sctp ") == 0;
}

static void check_link_at(const struct member *peer, const char *address)
{
    char link[64];
    snprintf(link, sizeof link, "%s%s", usual_link(REMOTE), address);
    check_link(peer, link);
}

static void work_until_hit(struct workload *workload, long hits)
{
    for (double end = now() + 3 * PATIENCE; firewall_hits(REMOTE) < hits;) {
        CHECK(now() < end);
        workload_round(workload);
    }
}

static void work_until_said(struct workload *workload, const char *line, size_t times)
{
    for (double end = now() + 3 * PATIENCE; log_count("%s", line) < times;) {
        CHECK(now() < end);
        workload_round(workload);
    }
}

/* The user's stack aborts the association that such an ICMP message names. Linux does not, so there
 * a packet's first chunk is turned into an ABORT; a virtual link checks no checksum. */
TEST(aborted_associations_are_resumed)
{
    set_setting("IFACES", "10.77.0.0/24");
    struct workload workload = workload_open();
    on(REMOTE, "echo 0 >/proc/sys/net/ipv4/icmp_ratelimit");
    /* With room for a whole chunk between. Every ABORT counts, but not every ICMP message. */
    char packets[128];
    snprintf(packets, sizeof packets, "%s numgen inc mod 307 == 306 numgen inc mod 1000000 < %d",
             SCTP_PACKETS, on_kernel() ? RESUMPTIONS : 100);
    firewall_add(REMOTE, packets,
                 on_kernel() ? "@th,96,32 set 0x06000004" : "reject with icmp port-unreachable");
    work_until_said(&workload, "resumed over sctp", RESUMPTIONS);
    firewall_clear(REMOTE);
    workload_round(&workload);
    CHECK_EQ(log_count_complaints(), 0);
}

TEST(one_packet_in_twenty_is_lost)
{
    struct workload workload = workload_open();
    firewall_add(LOCAL, SCTP_PACKETS " numgen random mod 20 == 0", "drop");
    firewall_add(REMOTE, SCTP_PACKETS " numgen random mod 20 == 0", "drop");
    work_until_hit(&workload, 40);
    CHECK_EQ(log_count_complaints(), 0);
}

TEST(sctp_stands_in_while_tcp_is_blocked)
{
    set_setting("LINKS", "tcp,sctp");
    set_setting("IFACES", "10.77.0.0/24");
    setenv("RIPSTOP_TEST_REMOTE_LINK", "tcp ", 1);
    firewall_add(REMOTE, SCTP_PACKETS, "accept");
    struct workload workload = workload_open();
    CHECK_EQ(firewall_hits(REMOTE), 0);
    firewall_add(REMOTE, "meta l4proto tcp", "drop");
    work_until_said(&workload, "over sctp", 2);
    size_t over_tcp = log_count("over tcp");
    firewall_clear(REMOTE);
    work_until_said(&workload, "over tcp", over_tcp + 2);
    CHECK_EQ(log_count_complaints(), 0);
}

/* Between namespaces the kernel answers a call before connect returns, as no real network does. */
TEST(a_call_that_is_answered_late_gets_through)
{
    set_setting("IFACES", "10.77.0.0/24");
    firewall_add(REMOTE, SCTP_PACKETS " numgen inc mod 1000000 == 0", "drop");
    struct op send;
    post_delivery(duo_open(REMOTE).self, SMALL, 1, &send);
    FINISH(&send);
    CHECK_EQ(firewall_hits(REMOTE), 1);
    CHECK_EQ(log_count_complaints(), 0);
}

TEST(a_job_key_encrypts_the_streams)
{
    char path[] = "/run/testhosts/keyXXXXXX";
    int fd = mkstemp(path);
    CHECK(fd >= 0);
    dprintf(fd, "%064d", 1);
    close(fd);
    set_setting("KEY_FILE", path);
    /* A TLS record's header, at the start of a packet's first DATA chunk. */
    firewall_add(REMOTE,
                 on_kernel() ? "meta l4proto sctp @th,224,24 0x170303"
                             : "meta l4proto udp @th,288,24 0x170303",
                 "accept");
    struct workload workload = workload_open();
    workload_round(&workload);
    CHECK(firewall_hits(REMOTE) > 0);
    CHECK_EQ(log_count_complaints(), 0);
}

/* With one port number too, the peer's docker0 address leads straight to the caller itself. */
TEST(every_host_has_the_same_docker0)
{
    static const char *const hosts[] = {LOCAL, REMOTE};
    for (size_t i = 0; i < COUNT(hosts); i++) {
        pull_cable(hosts[i], 0);
        on(hosts[i], "ip addr flush dev eth0; ip addr add 172.17.0.1/16 dev eth0;"
                     "ip route add default dev eth0");
    }
    set_setting("PORTS", "50000-50000");
    firewall_add(LOCAL, "ip daddr 172.17.0.1 " SCTP_PACKETS, "accept");
    struct duo duo = duo_open(REMOTE);
    converse(duo);
    check_link_at(duo.peer, "(10\\.77\\.1\\.2|\\[fd77:1::2\\]):");
    CHECK(firewall_hits(LOCAL) > 0);
    CHECK_EQ(log_count_complaints(), 0);
}

TEST(the_styles_talk_to_each_other_over_ipv6_with_tiny_buffers)
{
    set_setting("IFACES", "fd77::/64");
    set_setting("SEND_BUFFER", "8k");
    set_setting("RECEIVE_BUFFER", "16k");
    struct member *peer = member_start(REMOTE);
    const char *style = getenv("FI_RIPSTOP_SCTP_STYLE");
    set_setting("SCTP_STYLE",
                style && strcmp(style, "one-to-one") == 0 ? "one-to-many" : "one-to-one");
    converse(duo_join(node_open(NULL), peer));
    check_link_at(peer, "\\[fd77::2\\]:");
    CHECK_EQ(log_count_complaints(), 0);
}

static void expose_window(struct node *self, size_t size, uint64_t key)
{
    node_expose(self, buffer_blank(size), size, REMOTE_ACCESS, key);
}

/* It is sent more than all the buffers on the way can hold. */
TEST(a_stopped_peer_does_not_hold_up_another)
{
    enum { WRITES_MOST = 200, PIECE = 16 * KIB, KEY = 1 };
    set_setting("SEND_BUFFER", "128k");
    set_setting("RECEIVE_BUFFER", "128k");
    struct member *other = member_start("h3");
    struct duo stopped = duo_open(REMOTE);
    struct node *self = stopped.self;
    fi_addr_t stopped_address = self->peer;
    member_do(stopped.peer, expose_window, PIECE, KEY);
    converse(stopped);
    member_stop(stopped.peer);
    struct op *writes = buffer_zeroed(WRITES_MOST * sizeof *writes);
    uint8_t *out = buffer_patterned(PIECE, 1);
    size_t count = 0;
    while (count < WRITES_MOST && fi_write(self->ep, out, PIECE, NULL, stopped_address, 0, KEY,
                                           expect(&writes[count])) == 0)
        count++;
    CHECK(count * PIECE > 768 * KIB);
    check_runs(duo_join(self, other), usual_link(REMOTE));
    member_continue(stopped.peer);
    for (size_t i = 0; i < count; i++)
        FINISH(&writes[i]);
}

/* Shared with the member. */
static struct card *crowd;

static void open_crowd(struct node *self UNUSED, size_t size UNUSED, uint64_t number UNUSED)
{
    struct rlimit limit;
    CHECK_OK(getrlimit(RLIMIT_NOFILE, &limit));
    CHECK_OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max}));
    for (size_t i = 0; i < CROWD; i++)
        crowd[i] = node_open(NULL)->card;
}

static void deliver_to_crowd(struct node *self, size_t first, size_t end)
{
    static struct op sends[CROWD];
    for (size_t i = first; i < end; i++) {
        node_insert(self, &crowd[i]);
        post_delivery(self, SMALL, 1, &sends[i]);
    }
    for (size_t i = first; i < end; i++)
        FINISH(&sends[i]);
}

TEST(one_socket_serves_two_hundred_peers)
{
    set_setting("SCTP_STYLE", "one-to-many");
    set_setting("IFACES", "10.77.0.0/24");
    crowd = mmap(NULL, CROWD * sizeof *crowd, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
                 -1, 0);
    CHECK(crowd != MAP_FAILED);
    member_do(member_start(REMOTE), open_crowd, 0, 0);
    struct node *self = node_open(NULL);
    deliver_to_crowd(self, 0, 2);
    size_t descriptors = count_descriptors();
    deliver_to_crowd(self, 2, CROWD);
    CHECK_EQ(count_descriptors(), descriptors);
    CHECK_EQ(log_count("^ripstop\\[h1:.* over %s", usual_link(REMOTE)), CROWD);
    node_close(self);
}

TEST(peers_on_different_stacks_are_told_what_each_offers)
{
    set_setting("LINKS", on_kernel() ? "sctp-udp" : "tcp");
    struct member *peer = member_start(REMOTE);
    set_setting("LINKS", "sctp");
    struct op send;
    post_delivery(duo_join(node_open(NULL), peer).self, SMALL, 1, &send);
    FINISH_FAILED(&send, PATIENCE);
    CHECK_TEXT(send.error_text, on_kernel() ? "it offers sctp-udp; we offer sctp "
                                            : "it offers tcp; we offer sctp-udp ");
}

static long threads_that_take_signals(void)
{
    char command[160];
    snprintf(command, sizeof command,
             "grep -hc '^SigBlk:.*0000$' /proc/%d/task/*/status | grep -c 1 || :", getpid());
    return number_from(LOCAL, command);
}

TEST(the_librarys_thread_is_there_only_while_it_is_needed)
{
    size_t threads = count_threads();
    set_setting("LINKS", "tcp");
    node_open(NULL);
    CHECK_EQ(count_threads(), threads + 1);
    set_setting("LINKS", "sctp-udp");
    for (int round = 0; round < 2; round++) {
        struct pair pair = pair_open(NULL);
        pass(pair.a, pair.b, LARGE);
        CHECK_AT_MOST(count_threads(), threads + 2);
        CHECK_AT_MOST(threads_that_take_signals(), threads);
        node_close(pair.a);
        node_close(pair.b);
        /* A thread that has been joined is still listed for a moment. */
        WAIT_UNTIL(count_threads() == threads + 1);
    }
}
