/* A job key, and the file that holds one. */
#ifndef RS_BASE_CONFIG_KEY_H
#define RS_BASE_CONFIG_KEY_H

#include "base/util.h"

enum {
    RS_KEY_LEAST = 32,
    RS_KEY_MOST = 256,
    RS_KEY_FILE_MOST = 4096,
    RS_KEY_ERROR_SIZE = 512,
};

struct rs_key {
    size_t size; /* 0 for no key */
    uint8_t bytes[RS_KEY_MOST];
};

static inline bool rs_key_size_fits(size_t size)
{
    return size >= RS_KEY_LEAST && size <= RS_KEY_MOST;
}

/* All zeros: a placeholder that was never filled in, and not to be used. */
bool rs_key_is_blank(const uint8_t *bytes, size_t size);

/* Reads hexadecimal digits of either case, in ASCII, UTF-8 or UTF-16, with white space anywhere.
 * Returns NULL, or a static text that says what is wrong and quotes nothing. */
const char *rs_key_parse(const uint8_t *file, size_t size, struct rs_key *key);

/* The file must be a regular one that only its owner may use, though on a read-only tmpfs others
 * may read it. The name of a desk (base/net/desk.h) stands for its job's key. On failure the error
 * names it, and this host. */
bool rs_key_read(const char *path, struct rs_key *key, char error[RS_KEY_ERROR_SIZE]);

#endif
