#include "engine/rma/arithmetic.h"

#include <assert.h>
#include <pthread.h>
#include <rdma/fi_domain.h>

#include "base/iov.h"

/* One value of any type. Bytes beyond the type's size are zero. */
union element {
    unsigned char bytes[sizeof(long double _Complex)];
    uint8_t u8;
    uint16_t u16;
    uint32_t u32;
    uint64_t u64;
};

/* How one value relates to another. A NaN, or an unequal complex number, is UNORDERED. */
enum relation { LESS = 1, EQUAL = 2, GREATER = 4, UNORDERED = 8 };

struct datatype {
    size_t size;
    enum relation (*relate)(const void *left, const void *right);
    rs_reducer *reducers[FI_BXOR + 1];
};

/* The loader picks the widest that the processor has. It does so before a sanitizer is ready. */
#if defined(__x86_64__) && !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
#define FOR_THIS_PROCESSOR __attribute__((target_clones("avx2", "default")))
#else
#define FOR_THIS_PROCESSOR
#endif

/* `wide` is the type to calculate in: unsigned for integers, so that overflow wraps. */
#define DEFINE(name, stored, wide, expression)                                             \
    FOR_THIS_PROCESSOR static void name(void *target, const void *left, const void *right, \
                                        size_t size)                                       \
    {                                                                                      \
        typedef stored element __attribute__((aligned(1), may_alias));                     \
        size_t count = size / sizeof(element);                                             \
        _Pragma("omp simd") for (size_t i = 0; i < count; i++)                             \
        {                                                                                  \
            wide a = ((const element *)left)[i], b = ((const element *)right)[i];          \
            ((element *)target)[i] = (stored)(expression);                                 \
        }                                                                                  \
    }

#define DEFINE_RELATION(name, stored, unequal)                              \
    static enum relation relate_##name(const void *left, const void *right) \
    {                                                                       \
        typedef stored element __attribute__((aligned(1), may_alias));      \
        stored a = *(const element *)left, b = *(const element *)right;     \
        return a == b ? EQUAL : (unequal);                                  \
    }

