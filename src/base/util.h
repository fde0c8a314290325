/* Small things that every layer uses. */
#ifndef RS_BASE_UTIL_H
#define RS_BASE_UTIL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define rs_container_of(pointer, type, member) \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))
#define rs_countof(array) (sizeof(array) / sizeof *(array))
#define rs_likely(condition) __builtin_expect(!!(condition), 1)
#define rs_unlikely(condition) __builtin_expect(!!(condition), 0)

#define RS_COLD __attribute__((cold, noinline))
#define RS_NOINLINE __attribute__((noinline))
#define RS_INLINE static inline __attribute__((always_inline))
/* For an external function that link-time optimisation should inline into every caller. */
#define RS_HOT inline __attribute__((always_inline))
#define RS_UNUSED __attribute__((unused))
#define RS_PRINTF(format_index, first) __attribute__((format(printf, format_index, first)))

#define RS_KIB ((size_t)1 << 10)
#define RS_MIB ((size_t)1 << 20)
#define RS_GIB ((size_t)1 << 30)

/* Nanoseconds, on a monotonic clock where it is a point in time. */
typedef uint64_t rs_time;
#define RS_MICROSECOND UINT64_C(1000)
#define RS_MILLISECOND UINT64_C(1000000)
#define RS_SECOND UINT64_C(1000000000)
#define RS_NEVER UINT64_MAX

static inline uint64_t rs_min(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t rs_max(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static inline uint64_t rs_clamp(uint64_t value, uint64_t least, uint64_t most)
{
    return rs_min(rs_max(value, least), most);
}

static inline size_t rs_divide_up(size_t number, size_t divisor)
{
    return (number + divisor - 1) / divisor;
}

/* The alignment is a power of two. */
static inline size_t rs_align_up(size_t size, size_t alignment)
{
    return (size + alignment - 1) & ~(alignment - 1);
}

/* A bijection in which every input bit affects every output bit. Not cryptographic. */
static inline uint64_t rs_mix(uint64_t x)
{
    x = (x ^ x >> 32) * UINT64_C(0xd6e8feb86659fd93);
    x = (x ^ x >> 32) * UINT64_C(0xd6e8feb86659fd93);
    return x ^ x >> 32;
}

#endif
