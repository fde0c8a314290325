/* Networks that are odd but sound. All must work with no setting. */
#include "suite.h"

/* On a busy machine the address that is dialled second can win the race. */
#define EITHER_FAMILY "tcp (10\\.77\\.0\\.2|\\[fd77::2\\]):"
#define IPV4 "tcp 10\\.77\\.0\\.2:"

static void disable_ipv6(void)
{
    on(LOCAL, "echo 1 >/proc/sys/net/ipv6/conf/all/disable_ipv6");
    on(REMOTE, "echo 1 >/proc/sys/net/ipv6/conf/all/disable_ipv6");
}

TEST(host_names_resolve_to_loopback_or_not_at_all)
{
    on(LOCAL, ": >$TMPDIR/empty; mount --bind $TMPDIR/empty /etc/hosts");
    on(REMOTE, "echo 127.0.1.1 h1 h2 >$TMPDIR/hosts; mount --bind $TMPDIR/hosts /etc/hosts");
    check_runs(duo_open(REMOTE), EITHER_FAMILY);
}

TEST(loopback_alone)
{
    on(LOCAL, "ip link del eth0");
    check_runs(duo_open(LOCAL), "shm");
}

TEST(loopback_alone_over_tcp)
{
    on(LOCAL, "ip link del eth0");
    set_setting("LINKS", "tcp");
    check_runs(duo_open(LOCAL), "tcp (127\\.0\\.0\\.1|\\[::1\\]):");
}

TEST(ipv6_alone)
{
    on(LOCAL, "ip -4 addr flush dev eth0");
    on(REMOTE, "ip -4 addr flush dev eth0");
    check_runs(duo_open(REMOTE), "tcp \\[fd77::2\\]:");
}

TEST(ipv6_disabled)
{
    disable_ipv6();
    check_runs(duo_open(REMOTE), IPV4);
}

TEST(source_nat_changes_the_callers_address)
{
    disable_ipv6();
    struct duo duo = duo_open(REMOTE);
    on(LOCAL,
       "ip addr add 10.77.0.101/24 dev eth0;"
       "nft 'add table ip nat; add chain ip nat out { type nat hook postrouting priority 0; };"
       " add rule ip nat out meta l4proto tcp snat to 10.77.0.101'");
    firewall_add(REMOTE, "ip saddr 10.77.0.101", "accept");
    check_runs(duo, IPV4);
    CHECK(firewall_hits(REMOTE) > 0);
}

static void forbid_calls_to(const char *host)
{
    firewall_add(host, "tcp flags & (syn | ack) == syn", "drop");
}

TEST(only_the_receiver_can_dial)
{
    forbid_calls_to(LOCAL);
    struct duo duo = duo_open(REMOTE);
    member_begin(duo.peer, send_pattern, LARGE, 1);
    WAIT_UNTIL(firewall_hits(LOCAL) > 0);
    struct op receive;
    post_directed(duo.self, LARGE, 1, &receive);
    FINISH(&receive);
    member_finish(duo.peer);
    check_runs(duo, "tcp ");
}

TEST(only_one_side_can_redial_and_the_other_has_the_message)
{
    forbid_calls_to(LOCAL);
    struct duo duo = duo_open(REMOTE);
    converse(duo);
    reset_connections(REMOTE);
    member_begin(duo.peer, send_pattern, LARGE, 1);
    receive_pattern(duo.self, LARGE, 1);
    member_finish(duo.peer);
    CHECK(log_count("resumed over tcp") >= 1);
}

TEST(a_nat_forgets_idle_flows)
{
    firewall_add(REMOTE, "meta l4proto tcp ct state invalid", "drop");
    on(REMOTE, "cd /proc/sys/net/netfilter; echo 5 >nf_conntrack_tcp_timeout_established;"
               "echo 0 >nf_conntrack_tcp_loose");
    struct duo duo = duo_open(REMOTE);
    converse(duo);
    let_pass(15);
    check_runs(duo, "tcp ");
}

TEST(ports_gives_each_endpoint_one_port_of_the_range)
{
    firewall_add(REMOTE, "tcp flags & (syn | ack) == syn tcp dport != 50000-50001", "drop");
    set_setting("PORTS", "50000-50001");
    struct member *first = member_start(REMOTE), *second = member_start(REMOTE);
    struct node *self = node_open(NULL), *extra;
    check_runs(duo_join(self, first), EITHER_FAMILY "5000[01]$");
    check_runs(duo_join(self, second), EITHER_FAMILY "5000[01]$");
    CHECK_EQ(firewall_hits(REMOTE), 0);
    node_open(NULL);
    CHECK(node_try_open(NULL, &extra) < 0);
    CHECK(log_count("^ripstop\\[.*FI_RIPSTOP_PORTS") >= 1);
}

/* Clouds cap each flow, so what counts is that every stream takes a real share. */
TEST(streams_sets_the_connections_of_a_rail_and_all_carry_data)
{
    set_setting("STREAMS", "4");
    struct duo duo = duo_open(REMOTE);
    const char *busy = "ss -Htni state established | grep -Ec 'bytes_acked:[0-9]{7}' || :";
    for (double end = now() + PATIENCE; number_from(LOCAL, busy) < 4;) {
        CHECK(now() < end);
        member_begin(duo.peer, receive_pattern, 16 * MIB, 1);
        send_pattern(duo.self, 16 * MIB, 1);
        member_finish(duo.peer);
    }
    WAIT_UNTIL(count_connections(LOCAL) == 4);
}

TEST(socket_buffers_can_be_set)
{
    set_setting("SEND_BUFFER", "40k");
    set_setting("RECEIVE_BUFFER", "50k");
    check_runs(duo_open(REMOTE), "tcp ");
    /* The kernel doubles what it is given. */
    const char *sized = "ss -Htnm state established | grep -c 'rb102400,.*tb81920,' || :";
    CHECK(number_from(LOCAL, sized) >= 1);
    CHECK(number_from(REMOTE, sized) >= 1);
}
