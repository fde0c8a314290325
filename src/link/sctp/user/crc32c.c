#include "link/sctp/user/crc32c.h"

#include <string.h>
#include <usrsctp.h>

#if defined(__x86_64__)
#include <nmmintrin.h>
#define WITH_INSTRUCTION __attribute__((target("sse4.2")))
#define HAS_INSTRUCTION __builtin_cpu_supports("sse4.2")
#define ADD_WORD _mm_crc32_u64
#define ADD_BYTE _mm_crc32_u8
#elif defined(__ARM_FEATURE_CRC32) && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
#include <arm_acle.h>
#define WITH_INSTRUCTION
#define HAS_INSTRUCTION true
#define ADD_WORD __crc32cd
#define ADD_BYTE __crc32cb
#endif

#ifdef HAS_INSTRUCTION
static WITH_INSTRUCTION uint32_t by_instruction(const uint8_t *bytes, size_t size)
{
    uint32_t sum = UINT32_MAX;
    uint64_t word;

    for (; size >= sizeof word; size -= sizeof word, bytes += sizeof word) {
        memcpy(&word, bytes, sizeof word);
        sum = (uint32_t)ADD_WORD(sum, word);
    }
    while (size-- > 0)
        sum = ADD_BYTE(sum, *bytes++);
    return ~sum;
}
#endif

uint32_t rs_crc32c(const void *bytes, size_t size)
{
#ifdef HAS_INSTRUCTION
    if (HAS_INSTRUCTION)
        return by_instruction(bytes, size);
#endif
    return usrsctp_crc32c((void *)bytes, size);
}
