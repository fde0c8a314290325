#include "engine/rma/arithmetic.h"

#include <complex.h>
#include <math.h>
#include <pthread.h>
#include <rdma/fi_domain.h>
#include <string.h>
#include <sys/mman.h>

#include "unit.h"

enum { CLASSIC_TYPES = FI_LONG_DOUBLE_COMPLEX + 1, LARGEST = sizeof(long double complex) };

/* clang-format off */
#define EACH_TYPE(X) \
    X(FI_INT8, int8_t) \
    X(FI_UINT8, uint8_t) \
    X(FI_INT16, int16_t) \
    X(FI_UINT16, uint16_t) \
    X(FI_INT32, int32_t) \
    X(FI_UINT32, uint32_t) \
    X(FI_INT64, int64_t) \
    X(FI_UINT64, uint64_t) \
    X(FI_FLOAT, float) \
    X(FI_DOUBLE, double) \
    X(FI_LONG_DOUBLE, long double) \
    X(FI_FLOAT_COMPLEX, float complex) \
    X(FI_DOUBLE_COMPLEX, double complex) \
    X(FI_LONG_DOUBLE_COMPLEX, long double complex)
/* clang-format on */

static void put(unsigned type, void *place, int number)
{
#define PUT(code, stored) \
    if (type == code)     \
        memcpy(place, &(stored){(stored)number}, sizeof(stored));
    EACH_TYPE(PUT)
}

static int get(unsigned type, const void *place)
{
#define GET(code, stored)                    \
    if (type == code) {                      \
        stored value;                        \
        memcpy(&value, place, sizeof value); \
        return (int)value;                   \
    }
    EACH_TYPE(GET)
    return -1;
}

/* The definitions of fi_atomic(3). */
static int model(unsigned op, int target, int operand, int compare)
{
    const int results[] = {
        [FI_MIN] = operand < target ? operand : target,
        [FI_MAX] = operand > target ? operand : target,
        [FI_SUM] = target + operand,
        [FI_PROD] = target * operand,
        [FI_LOR] = target || operand,
        [FI_LAND] = target && operand,
        [FI_BOR] = target | operand,
        [FI_BAND] = target & operand,
        [FI_LXOR] = !target != !operand,
        [FI_BXOR] = target ^ operand,
        [FI_ATOMIC_READ] = target,
        [FI_ATOMIC_WRITE] = operand,
        [FI_CSWAP] = compare == target ? operand : target,
        [FI_CSWAP_NE] = compare != target ? operand : target,
        [FI_CSWAP_LE] = compare <= target ? operand : target,
        [FI_CSWAP_LT] = compare < target ? operand : target,
        [FI_CSWAP_GE] = compare >= target ? operand : target,
        [FI_CSWAP_GT] = compare > target ? operand : target,
        [FI_MSWAP] = (operand & compare) | (target & ~compare),
    };

    return results[op];
}

static bool is_unsigned(unsigned type)
{
    return type == FI_UINT8 || type == FI_UINT16 || type == FI_UINT32 || type == FI_UINT64;
}

/* One call, with an element for each combination of target, operand and compare value. */
static void check_against_model(unsigned type, unsigned op, size_t misalignment)
{
    enum { VALUES = 4, COUNT = VALUES * VALUES * VALUES, ROOM = (COUNT + 1) * LARGEST };
    const int values[VALUES] = {0, 5, 6, is_unsigned(type) ? 9 : -3};
    _Alignas(LARGEST) char space[4][ROOM] = {0};
    char *target = space[0] + misalignment, *operand = space[1] + misalignment;
    char *compare = space[2] + misalignment, *result = space[3] + misalignment;
    size_t size = rs_arithmetic_size(type);

    for (size_t i = 0; i < COUNT; i++) {
        put(type, target + i * size, values[i % VALUES]);
        put(type, operand + i * size, values[i / VALUES % VALUES]);
        put(type, compare + i * size, values[i / VALUES / VALUES]);
    }
    rs_arithmetic_apply(type, op, target, op == FI_ATOMIC_READ ? NULL : operand,
                        rs_arithmetic_compares(op) ? compare : NULL, result, COUNT);
    for (size_t i = 0; i < COUNT; i++) {
        int old = values[i % VALUES];

        assert_int_equal(get(type, result + i * size), old);
        assert_int_equal(get(type, target + i * size), model(op, old, get(type, operand + i * size),
                                                             get(type, compare + i * size)));
    }
    assert_int_equal(target[COUNT * size], 0);
    assert_int_equal(result[COUNT * size], 0);
}

static void every_valid_pair_follows_the_manual(RS_UNUSED void **state)
{
    size_t pairs = 0;

    for (unsigned type = 0; type < CLASSIC_TYPES; type++) {
        for (unsigned op = 0; op <= FI_MSWAP; op++) {
            if (!rs_arithmetic_valid(type, op))
                continue;
            check_against_model(type, op, 0);
            check_against_model(type, op, 1);
            pairs++;
        }
    }
    assert_int_equal(pairs, 8 * 19 + 3 * 15 + 3 * 9);
}

