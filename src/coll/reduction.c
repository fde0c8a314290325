#include "coll/reduction.h"

#include <rdma/fi_domain.h>

/* `wide` is the type to calculate in: unsigned for integers, so that overflow wraps. */
#define DEFINE(name, stored, wide, expression)                                       \
    static void name(void *target, const void *left, const void *right, size_t size) \
    {                                                                                \
        typedef stored element __attribute__((aligned(1), may_alias));               \
        size_t count = size / sizeof(element);                                       \
        _Pragma("omp simd") for (size_t i = 0; i < count; i++)                       \
        {                                                                            \
            wide a = ((const element *)left)[i], b = ((const element *)right)[i];    \
            ((element *)target)[i] = (stored)(expression);                           \
        }                                                                            \
    }

#define DEFINE_FIELD(name, stored, wide)                          \
    DEFINE(sum_##name, stored, wide, a + b)                       \
    DEFINE(product_##name, stored, wide, (a) * (b))               \
    DEFINE(or_##name, stored, wide, (bool)((a != 0) | (b != 0)))  \
    DEFINE(and_##name, stored, wide, (bool)((a != 0) & (b != 0))) \
    DEFINE(xor_##name, stored, wide, (a != 0) != (b != 0))

#define DEFINE_ORDER(name, stored)                    \
    DEFINE(min_##name, stored, stored, b < a ? b : a) \
    DEFINE(max_##name, stored, stored, b > a ? b : a)

#define DEFINE_INTEGERS(bits, wide)             \
    DEFINE_FIELD(u##bits, uint##bits##_t, wide) \
    DEFINE_ORDER(u##bits, uint##bits##_t)       \
    DEFINE_ORDER(i##bits, int##bits##_t)

/* clang-format off */
DEFINE_INTEGERS(8, unsigned)
DEFINE_INTEGERS(16, unsigned)
DEFINE_INTEGERS(32, uint32_t)
DEFINE_INTEGERS(64, uint64_t)
DEFINE(or_bits, uint8_t, uint8_t, a | b)
DEFINE(and_bits, uint8_t, uint8_t, (a) & (b))
DEFINE(xor_bits, uint8_t, uint8_t, a ^ b)

DEFINE_FIELD(f, float, float)
DEFINE_FIELD(d, double, double)
DEFINE_FIELD(ld, long double, long double)
DEFINE_FIELD(fc, float _Complex, float _Complex)
DEFINE_FIELD(dc, double _Complex, double _Complex)
DEFINE_FIELD(ldc, long double _Complex, long double _Complex)
DEFINE_ORDER(f, float)
DEFINE_ORDER(d, double)
DEFINE_ORDER(ld, long double)

#define FIELD(name) [FI_SUM] = sum_##name, [FI_PROD] = product_##name, \
                    [FI_LOR] = or_##name, [FI_LAND] = and_##name, [FI_LXOR] = xor_##name
#define ORDER(name) [FI_MIN] = min_##name, [FI_MAX] = max_##name
#define BITS [FI_BOR] = or_bits, [FI_BAND] = and_bits, [FI_BXOR] = xor_bits

static rs_reducer *const reducers[][FI_BXOR + 1] = {
    [FI_INT8] = {FIELD(u8), ORDER(i8), BITS},
    [FI_UINT8] = {FIELD(u8), ORDER(u8), BITS},
    [FI_INT16] = {FIELD(u16), ORDER(i16), BITS},
    [FI_UINT16] = {FIELD(u16), ORDER(u16), BITS},
    [FI_INT32] = {FIELD(u32), ORDER(i32), BITS},
    [FI_UINT32] = {FIELD(u32), ORDER(u32), BITS},
    [FI_INT64] = {FIELD(u64), ORDER(i64), BITS},
    [FI_UINT64] = {FIELD(u64), ORDER(u64), BITS},
    [FI_FLOAT] = {FIELD(f), ORDER(f)},
    [FI_DOUBLE] = {FIELD(d), ORDER(d)},
    [FI_LONG_DOUBLE] = {FIELD(ld), ORDER(ld)},
    [FI_FLOAT_COMPLEX] = {FIELD(fc)},
    [FI_DOUBLE_COMPLEX] = {FIELD(dc)},
    [FI_LONG_DOUBLE_COMPLEX] = {FIELD(ldc)},
};
/* clang-format on */

rs_reducer *rs_reducer_for(unsigned type, unsigned op)
{
    return type < rs_countof(reducers) && op < rs_countof(reducers[0]) ? reducers[type][op] : NULL;
}