#define DEFINE_FIELD(name, stored, wide)                          \
    DEFINE(sum_##name, stored, wide, a + b)                       \
    DEFINE(product_##name, stored, wide, (a) * (b))               \
    DEFINE(or_##name, stored, wide, (bool)((a != 0) | (b != 0)))  \
    DEFINE(and_##name, stored, wide, (bool)((a != 0) & (b != 0))) \
    DEFINE(xor_##name, stored, wide, (a != 0) != (b != 0))

#define DEFINE_ORDER(name, stored)                    \
    DEFINE(min_##name, stored, stored, b < a ? b : a) \
    DEFINE(max_##name, stored, stored, b > a ? b : a) \
    DEFINE_RELATION(name, stored, a<b ? LESS : a> b ? GREATER : UNORDERED)

#define DEFINE_INTEGERS(bits, wide)             \
    DEFINE_FIELD(u##bits, uint##bits##_t, wide) \
    DEFINE_ORDER(u##bits, uint##bits##_t)       \
    DEFINE_ORDER(i##bits, int##bits##_t)

#define DEFINE_FLOATS(name, real)                       \
    DEFINE_FIELD(name, real, real)                      \
    DEFINE_ORDER(name, real)                            \
    DEFINE_FIELD(name##c, real _Complex, real _Complex) \
    DEFINE_RELATION(name##c, real _Complex, UNORDERED)

/* clang-format off */
DEFINE_INTEGERS(8, unsigned)
DEFINE_INTEGERS(16, unsigned)
DEFINE_INTEGERS(32, uint32_t)
DEFINE_INTEGERS(64, uint64_t)
DEFINE_FLOATS(f, float)
DEFINE_FLOATS(d, double)
DEFINE_FLOATS(ld, long double)
DEFINE(or_bits, uint8_t, uint8_t, a | b)
DEFINE(and_bits, uint8_t, uint8_t, (a) & (b))
DEFINE(xor_bits, uint8_t, uint8_t, a ^ b)

#define FIELD(name) [FI_SUM] = sum_##name, [FI_PROD] = product_##name, \
                    [FI_LOR] = or_##name, [FI_LAND] = and_##name, [FI_LXOR] = xor_##name
#define ORDER(name) [FI_MIN] = min_##name, [FI_MAX] = max_##name
#define BITS [FI_BOR] = or_bits, [FI_BAND] = and_bits, [FI_BXOR] = xor_bits

static const struct datatype types[] = {
    [FI_INT8] = {sizeof(int8_t), relate_i8, {FIELD(u8), ORDER(i8), BITS}},
    [FI_UINT8] = {sizeof(uint8_t), relate_u8, {FIELD(u8), ORDER(u8), BITS}},
    [FI_INT16] = {sizeof(int16_t), relate_i16, {FIELD(u16), ORDER(i16), BITS}},
    [FI_UINT16] = {sizeof(uint16_t), relate_u16, {FIELD(u16), ORDER(u16), BITS}},
    [FI_INT32] = {sizeof(int32_t), relate_i32, {FIELD(u32), ORDER(i32), BITS}},
    [FI_UINT32] = {sizeof(uint32_t), relate_u32, {FIELD(u32), ORDER(u32), BITS}},
    [FI_INT64] = {sizeof(int64_t), relate_i64, {FIELD(u64), ORDER(i64), BITS}},
    [FI_UINT64] = {sizeof(uint64_t), relate_u64, {FIELD(u64), ORDER(u64), BITS}},
    [FI_FLOAT] = {sizeof(float), relate_f, {FIELD(f), ORDER(f)}},
    [FI_DOUBLE] = {sizeof(double), relate_d, {FIELD(d), ORDER(d)}},
    [FI_LONG_DOUBLE] = {sizeof(long double), relate_ld, {FIELD(ld), ORDER(ld)}},
    [FI_FLOAT_COMPLEX] = {sizeof(float _Complex), relate_fc, {FIELD(fc)}},
    [FI_DOUBLE_COMPLEX] = {sizeof(double _Complex), relate_dc, {FIELD(dc)}},
    [FI_LONG_DOUBLE_COMPLEX] = {sizeof(long double _Complex), relate_ldc, {FIELD(ldc)}},
};
/* clang-format on */

/* The relations of the compare value to the target under which the operand replaces it. */
static const unsigned swaps_when[FI_MSWAP] = {
    [FI_CSWAP] = EQUAL,
    [FI_CSWAP_NE] = LESS | GREATER | UNORDERED,
    [FI_CSWAP_LE] = LESS | EQUAL,
    [FI_CSWAP_LT] = LESS,
    [FI_CSWAP_GE] = GREATER | EQUAL,
    [FI_CSWAP_GT] = GREATER,
};

/* For elements that no instruction can update. Domains have separate locks and may share memory. */
static pthread_mutex_t wide_elements = PTHREAD_MUTEX_INITIALIZER;

/* An atomic operation on one element. */
struct element_op {
    const struct datatype *type;
    unsigned op;
    union element operand, compare;
};

size_t rs_arithmetic_size(unsigned type)
{
    return type < rs_countof(types) ? types[type].size : 0;
}

rs_reducer *rs_reducer_for(unsigned type, unsigned op)
{
    return type < rs_countof(types) && op <= FI_BXOR ? types[type].reducers[op] : NULL;
}

/* An operation that is no reduction is defined for the same types as one that is. */
bool rs_arithmetic_valid(unsigned type, unsigned op)
{
    if (op >= FI_ATOMIC_READ && op <= FI_CSWAP_NE)
        return rs_reducer_for(type, FI_SUM);
    if (op >= FI_CSWAP_LE && op <= FI_CSWAP_GT)
        return rs_reducer_for(type, FI_MIN);
    return rs_reducer_for(type, op == FI_MSWAP ? FI_BXOR : op);
}

bool rs_arithmetic_compares(unsigned op)
{
    return op >= FI_CSWAP && op <= FI_MSWAP;
}

/* False if the target is to be left alone, as it may be read-only. */
static bool update(const struct element_op *step, union element *value)
{
    const struct datatype *type = step->type;
    const union element old = *value;

    if (step->op <= FI_BXOR)
        type->reducers[step->op](value, value, &step->operand, type->size);
    else if (step->op == FI_MSWAP)
        value->u64 = (step->operand.u64 & step->compare.u64) | (value->u64 & ~step->compare.u64);
    else if (step->op == FI_ATOMIC_WRITE ||
             swaps_when[step->op] & type->relate(&step->compare, value))
        *value = step->operand;
    else
        return false;
    return (step->op != FI_MIN && step->op != FI_MAX) || memcmp(value, &old, type->size) != 0;
}

static void load(const void *target, size_t size, union element *value)
{
    if (size == 1)
        value->u8 = __atomic_load_n((const uint8_t *)target, __ATOMIC_SEQ_CST);
    else if (size == 2)
        value->u16 = __atomic_load_n((const uint16_t *)target, __ATOMIC_SEQ_CST);
    else if (size == 4)
        value->u32 = __atomic_load_n((const uint32_t *)target, __ATOMIC_SEQ_CST);
    else
        value->u64 = __atomic_load_n((const uint64_t *)target, __ATOMIC_SEQ_CST);
}

static bool swap(void *target, size_t size, const union element *old, const union element *new)
{
    if (size == 1)
        return __sync_bool_compare_and_swap((uint8_t *)target, old->u8, new->u8);
    if (size == 2)
        return __sync_bool_compare_and_swap((uint16_t *)target, old->u16, new->u16);
    if (size == 4)
        return __sync_bool_compare_and_swap((uint32_t *)target, old->u32, new->u32);
    return __sync_bool_compare_and_swap((uint64_t *)target, old->u64, new->u64);
}

static void apply_by_instruction(const struct element_op *step, void *target, union element *old)
{
    union element new;

    do {
        load(target, step->type->size, old);
        new = *old;
    } while (update(step, &new) && !swap(target, step->type->size, old, &new));
}

static void apply_under_lock(const struct element_op *step, void *target, union element *old)
{
    union element new;

    rs_copy(old, target, step->type->size);
    new = *old;
    if (update(step, &new))
        rs_copy(target, &new, step->type->size);
}

void rs_arithmetic_apply(unsigned type, unsigned op, void *target, const void *operand,
                         const void *compare, void *result, size_t count)
{
    assert(rs_arithmetic_valid(type, op));

    struct element_op step = {.type = &types[type], .op = op};
    size_t size = step.type->size;
    bool needs_lock = size > sizeof(uint64_t) || ((uintptr_t)target & (size - 1));
    union element old = {0};

    if (needs_lock)
        pthread_mutex_lock(&wide_elements);
    for (size_t at = 0; at < count * size; at += size) {
        if (op != FI_ATOMIC_READ)
            rs_copy(&step.operand, (const char *)operand + at, size);
        if (rs_arithmetic_compares(op))
            rs_copy(&step.compare, (const char *)compare + at, size);
        if (needs_lock)
            apply_under_lock(&step, (char *)target + at, &old);
        else
            apply_by_instruction(&step, (char *)target + at, &old);
        if (result)
            rs_copy((char *)result + at, &old, size);
    }
    if (needs_lock)
        pthread_mutex_unlock(&wide_elements);
}
