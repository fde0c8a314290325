#include "engine/rma/arithmetic.h"

#include <pthread.h>
#include <rdma/fi_domain.h>
#include <string.h>

#include "base/iov.h"

#define OP(name) (1u << (name))
#define COMPLEX_OPS                                                                           \
    (OP(FI_SUM) | OP(FI_PROD) | OP(FI_LOR) | OP(FI_LAND) | OP(FI_LXOR) | OP(FI_ATOMIC_READ) | \
     OP(FI_ATOMIC_WRITE) | OP(FI_CSWAP) | OP(FI_CSWAP_NE))
#define REAL_OPS                                                                                   \
    (COMPLEX_OPS | OP(FI_MIN) | OP(FI_MAX) | OP(FI_CSWAP_LE) | OP(FI_CSWAP_LT) | OP(FI_CSWAP_GE) | \
     OP(FI_CSWAP_GT))
#define INTEGER_OPS (REAL_OPS | OP(FI_BOR) | OP(FI_BAND) | OP(FI_BXOR) | OP(FI_MSWAP))

/* One value of any type. Bytes beyond the type's size are zero. */
union element {
    unsigned char bytes[sizeof(long double _Complex)];
    uint8_t u8;
    uint16_t u16;
    uint32_t u32;
    uint64_t u64;
    float f;
    double d;
    long double ld;
    float _Complex fc;
    double _Complex dc;
    long double _Complex ldc;
};

/* How one value relates to another. A NaN, or an unequal complex number, is UNORDERED. */
enum relation { LESS = 1, EQUAL = 2, GREATER = 4, UNORDERED = 8 };

/* All operations are made from these few. */
struct type {
    size_t size;
    unsigned ops;
    enum relation (*relate)(const union element *a, const union element *b);
    /* FI_SUM or FI_PROD. */
    void (*calculate)(unsigned op, union element *value, const union element *operand);
    void (*set_truth)(union element *value, bool truth);
};

/* `wide` is the type to calculate in: unsigned for all integers, so that overflow wraps. */
#define DEFINE_CALCULATIONS(member, stored, wide)                     \
    static void calculate_##member(unsigned op, union element *value, \
                                   const union element *operand)      \
    {                                                                 \
        wide a = value->member, b = operand->member;                  \
        value->member = (stored)(op == FI_SUM ? a + b : a * b);       \
    }                                                                 \
    static void set_truth_##member(union element *value, bool truth)  \
    {                                                                 \
        value->member = truth;                                        \
    }

#define DEFINE_ORDER(name, member, compared)                                           \
    static enum relation relate_##name(const union element *a, const union element *b) \
    {                                                                                  \
        compared x = (compared)a->member, y = (compared)b->member;                     \
        return x == y ? EQUAL : x < y ? LESS : x > y ? GREATER : UNORDERED;            \
    }

#define DEFINE_EQUALITY(member)                                                          \
    static enum relation relate_##member(const union element *a, const union element *b) \
    {                                                                                    \
        return a->member == b->member ? EQUAL : UNORDERED;                               \
    }

/* clang-format off */
DEFINE_CALCULATIONS(u8, uint8_t, uint64_t)
DEFINE_CALCULATIONS(u16, uint16_t, uint64_t)
DEFINE_CALCULATIONS(u32, uint32_t, uint64_t)
DEFINE_CALCULATIONS(u64, uint64_t, uint64_t)
DEFINE_CALCULATIONS(f, float, float)
DEFINE_CALCULATIONS(d, double, double)
DEFINE_CALCULATIONS(ld, long double, long double)
DEFINE_CALCULATIONS(fc, float _Complex, float _Complex)
DEFINE_CALCULATIONS(dc, double _Complex, double _Complex)
DEFINE_CALCULATIONS(ldc, long double _Complex, long double _Complex)

DEFINE_ORDER(i8, u8, int8_t)
DEFINE_ORDER(u8, u8, uint8_t)
DEFINE_ORDER(i16, u16, int16_t)
DEFINE_ORDER(u16, u16, uint16_t)
DEFINE_ORDER(i32, u32, int32_t)
DEFINE_ORDER(u32, u32, uint32_t)
DEFINE_ORDER(i64, u64, int64_t)
DEFINE_ORDER(u64, u64, uint64_t)
DEFINE_ORDER(f, f, float)
DEFINE_ORDER(d, d, double)
DEFINE_ORDER(ld, ld, long double)
DEFINE_EQUALITY(fc)
DEFINE_EQUALITY(dc)
DEFINE_EQUALITY(ldc)