static void undefined_pairs_are_invalid(RS_UNUSED void **state)
{
    assert_false(rs_arithmetic_valid(FI_DOUBLE, FI_BOR));
    assert_false(rs_arithmetic_valid(FI_FLOAT_COMPLEX, FI_MIN));
    assert_false(rs_arithmetic_valid(FI_INT32, FI_MSWAP + 1));
    assert_false(rs_arithmetic_valid(FI_INT32, UINT32_MAX));
    assert_false(rs_arithmetic_valid(CLASSIC_TYPES, FI_SUM));
    assert_int_equal(rs_arithmetic_size(CLASSIC_TYPES), 0);
    assert_int_equal(rs_arithmetic_size(UINT32_MAX), 0);
}

static void integers_wrap_and_keep_their_sign(RS_UNUSED void **state)
{
    int64_t sum = INT64_MAX;
    uint16_t product = UINT16_MAX;
    uint64_t most = 1;

    rs_arithmetic_apply(FI_INT64, FI_SUM, &sum, &(int64_t){1}, NULL, NULL, 1);
    assert_true(sum == INT64_MIN);
    rs_arithmetic_apply(FI_UINT16, FI_PROD, &product, &(uint16_t){UINT16_MAX}, NULL, NULL, 1);
    assert_int_equal(product, 1);
    rs_arithmetic_apply(FI_UINT64, FI_MAX, &most, &(uint64_t){UINT64_MAX}, NULL, NULL, 1);
    assert_true(most == UINT64_MAX);
}

static void floats_compare_by_value(RS_UNUSED void **state)
{
    double value = -0.0;

    rs_arithmetic_apply(FI_DOUBLE, FI_CSWAP, &value, &(double){NAN}, &(double){0.0}, NULL, 1);
    assert_true(isnan(value));
    rs_arithmetic_apply(FI_DOUBLE, FI_CSWAP, &value, &(double){1}, &(double){NAN}, NULL, 1);
    assert_true(isnan(value));
    rs_arithmetic_apply(FI_DOUBLE, FI_CSWAP_NE, &value, &(double){2}, &(double){NAN}, NULL, 1);
    assert_true(value == 2);
}

static void complex_numbers_use_both_parts(RS_UNUSED void **state)
{
    float complex value = 1 + 2 * I;

    rs_arithmetic_apply(FI_FLOAT_COMPLEX, FI_PROD, &value, &(float complex){3 + 4 * I}, NULL, NULL,
                        1);
    assert_true(value == -5 + 10 * I);
    rs_arithmetic_apply(FI_FLOAT_COMPLEX, FI_LAND, &value, &(float complex){I}, NULL, NULL, 1);
    assert_true(value == 1);
}

static void reading_does_not_write(RS_UNUSED void **state)
{
    void *page = mmap(NULL, LARGEST, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char result[LARGEST];

    assert_ptr_not_equal(page, MAP_FAILED);
    for (unsigned type = 0; type < CLASSIC_TYPES; type++)
        rs_arithmetic_apply(type, FI_ATOMIC_READ, page, NULL, NULL, result, 1);
    /* The page holds zeros, which are the lesser here and the greater there. */
    rs_arithmetic_apply(FI_INT32, FI_MIN, page, &(int32_t){1}, NULL, result, 1);
    rs_arithmetic_apply(FI_LONG_DOUBLE, FI_MAX, page, &(long double){-1}, NULL, result, 1);
    munmap(page, LARGEST);
}

enum { ROUNDS = 100000 };

struct sums {
    uint64_t narrow;
    long double wide;
};

static void *add_to_sums(void *argument)
{
    struct sums *sums = argument;

    for (int i = 0; i < ROUNDS; i++) {
        rs_arithmetic_apply(FI_UINT64, FI_SUM, &sums->narrow, &(uint64_t){1}, NULL, NULL, 1);
        __atomic_fetch_add(&sums->narrow, 1, __ATOMIC_RELAXED);
        rs_arithmetic_apply(FI_LONG_DOUBLE, FI_SUM, &sums->wide, &(long double){1}, NULL, NULL, 1);
    }
    return NULL;
}

static void threads_lose_no_update(RS_UNUSED void **state)
{
    struct sums sums = {0};
    pthread_t other;

    assert_int_equal(pthread_create(&other, NULL, add_to_sums, &sums), 0);
    add_to_sums(&sums);
    pthread_join(other, NULL);
    assert_int_equal(sums.narrow, 4 * ROUNDS);
    assert_true(sums.wide == 2 * ROUNDS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_valid_pair_follows_the_manual),
        cmocka_unit_test(undefined_pairs_are_invalid),
        cmocka_unit_test(integers_wrap_and_keep_their_sign),
        cmocka_unit_test(floats_compare_by_value),
        cmocka_unit_test(complex_numbers_use_both_parts),
        cmocka_unit_test(reading_does_not_write),
        cmocka_unit_test(threads_lose_no_update),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
