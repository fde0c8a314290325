/* Bytes as lower-case hexadecimal text. */
#ifndef RS_JOB_HEX_H
#define RS_JOB_HEX_H

#include "base/util.h"

/* Writes 2 * size digits and a terminator. */
static inline void rs_hex_encode(char *text, const void *data, size_t size)
{
    static const char digits[] = "0123456789abcdef";
    const uint8_t *bytes = data;

    for (size_t i = 0; i < size; i++) {
        *text++ = digits[bytes[i] >> 4];
        *text++ = digits[bytes[i] & 15];
    }
    *text = '\0';
}

static inline int rs_hex_digit(char c)
{
    return c >= '0' && c <= '9' ? c - '0' : c >= 'a' && c <= 'f' ? c - 'a' + 10 : -1;
}

/* Reads 2 * size digits, and nothing beyond the first character that is not one. */
static inline bool rs_hex_decode(void *data, size_t size, const char *text)
{
    uint8_t *bytes = data;

    for (size_t i = 0; i < size; i++) {
        int high = rs_hex_digit(text[2 * i]);
        int low = high < 0 ? -1 : rs_hex_digit(text[2 * i + 1]);

        if (low < 0)
            return false;
        bytes[i] = (uint8_t)(high << 4 | low);
    }
    return true;
}

#endif
