/* Values as people type them. Case and surrounding white space never matter, nor does the locale.
 * A parser that returns false leaves its result alone. */
#ifndef RS_BASE_CONFIG_PARSE_H
#define RS_BASE_CONFIG_PARSE_H

#include "base/util.h"

/* A piece of a longer text; not terminated. */
struct rs_word {
    const char *start;
    size_t length;
};

/* The text without the white space around it. */
struct rs_word rs_parse_trim(const char *text);

/* Takes the next item of a list separated by commas or white space. False at the end. */
bool rs_parse_item(const char **cursor, struct rs_word *item);

/* Exactly one of the names. */
bool rs_parse_choice(const char *text, const char *const names[], size_t count, unsigned *index);

/* A list of at least one of the names, as a mask of 1 << index. */
bool rs_parse_set(const char *text, const char *const names[], size_t count, unsigned *mask);

/* on, yes, true or 1, and their opposites. */
bool rs_parse_bool(const char *text, bool *value);

/* A whole decimal number. */
bool rs_parse_count(const char *text, uint64_t *count);

/* "4096", "64k", "64 KiB", "1.5MB". Every unit is a power of 1024. */
bool rs_parse_size(const char *text, uint64_t *bytes);

/* "500ms", "1.5s", "2 min", "1h". A bare number counts seconds. */
bool rs_parse_duration(const char *text, rs_time *duration);

/* "50000-50100", "50000:50100" or one port. Ports run from 1 to 65535. */
bool rs_parse_port_range(const char *text, uint16_t *first, uint16_t *last);

#endif
