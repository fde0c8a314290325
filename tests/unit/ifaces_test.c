/* Lists real interfaces, made in a network namespace that is private to this test. */
#include "base/net/ifaces.h"

#include <arpa/inet.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "unit.h"

#define UNSHARE "unshare --map-root-user --net"

/* Made worst first, so that the kernel's order is of no help. Each veth's other end gives it a
 * carrier, which the kernel reports a moment later. */
static const char topology[] =
    "set -e; PATH=$PATH:/usr/sbin:/sbin\n"
    "wire() { ip link add $1 up type veth peer name $1-end; ip link set $1-end up; }\n"
    "bridge() { ip link add $1 up type bridge; wire $1p; ip link set $1p master $1; }\n"
    "ip link set lo up\n"
    "bridge docker0; ip addr add 172.17.0.1/16 dev docker0\n"
    "bridge lan; ip addr add 10.3.0.1/24 dev lan\n"
    "ip link add dead up type veth peer name dead-end; ip addr add 10.9.0.1/24 dev dead\n"
    "wire eth1; ip addr add fd00:1::1/64 dev eth1 nodad; ip addr add 10.1.0.1/24 dev eth1\n"
    "wire eth2; ip addr add fd00:2::1/64 dev eth2 nodad\n"
    "wire eth0; ip addr add 10.0.0.1/22 dev eth0; ip addr add 10.5.0.1/24 dev eth0 label eth0:1\n"
    "ip route add default via 10.0.0.254\n"
    "for name in docker0 lan eth0 eth1 eth2; do\n"
    "  timeout 20 sh -c \"until ip link show $name | grep -q 'state UP'; do sleep 0.05; done\"\n"
    "done\n";

static struct rs_ifaces list;

static int shell(const char *script)
{
    return system(script);
}

static int build_topology(void **state RS_UNUSED)
{
    return shell(topology);
}

static const char *listing(const char *filter)
{
    static char text[RS_IFACES_MOST * (IF_NAMESIZE + RS_ADDRESS_TEXT_SIZE + 2)];
    char address[RS_ADDRESS_TEXT_SIZE];
    char *end = text;

    *end = '\0';
    assert_int_equal(rs_ifaces_list(filter, &list), 0);
    for (size_t i = 0; i < list.count; i++)
        end += sprintf(end, "%s=%s ", list.entries[i].name,
                       rs_ip_text(&list.entries[i].ip, 0, address));
    return text;
}

static struct rs_ip ip_of(const char *text)
{
    struct rs_ip ip;

    assert_int_equal(inet_pton(AF_INET6, text, ip.bytes), 1);
    return ip;
}

static void best_come_first(void **state RS_UNUSED)
{
    assert_string_equal(listing(""), "eth0=10.0.0.1 eth1=10.1.0.1 eth2=fd00:2::1 "
                                     "eth0=10.5.0.1 eth1=fd00:1::1 "
                                     "lan=10.3.0.1 docker0=172.17.0.1 lo=127.0.0.1 lo=::1 ");
    assert_int_equal(list.entries[3].index, if_nametoindex("eth0"));
}

static void the_filter_applies(void **state RS_UNUSED)
{
    assert_string_equal(listing("eth*,^eth0,fd00:2::/64"), "eth1=10.1.0.1 eth1=fd00:1::1 ");
    assert_string_equal(listing("dead"), "");
}

static void own_addresses_are_found(void **state RS_UNUSED)
{
    struct rs_ip own = ip_of("::ffff:10.1.0.1");
    struct rs_ip neighbour = ip_of("::ffff:10.0.3.9");

    listing("");
    assert_ptr_equal(rs_ifaces_find(&list, &own), &list.entries[1]);
    assert_null(rs_ifaces_find(&list, &neighbour));
}

/* The filter binds this thread alone. */
static void *list_without_netlink(void *into)
{
    const unsigned low_half = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? 4 : 0;
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_socket, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args) + low_half),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, AF_NETLINK, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    const struct sock_fprog program = {rs_countof(filter), filter};

    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0)
        rs_ifaces_list("", into);
    return NULL;
}

static void the_list_is_the_same_without_netlink(void **state RS_UNUSED)
{
    static struct rs_ifaces confined;
    pthread_t thread;

    listing("");
    assert_int_equal(pthread_create(&thread, NULL, list_without_netlink, &confined), 0);
    assert_int_equal(pthread_join(thread, NULL), 0);
    assert_int_equal(confined.count, list.count);
    assert_memory_equal(confined.entries, list.entries, list.count * sizeof *list.entries);
}

static void the_worst_are_left_out_of_a_full_list(void **state RS_UNUSED)
{
    assert_int_equal(shell("PATH=$PATH:/usr/sbin:/sbin; seq 70 | "
                           "sed 's|.*|addr add 172.18.&.1/24 dev docker0|' | ip -batch -"),
                     0);
    assert_null(strstr(listing(""), "lo="));
    assert_int_equal(list.count, RS_IFACES_MOST);
    assert_string_equal(list.entries[5].name, "lan");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(best_come_first),
        cmocka_unit_test(the_filter_applies),
        cmocka_unit_test(own_addresses_are_found),
        cmocka_unit_test(the_list_is_the_same_without_netlink),
        cmocka_unit_test(the_worst_are_left_out_of_a_full_list),
    };

    if (argc == 2 && strcmp(argv[1], "--inside") == 0)
        return cmocka_run_group_tests(tests, build_topology, NULL);
    if (shell(UNSHARE " true") != 0) {
        puts("skipped: this user may not make a network namespace");
        return RS_TEST_SKIPPED;
    }
    execl("/bin/sh", "sh", "-c", "exec " UNSHARE " \"$0\" --inside", argv[0], NULL);
    perror("/bin/sh");
    return EXIT_FAILURE;
}
