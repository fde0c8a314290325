/* The text of the PMI-1 protocol, without I/O or error text. A line is "cmd=NAME" and more fields
 * "KEY=VALUE", with spaces between. Values are short and hold few characters safely, so ours go in
 * pieces: hexadecimal digits, followed by a - if another piece comes. */
#ifndef RS_JOB_PMI_PMI_TEXT_H
#define RS_JOB_PMI_PMI_TEXT_H

#include "base/config/parse.h"
#include "job/bytes.h"

enum {
    /* No line is sent that is longer: some launchers read into a buffer of this size. */
    RS_PMI_LINE_MOST = 1024,
    RS_PMI_VALUE_LEAST = 4, /* one byte, the mark and the terminator */
};

bool rs_pmi_field(const char *line, const char *key, struct rs_word *value);
bool rs_pmi_field_is(const char *line, const char *key, const char *value);
bool rs_pmi_number(const char *line, const char *key, uint64_t *number);
/* A reply with no return code counts as a success, unless its `info` says that it failed. */
bool rs_pmi_succeeded(const char *line);

/* Writes as many of the bytes as fit in `room` characters with the terminator, which is at least
 * RS_PMI_VALUE_LEAST, and returns how many. */
size_t rs_pmi_piece_write(char *text, size_t room, const uint8_t *bytes, size_t size);
/* Appends the piece's bytes. Returns 1 if another follows, 0 if not, -EPROTO or -ENOMEM. */
int rs_pmi_piece_read(struct rs_word text, struct rs_bytes *bytes);

#endif
