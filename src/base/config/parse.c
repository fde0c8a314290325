#include "base/config/parse.h"

#include <string.h>

#define SPACE " \t\r\n"

/* Fractions are kept to this many parts, so that a part times any unit fits in 64 bits. */
enum { FRACTION_PARTS = 1000000, SPELLINGS_MOST = 5 };

struct unit {
    uint64_t scale;
    const char *spellings[SPELLINGS_MOST];
};

static const struct unit size_units[] = {
    {1, {"", "b", "byte", "bytes"}},
    {UINT64_C(1) << 10, {"k", "kb", "ki", "kib"}},
    {UINT64_C(1) << 20, {"m", "mb", "mi", "mib"}},
    {UINT64_C(1) << 30, {"g", "gb", "gi", "gib"}},
    {UINT64_C(1) << 40, {"t", "tb", "ti", "tib"}},
};

static const struct unit time_units[] = {
    {RS_MICROSECOND, {"us", "usec"}},
    {RS_MILLISECOND, {"ms", "msec"}},
    {RS_SECOND, {""}},
    {RS_SECOND, {"s", "sec", "secs", "second", "seconds"}},
    {60 * RS_SECOND, {"m", "min", "mins", "minute", "minutes"}},
    {3600 * RS_SECOND, {"h", "hr", "hrs", "hour", "hours"}},
};

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static const char *skip_space(const char *text)
{
    return text + strspn(text, SPACE);
}

struct rs_word rs_parse_trim(const char *text)
{
    struct rs_word word = {skip_space(text), 0};

    word.length = strlen(word.start);
    while (word.length > 0 && strchr(SPACE, word.start[word.length - 1]))
        word.length--;
    return word;
}

/* The name is in lower case. strncasecmp would follow the application's locale. */
static bool spells(struct rs_word word, const char *name)
{
    if (strlen(name) != word.length)
        return false;
    for (size_t i = 0; i < word.length; i++) {
        char c = word.start[i];

        if ((c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c) != name[i])
            return false;
    }
    return true;
}

bool rs_parse_item(const char **cursor, struct rs_word *item)
{
    item->start = *cursor + strspn(*cursor, "," SPACE);
    item->length = strcspn(item->start, "," SPACE);
    *cursor = item->start + item->length;
    return item->length > 0;
}

/* The index of the name that the word spells, or -1. */
static int word_index(struct rs_word word, const char *const names[], size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (names[i] && spells(word, names[i]))
            return (int)i;
    return -1;
}

bool rs_parse_choice(const char *text, const char *const names[], size_t count, unsigned *index)
{
    int found = word_index(rs_parse_trim(text), names, count);

    if (found < 0)
        return false;
    *index = (unsigned)found;
    return true;
}

bool rs_parse_set(const char *text, const char *const names[], size_t count, unsigned *mask)
{
    struct rs_word item;
    unsigned set = 0;

    while (rs_parse_item(&text, &item)) {
        int found = word_index(item, names, count);

        if (found < 0)
            return false;
        set |= 1U << found;
    }
    if (set == 0)
        return false;
    *mask = set;
    return true;
}

bool rs_parse_bool(const char *text, bool *value)
{
    static const char *const pairs[] = {"off", "on", "no", "yes", "false", "true", "0", "1"};
    unsigned index;

    if (!rs_parse_choice(text, pairs, rs_countof(pairs), &index))
        return false;
    *value = index % 2 == 1;
    return true;
}

static bool take_whole(const char **cursor, uint64_t *value)
{
    const char *text = skip_space(*cursor);

    if (!is_digit(*text))
        return false;
    for (*value = 0; is_digit(*text); text++)
        if (__builtin_mul_overflow(*value, 10, value) ||
            __builtin_add_overflow(*value, *text - '0', value))
            return false;
    *cursor = text;
    return true;
}

/* Takes ".25" if it is there, and returns it in FRACTION_PARTS. */
static uint64_t take_fraction(const char **cursor)
{
    const char *text = *cursor;
    uint64_t parts = 0;

    if (text[0] != '.' || !is_digit(text[1]))
        return 0;
    text++;
    for (uint64_t worth = FRACTION_PARTS / 10; is_digit(*text); text++, worth /= 10)
        parts += worth * (uint64_t)(*text - '0');
    *cursor = text;
    return parts;
}

static bool parse_quantity(const char *text, const struct unit *units, size_t count,
                           uint64_t *quantity)
{
    uint64_t whole = 0;

    text = skip_space(text);
    if (!(text[0] == '.' && is_digit(text[1])) && !take_whole(&text, &whole))
        return false;
    uint64_t parts = take_fraction(&text);

    for (const struct unit *unit = units; unit < units + count; unit++) {
        if (word_index(rs_parse_trim(text), unit->spellings, SPELLINGS_MOST) < 0)
            continue;
        if (__builtin_mul_overflow(whole, unit->scale, &whole) ||
            __builtin_add_overflow(whole, parts * unit->scale / FRACTION_PARTS, &whole))
            return false;
        *quantity = whole;
        return true;
    }
    return false;
}

bool rs_parse_count(const char *text, uint64_t *count)
{
    uint64_t value;

    if (!take_whole(&text, &value) || *skip_space(text))
        return false;
    *count = value;
    return true;
}

bool rs_parse_size(const char *text, uint64_t *bytes)
{
    return parse_quantity(text, size_units, rs_countof(size_units), bytes);
}

bool rs_parse_duration(const char *text, rs_time *duration)
{
    return parse_quantity(text, time_units, rs_countof(time_units), duration);
}

bool rs_parse_port_range(const char *text, uint16_t *first, uint16_t *last)
{
    uint64_t low;

    if (!take_whole(&text, &low))
        return false;
    uint64_t high = low;

    text = skip_space(text);
    if (*text && (!strchr("-:", *text) || !rs_parse_count(text + 1, &high)))
        return false;
    if (low == 0 || low > high || high > UINT16_MAX)
        return false;
    *first = (uint16_t)low;
    *last = (uint16_t)high;
    return true;
}
