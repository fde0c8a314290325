#include "base/text.h"

#include <string.h>

static const char digits[] = "0123456789abcdef";

void rs_plain_text(char *to, size_t room, const void *from, size_t size)
{
    size = rs_min(size, room - 1);
    for (size_t i = 0; i < size; i++)
        to[i] = rs_printable(((const char *)from)[i]);
    to[size] = '\0';
}

char *rs_capitalise(char *text)
{
    for (char *c = text; *c; c++)
        if (*c >= 'a' && *c <= 'z')
            *c = (char)(*c - 'a' + 'A');
    return text;
}

void rs_hex_encode(char *text, const void *data, size_t size)
{
    const uint8_t *bytes = data;

    for (size_t i = 0; i < size; i++) {
        *text++ = digits[bytes[i] >> 4];
        *text++ = digits[bytes[i] & 15];
    }
    *text = '\0';
}

bool rs_hex_decode(void *data, size_t size, const char *text)
{
    uint8_t *bytes = data;

    for (size_t i = 0; i < size; i++) {
        const char *high = memchr(digits, text[2 * i], sizeof digits - 1);
        const char *low = high ? memchr(digits, text[2 * i + 1], sizeof digits - 1) : NULL;

        if (!low)
            return false;
        bytes[i] = (uint8_t)((high - digits) << 4 | (low - digits));
    }
    return true;
}
