/* Hosts with interfaces that lead nowhere. There are two rails: eth0, which is listed first, plays
 * the decoy, and eth1 works. */
#include <fcntl.h>
#include <linux/if_tun.h>
#include <net/if.h>
#include <stdio.h>
#include <sys/ioctl.h>

#include "suite.h"

#define RAIL_0 "tcp (10\\.77\\.0\\.2|\\[fd77::2\\]):"
#define RAIL_1 "tcp (10\\.77\\.1\\.2|\\[fd77:1::2\\]):"

static const char *const hosts[] = {LOCAL, REMOTE};

static void make_docker0(const char *host)
{
    pull_cable(host, 0);
    on(host, "ip link add docker0 up type bridge; ip addr flush dev eth0;"
             "ip link set eth0 master docker0; ip addr add 172.17.0.1/16 dev docker0");
}

/* With one port number too, the peer's docker0 address leads straight to the caller itself. */
TEST(every_host_has_the_same_docker0)
{
    set_setting("PORTS", "50000-50000");
    make_docker0(LOCAL);
    make_docker0(REMOTE);
    check_runs(duo_open(REMOTE), RAIL_1);
}

TEST(a_shared_address_that_ranks_first_leads_to_a_neighbour)
{
    for (size_t i = 0; i < COUNT(hosts); i++) {
        pull_cable(hosts[i], 0);
        on(hosts[i], "ip addr flush dev eth0; ip addr add 172.17.0.1/16 dev eth0;"
                     "ip route add default dev eth0");
    }
    set_setting("PORTS", "50000-50001");
    struct member *neighbour = member_start(LOCAL), *peer = member_start(REMOTE);
    member_open(neighbour);
    check_runs(duo_join(node_open(NULL), peer), RAIL_1);
    CHECK_EQ(log_count("peer %s over", neighbour->name), 0);
}

/* A tunnel has a carrier only while a process holds it open. */
static void add_tunnels_and_bridges(struct node *self UNUSED, size_t size UNUSED, uint64_t host)
{
    for (int i = 0; i < 9; i++) {
        struct ifreq request = {.ifr_flags = IFF_TUN | IFF_NO_PI};
        snprintf(request.ifr_name, sizeof request.ifr_name, "tun%d", i);
        int fd = open("/dev/net/tun", O_RDWR | O_CLOEXEC);
        if (fd < 0)
            skip_because("/dev/net/tun cannot be opened");
        CHECK_OK(ioctl(fd, TUNSETIFF, &request));
    }
    on(hosts[host - 1],
       "for i in 0 1 2 3 4 5 6 7 8; do"
       " ip addr add 10.8.$i.%d/24 dev tun$i; ip link set tun$i up;"
       " ip link add br$i up type bridge; ip addr add 10.9.$i.%d/24 dev br$i; done",
       (int)host, (int)host);
}

TEST(twenty_interfaces_of_which_one_works)
{
    make_docker0(LOCAL);
    make_docker0(REMOTE);
    struct member *peer = member_start(REMOTE);
    add_tunnels_and_bridges(NULL, 0, 1);
    member_do(peer, add_tunnels_and_bridges, 0, 2);
    check_runs(duo_join(node_open(NULL), peer), RAIL_1);
}

TEST(when_the_right_address_does_not_fit_the_error_names_the_setting)
{
    for (int i = 0; i < 2; i++)
        on(hosts[i],
           "ip link del eth0; ip addr flush dev eth1;"
           "for i in $(seq 12); do ip addr add 10.%d.$i.1/24 dev eth1; done;"
           "ip addr add 10.77.1.%d/24 dev eth1",
           80 + i, 1 + i);
    set_setting("PEER_TIMEOUT", "2");
    struct member *crowded = member_start(REMOTE);
    set_setting("IFACES", "10.77.1.0/24");
    struct member *told = member_start(REMOTE);
    set_setting("IFACES", NULL);
    struct node *self = duo_join(node_open(NULL), crowded).self;
    struct op send;
    post_delivery(self, SMALL, 1, &send);
    FINISH_FAILED(&send, PATIENCE);
    CHECK(log_count("^ripstop\\[.*FI_RIPSTOP_IFACES") >= 1);
    converse(duo_join(self, told));
}

static void drop_all_of_rail_0(const char *host)
{
    on(host, "ip route add default dev eth0");
    firewall_add(host, "ip daddr 10.77.0.0/24", "drop");
    firewall_add(host, "ip6 daddr fd77::/64", "drop");
}

TEST(a_vpn_that_drops_everything_is_listed_first)
{
    drop_all_of_rail_0(LOCAL);
    drop_all_of_rail_0(REMOTE);
    check_runs(duo_open(REMOTE), RAIL_1);
    CHECK(firewall_hits(REMOTE) > 0);
}

TEST(such_a_vpn_does_not_stop_tcp_within_one_host)
{
    drop_all_of_rail_0(LOCAL);
    set_setting("LINKS", "tcp");
    check_runs(duo_open(LOCAL), "tcp ");
}

static void check_confined_to_rail_1(const char *setting)
{
    firewall_add(REMOTE, "iifname eth0 meta l4proto tcp", "accept");
    set_setting("IFACES", setting);
    check_runs(duo_open(REMOTE), RAIL_1);
    CHECK_EQ(firewall_hits(REMOTE), 0);
}

TEST(ifaces_takes_a_name)
{
    check_confined_to_rail_1("eth1");
}

TEST(ifaces_takes_a_subnet)
{
    check_confined_to_rail_1("10.77.1.0/24");
}

TEST(ifaces_takes_a_glob_and_an_exclusion)
{
    check_confined_to_rail_1("eth*, ^eth0");
}

TEST(a_rail_that_is_down_is_left_out)
{
    on(REMOTE, "ip link set eth1 down");
    check_runs(duo_open(REMOTE), RAIL_0);
}
