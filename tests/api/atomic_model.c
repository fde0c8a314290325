#include "atomic_model.h"

const struct atomic_type atomic_types[ATOMIC_TYPES] = {
    {FI_INT8, SIGNED, 1},
    {FI_UINT8, UNSIGNED, 1},
    {FI_INT16, SIGNED, 2},
    {FI_UINT16, UNSIGNED, 2},
    {FI_INT32, SIGNED, 4},
    {FI_UINT32, UNSIGNED, 4},
    {FI_INT64, SIGNED, 8},
    {FI_UINT64, UNSIGNED, 8},
    {FI_FLOAT, REAL, sizeof(float)},
    {FI_DOUBLE, REAL, sizeof(double)},
    {FI_LONG_DOUBLE, REAL, sizeof(long double)},
    {FI_FLOAT_COMPLEX, COMPLEX, 2 * sizeof(float)},
    {FI_DOUBLE_COMPLEX, COMPLEX, 2 * sizeof(double)},
    {FI_LONG_DOUBLE_COMPLEX, COMPLEX, 2 * sizeof(long double)},
};

/* Integers are computed on their bits, and everything is compared as a number. */
struct value {
    uint64_t bits;
    long double complex number;
};

union element {
    uint8_t u8;
    uint16_t u16;
    uint32_t u32;
    uint64_t u64;
    float floats[2];
    double doubles[2];
    long double longs[2];
};

static size_t part_size(const struct atomic_type *type)
{
    return type->family == COMPLEX ? type->size / 2 : type->size;
}

static struct value load(const struct atomic_type *type, const void *from)
{
    union element e;
    memset(&e, 0, sizeof e);
    memcpy(&e, from, type->size);
    size_t size = part_size(type);
    if (type->family >= REAL)
        return (struct value){0, size == sizeof(float)    ? e.floats[0] + e.floats[1] * I
                                 : size == sizeof(double) ? e.doubles[0] + e.doubles[1] * I
                                                          : e.longs[0] + e.longs[1] * I};
    uint64_t bits = size == 1 ? e.u8 : size == 2 ? e.u16 : size == 4 ? e.u32 : e.u64;
    uint64_t sign = type->family == SIGNED ? UINT64_C(1) << (8 * size - 1) : 0;
    return (struct value){bits, (long double)(bits & ~sign) - (long double)(bits & sign)};
}

static void store(const struct atomic_type *type, void *to, struct value value)
{
    union element e;
    memset(&e, 0, sizeof e);
    size_t size = part_size(type);
    for (size_t i = 0; type->family >= REAL && i < 2; i++) {
        long double part = i ? cimagl(value.number) : creall(value.number);
        if (size == sizeof(float))
            e.floats[i] = (float)part;
        else if (size == sizeof(double))
            e.doubles[i] = (double)part;
        else
            e.longs[i] = part;
    }
    if (type->family < REAL)
        e = size == 1   ? (union element){.u8 = (uint8_t)value.bits}
            : size == 2 ? (union element){.u16 = (uint16_t)value.bits}
            : size == 4 ? (union element){.u32 = (uint32_t)value.bits}
                        : (union element){.u64 = value.bits};
    memcpy(to, &e, type->size);
}

bool model_defines(const struct atomic_type *type, enum fi_op op)
{
    if (op == FI_BOR || op == FI_BAND || op == FI_BXOR || op == FI_MSWAP)
        return type->family < REAL;
    if (op == FI_MIN || op == FI_MAX || (op >= FI_CSWAP_LE && op <= FI_CSWAP_GT))
        return type->family != COMPLEX;
    return true;
}

void model_draw(const struct atomic_type *type, uint64_t *random, void *element)
{
    struct value value;
    value.bits =
        random_below(random, 3) ? random_below(random, 4) - 1 : random_below(random, UINT64_MAX);
    value.number = ((long double)random_below(random, 5) - 2) * 1.5L;
    value.number += (long double)random_below(random, 2) * I;
    store(type, element, value);
}

static struct value truth(bool is_true)
{
    return (struct value){is_true, is_true};
}

static bool swaps(enum fi_op op, struct value target, struct value operand, struct value compare)
{
    long double t = creall(target.number), o = creall(operand.number), c = creall(compare.number);
    return op == FI_ATOMIC_WRITE || (op == FI_MIN && o < t) || (op == FI_MAX && o > t) ||
           (op == FI_CSWAP && compare.number == target.number) ||
           (op == FI_CSWAP_NE && compare.number != target.number) ||
           (op == FI_CSWAP_LE && c <= t) || (op == FI_CSWAP_LT && c < t) ||
           (op == FI_CSWAP_GE && c >= t) || (op == FI_CSWAP_GT && c > t);
}

static struct value result_of(enum fi_op op, struct value t, struct value o, struct value c)
{
    switch (op) {
    case FI_SUM:
        return (struct value){t.bits + o.bits, t.number + o.number};
    case FI_PROD:
        return (struct value){t.bits * o.bits, t.number * o.number};
    case FI_LOR:
        return truth(t.number != 0 || o.number != 0);
    case FI_LAND:
        return truth(t.number != 0 && o.number != 0);
    case FI_LXOR:
        return truth((t.number != 0) != (o.number != 0));
    case FI_BOR:
        return (struct value){t.bits | o.bits, 0};
    case FI_BAND:
        return (struct value){t.bits & o.bits, 0};
    case FI_BXOR:
        return (struct value){t.bits ^ o.bits, 0};
    case FI_MSWAP:
        return (struct value){(o.bits & c.bits) | (t.bits & ~c.bits), 0};
    default:
        return swaps(op, t, o, c) ? o : t;
    }
}

void model_apply(const struct atomic_type *type, enum fi_op op, void *target, const void *operand,
                 const void *compare)
{
    store(type, target,
          result_of(op, load(type, target), load(type, operand), load(type, compare)));
}

bool model_equal(const struct atomic_type *type, const void *a, const void *b)
{
    return load(type, a).number == load(type, b).number;
}
