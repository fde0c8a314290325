/* Bytes as text that is safe to show. None of it depends on the program's locale. */
#ifndef RS_BASE_TEXT_H
#define RS_BASE_TEXT_H

#include "base/util.h"

/* The byte itself if it is printable ASCII, and otherwise ?. */
static inline char rs_printable(char byte)
{
    return (char)(byte >= ' ' && byte <= '~' ? byte : '?');
}

/* Copies as much as fits through rs_printable, and terminates it. `to` may be `from`. */
void rs_plain_text(char *to, size_t room, const void *from, size_t size);

/* Makes its ASCII letters capitals, and returns it. */
char *rs_capitalise(char *text);

/* Writes 2 * size lower-case digits and a terminator. */
void rs_hex_encode(char *text, const void *data, size_t size);
/* Reads 2 * size lower-case digits, and nothing beyond the first character that is not one. */
bool rs_hex_decode(void *data, size_t size, const char *text);

#endif
