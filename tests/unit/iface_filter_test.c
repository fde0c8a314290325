#include "base/net/iface_filter.h"

#include <arpa/inet.h>

#include "unit.h"

#define V4 "::ffff:10.1.2.3"
#define V6 "fd00:1::5"

static bool allows(const char *filter, const char *name, const char *address)
{
    struct rs_ip ip;

    assert_true(rs_iface_filter_valid(filter));
    assert_int_equal(inet_pton(AF_INET6, address, ip.bytes), 1);
    return rs_iface_filter_allows(filter, name, &ip);
}

static void names_and_globs(void **state RS_UNUSED)
{
    assert_true(allows("", "eth0", V4));
    assert_true(allows("ib0, eth0", "eth0", V4));
    assert_false(allows("eth", "eth0", V4));
    assert_true(allows("eth[0-3]", "eth2", V6));
    assert_true(allows("eth0.100", "eth0.100", V4));
    assert_false(allows("en*", "eth0", V4));
}

static void blocks_match_their_own_family(void **state RS_UNUSED)
{
    assert_true(allows("10.1.2.3", "eth0", V4));
    assert_false(allows("10.1.2.4", "eth0", V4));
    assert_true(allows("10.0.0.0/15", "eth0", V4));
    assert_false(allows("10.0.0.0/16", "eth0", V4));
    assert_true(allows("fd00:1::/32", "eth0", V6));
    assert_false(allows("fd00:2::/32", "eth0", V6));
    assert_false(allows("0.0.0.0/0", "eth0", V6));
    assert_false(allows("::/0", "eth0", V4));
}

static void everything_after_a_caret_is_excluded(void **state RS_UNUSED)
{
    assert_true(allows("^docker0,tun*", "eth0", V4));
    assert_false(allows("^docker0,tun*", "tun0", V4));
    assert_false(allows("^ docker0, ^tun*", "docker0", V4));
    assert_true(allows("eth*,^eth3", "eth2", V4));
    assert_false(allows("eth*,^eth3", "eth3", V4));
    assert_false(allows("eth*,^eth3", "ib0", V4));
    assert_false(allows("eth0,^10.0.0.0/8", "eth0", V4));
}

static void mistakes_are_invalid(void **state RS_UNUSED)
{
    static const char *const bad[] = {
        "^",
        "eth0,^",
        "10.0.0.0/33",
        "10.0.0.0/",
        "fd00::/129",
        "10.0.0",
        "10.0.*",
        "eth0/24",
        "10.0.0.256",
        "fd00:::1",
        "a-name-that-is-too-long",
    };

    for (size_t i = 0; i < rs_countof(bad); i++)
        if (rs_iface_filter_valid(bad[i]))
            fail_msg("accepted \"%s\"", bad[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_and_globs),
        cmocka_unit_test(blocks_match_their_own_family),
        cmocka_unit_test(everything_after_a_caret_is_excluded),
        cmocka_unit_test(mistakes_are_invalid),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
