#include "wire/card.h"

#include "unit.h"

static const uint8_t secret[RS_SECRET_SIZE] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12};
static const uint8_t other_secret[RS_SECRET_SIZE] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 13};

static struct rs_ip v4(uint8_t last)
{
    return rs_ip_from_v4((uint8_t[]){10, 0, 0, last});
}

static struct rs_ip v6(uint8_t last)
{
    return (struct rs_ip){{0xfd, [15] = last}};
}

static struct rs_card card_of(const struct rs_ip *ips, size_t count)
{
    struct rs_card card;

    rs_card_init(&card, secret, 3, 0x1234);
    for (size_t i = 0; i < count; i++)
        rs_card_add_address(&card, &ips[i]);
    return card;
}

static void check_addresses(struct rs_card card, const struct rs_ip *expected, size_t count)
{
    struct rs_ip ips[RS_CARD_ADDRESSES_MOST];

    assert_null(rs_card_fault(&card));
    assert_int_equal(rs_card_links(&card), 3);
    assert_int_equal(rs_card_port(&card), 0x1234);
    assert_int_equal(rs_card_addresses(&card, ips), count);
    assert_memory_equal(ips, expected, count * sizeof *ips);
}

static void has_a_fixed_layout(void **state RS_UNUSED)
{
    static const uint8_t bytes[RS_CARD_SIZE] = {1,  0x43, 0x34, 0x12, 1,           2,       3,  4,
                                                5,  6,    7,    8,    9,           10,      11, 12,
                                                10, 0,    0,    7,    [32] = 0xfd, [47] = 9};
    struct rs_card card = card_of((struct rs_ip[]){v6(9), v4(7)}, 2);

    assert_memory_equal(&card, bytes, sizeof bytes);
    check_addresses(card, (struct rs_ip[]){v4(7), v6(9)}, 2);
}

static void holds_eight_v4_or_two_v6(void **state RS_UNUSED)
{
    const struct rs_ip fours[] = {v4(1), v4(2), v4(3), v4(4), v4(5), v4(6), v4(7), v4(8), v4(9)};
    const struct rs_ip sixes[] = {v6(1), v6(2), v6(3)};

    for (size_t count = 0; count <= rs_countof(fours); count++) {
        struct rs_card card = card_of(fours, count);

        check_addresses(card, fours, rs_min(count, 8));
        assert_int_equal(rs_card_incomplete(&card), count > 8);
    }
    for (size_t count = 0; count <= rs_countof(sixes); count++) {
        struct rs_card card = card_of(sixes, count);

        check_addresses(card, sixes, rs_min(count, 2));
        assert_int_equal(rs_card_incomplete(&card), count > 2);
    }
}

static void fills_up_after_an_address_that_does_not_fit(void **state RS_UNUSED)
{
    struct rs_card card =
        card_of((struct rs_ip[]){v4(1), v6(1), v6(2), v4(2), v4(3), v4(4), v4(5)}, 7);

    check_addresses(card, (struct rs_ip[]){v4(1), v4(2), v4(3), v4(4), v6(1)}, 5);
    assert_true(rs_card_incomplete(&card));
}

static void finds_faults(void **state RS_UNUSED)
{
    struct rs_card good = card_of(NULL, 0);
    struct rs_card bad[] = {good, good, good, good};

    bad[0].format = RS_CARD_VERSION + 1;
    bad[1].offers |= 0xc0;
    bad[2].offers = 0;
    bad[3].port[0] = bad[3].port[1] = 0;
    for (size_t i = 0; i < rs_countof(bad); i++)
        assert_non_null(rs_card_fault(&bad[i]));
}

static void is_known_by_its_secret_and_found_by_its_place(void **state RS_UNUSED)
{
    struct rs_card card = card_of(NULL, 0);
    struct rs_card moved = card_of((struct rs_ip[]){v4(1)}, 1);
    struct rs_card restarted;
    struct rs_card neighbour;

    rs_card_init(&restarted, other_secret, 3, 0x1234);
    rs_card_init(&neighbour, other_secret, 3, 0x1235);
    assert_true(rs_card_same_endpoint(&card, &moved));
    assert_int_equal(rs_card_hash(&card), rs_card_hash(&moved));
    assert_false(rs_card_same_endpoint(&card, &restarted));
    assert_int_equal(rs_card_local_name(&card), rs_card_local_name(&restarted));
    assert_int_not_equal(rs_card_local_name(&card), rs_card_local_name(&moved));
    assert_int_not_equal(rs_card_local_name(&card), rs_card_local_name(&neighbour));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(has_a_fixed_layout),
        cmocka_unit_test(holds_eight_v4_or_two_v6),
        cmocka_unit_test(fills_up_after_an_address_that_does_not_fit),
        cmocka_unit_test(finds_faults),
        cmocka_unit_test(is_known_by_its_secret_and_found_by_its_place),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
