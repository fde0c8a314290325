#include "base/hash.h"

#include "chance.h"
#include "unit.h"

enum { ITEMS = 2000, KEYS = 150 };

struct item {
    struct rs_hashed in_table;
    uint64_t key, inserted_at; /* 0 while it is out of the table */
};

static struct item items[ITEMS];

static void check_key(const struct rs_hash *table, uint64_t key)
{
    uint64_t previous = 0;
    size_t missing = 0;

    for (size_t i = 0; i < ITEMS; i++)
        missing += items[i].inserted_at && items[i].key == key;
    rs_hash_each(member, table, rs_mix(key)) {
        const struct item *item = rs_hash_entry(member, struct item, in_table);

        if (item->key != key)
            continue;
        assert_true(item->inserted_at > previous);
        previous = item->inserted_at;
        missing--;
    }
    assert_int_equal(missing, 0);
}

static void keeps_equal_keys_in_order_as_it_grows(void **state RS_UNUSED)
{
    struct rs_hash table;
    size_t count = 0;

    rs_hash_init(&table);
    for (uint64_t step = 1; step <= 10000; step++) {
        struct item *item = &items[below(ITEMS)];

        if (item->inserted_at) {
            rs_hash_remove(&table, &item->in_table);
            item->inserted_at = 0;
            count--;
        } else {
            *item = (struct item){.key = below(KEYS), .inserted_at = step};
            rs_hash_insert(&table, &item->in_table, rs_mix(item->key));
            count++;
        }
        assert_int_equal(table.count, count);
        assert_true(count <= table.mask + 1);
        check_key(&table, item->key);
    }
    rs_hash_clear(&table);
}

static void is_usable_after_clearing(void **state RS_UNUSED)
{
    struct rs_hashed members[10];
    struct rs_hash table;

    rs_hash_init(&table);
    for (size_t i = 0; i < rs_countof(members); i++)
        rs_hash_insert(&table, &members[i], i);
    rs_hash_clear(&table);
    assert_true(rs_list_empty(rs_hash_bucket(&table, 3)));
    rs_hash_insert(&table, &members[0], 3);
    assert_int_equal(table.count, 1);
    assert_ptr_equal(rs_hash_bucket(&table, 3)->next, &members[0].chain);
}

static void hashes_every_byte_and_no_more(void **state RS_UNUSED)
{
    uint8_t bytes[24] = {0};

    for (size_t size = 1; size < sizeof bytes; size++) {
        uint64_t plain = rs_hash_bytes(bytes, size);

        assert_int_not_equal(plain, rs_hash_bytes(bytes, size - 1));
        for (size_t i = 0; i <= size; i++) {
            bytes[i] = 1;
            assert_int_equal(rs_hash_bytes(bytes, size) == plain, i == size);
            bytes[i] = 0;
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keeps_equal_keys_in_order_as_it_grows),
        cmocka_unit_test(is_usable_after_clearing),
        cmocka_unit_test(hashes_every_byte_and_no_more),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