#define TYPE(stored, ops, order, member) \
    {sizeof(stored), ops, relate_##order, calculate_##member, set_truth_##member}

static const struct type types[] = {
    [FI_INT8] = TYPE(int8_t, INTEGER_OPS, i8, u8),
    [FI_UINT8] = TYPE(uint8_t, INTEGER_OPS, u8, u8),
    [FI_INT16] = TYPE(int16_t, INTEGER_OPS, i16, u16),
    [FI_UINT16] = TYPE(uint16_t, INTEGER_OPS, u16, u16),
    [FI_INT32] = TYPE(int32_t, INTEGER_OPS, i32, u32),
    [FI_UINT32] = TYPE(uint32_t, INTEGER_OPS, u32, u32),
    [FI_INT64] = TYPE(int64_t, INTEGER_OPS, i64, u64),
    [FI_UINT64] = TYPE(uint64_t, INTEGER_OPS, u64, u64),
    [FI_FLOAT] = TYPE(float, REAL_OPS, f, f),
    [FI_DOUBLE] = TYPE(double, REAL_OPS, d, d),
    [FI_FLOAT_COMPLEX] = TYPE(float _Complex, COMPLEX_OPS, fc, fc),
    [FI_DOUBLE_COMPLEX] = TYPE(double _Complex, COMPLEX_OPS, dc, dc),
    [FI_LONG_DOUBLE] = TYPE(long double, REAL_OPS, ld, ld),
    [FI_LONG_DOUBLE_COMPLEX] = TYPE(long double _Complex, COMPLEX_OPS, ldc, ldc),
};
/* clang-format on */

/* For operations that may replace the target by the operand: the relations, of the compare value
 * (or else the operand) to the target, under which they do. */
static const unsigned replaces_when[FI_MSWAP] = {
    [FI_MIN] = LESS,
    [FI_MAX] = GREATER,
    [FI_ATOMIC_WRITE] = LESS | EQUAL | GREATER | UNORDERED,
    [FI_CSWAP] = EQUAL,
    [FI_CSWAP_NE] = LESS | GREATER | UNORDERED,
    [FI_CSWAP_LE] = LESS | EQUAL,
    [FI_CSWAP_LT] = LESS,
    [FI_CSWAP_GE] = GREATER | EQUAL,
    [FI_CSWAP_GT] = GREATER,
};

/* For elements that no instruction can update. Domains have separate locks and may share memory. */
static pthread_mutex_t wide_elements = PTHREAD_MUTEX_INITIALIZER;

/* An operation on one element. */
struct step {
    const struct type *type;
    unsigned op;
    union element operand, compare;
};

size_t rs_arithmetic_size(unsigned type)
{
    return type < rs_countof(types) ? types[type].size : 0;
}

bool rs_arithmetic_valid(unsigned type, unsigned op)
{
    return type < rs_countof(types) && op <= FI_MSWAP && (types[type].ops & OP(op));
}

bool rs_arithmetic_compares(unsigned op)
{
    return op >= FI_CSWAP && op <= FI_MSWAP;
}

static bool is_true(const struct type *type, const union element *value)
{
    static const union element zero;

    return type->relate(value, &zero) != EQUAL;
}

static bool logical(const struct step *step, const union element *value)
{
    bool a = is_true(step->type, value);
    bool b = is_true(step->type, &step->operand);

    return step->op == FI_LOR ? a || b : step->op == FI_LAND ? a && b : a != b;
}

static uint64_t bitwise(const struct step *step, uint64_t value)
{
    uint64_t operand = step->operand.u64;

    switch (step->op) {
    case FI_BOR:
        return value | operand;
    case FI_BAND:
        return value & operand;
    case FI_BXOR:
        return value ^ operand;
    default:
        return (operand & step->compare.u64) | (value & ~step->compare.u64);
    }
}

static bool replaces(const struct step *step, const union element *value)
{
    const union element *other = rs_arithmetic_compares(step->op) ? &step->compare : &step->operand;

    return replaces_when[step->op] & step->type->relate(other, value);
}

/* False if the target is to be left alone, as it may be read-only. */
static bool update(const struct step *step, union element *value)
{
    switch (step->op) {
    case FI_SUM:
    case FI_PROD:
        step->type->calculate(step->op, value, &step->operand);
        return true;
    case FI_LOR:
    case FI_LAND:
    case FI_LXOR:
        step->type->set_truth(value, logical(step, value));
        return true;
    case FI_BOR:
    case FI_BAND:
    case FI_BXOR:
    case FI_MSWAP:
        value->u64 = bitwise(step, value->u64);
        return true;
    default:
        if (!replaces(step, value))
            return false;
        *value = step->operand;
        return true;
    }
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

static void apply_by_instruction(const struct step *step, void *target, union element *old)
{
    union element new;

    do {
        load(target, step->type->size, old);
        new = *old;
    } while (update(step, &new) && !swap(target, step->type->size, old, &new));
}

static void apply_under_lock(const struct step *step, void *target, union element *old)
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
    struct step step = {.type = &types[type], .op = op};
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
