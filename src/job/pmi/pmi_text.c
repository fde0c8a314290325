#include "job/pmi/pmi_text.h"

#include <errno.h>
#include <string.h>

#include "base/text.h"

bool rs_pmi_field(const char *line, const char *key, struct rs_word *value)
{
    size_t key_length = strlen(key);

    while (*(line += strspn(line, " "))) {
        size_t length = strcspn(line, " ");

        if (length > key_length && memcmp(line, key, key_length) == 0 && line[key_length] == '=') {
            *value = (struct rs_word){line + key_length + 1, length - key_length - 1};
            return true;
        }
        line += length;
    }
    return false;
}

bool rs_pmi_field_is(const char *line, const char *key, const char *value)
{
    struct rs_word found;

    return rs_pmi_field(line, key, &found) && found.length == strlen(value) &&
           memcmp(found.start, value, found.length) == 0;
}

bool rs_pmi_number(const char *line, const char *key, uint64_t *number)
{
    char digits[24] = "";
    struct rs_word found;

    if (!rs_pmi_field(line, key, &found) || found.length >= sizeof digits)
        return false;
    memcpy(digits, found.start, found.length);
    return rs_parse_count(digits, number);
}

bool rs_pmi_succeeded(const char *line)
{
    struct rs_word code;

    /* The name service may give no code, but only a word: Slurm's, or Hydra's. */
    if (rs_pmi_field_is(line, "info", "fail") || rs_pmi_field_is(line, "info", "failed"))
        return false;
    return !rs_pmi_field(line, "rc", &code) || rs_pmi_field_is(line, "rc", "0");
}

size_t rs_pmi_piece_write(char *text, size_t room, const uint8_t *bytes, size_t size)
{
    size_t taken = rs_min(size, (room - 2) / 2);

    rs_hex_encode(text, bytes, taken);
    if (taken < size)
        memcpy(text + 2 * taken, "-", 2);
    return taken;
}

int rs_pmi_piece_read(struct rs_word text, struct rs_bytes *bytes)
{
    size_t size = text.length / 2;
    bool more = text.length % 2 == 1;

    if (size == 0 || (more && text.start[text.length - 1] != '-'))
        return -EPROTO;
    uint8_t *place = rs_bytes_reserve(bytes, size);

    if (!place)
        return -ENOMEM;
    if (!rs_hex_decode(place, size, text.start))
        return -EPROTO;
    bytes->size += size;
    return more;
}
