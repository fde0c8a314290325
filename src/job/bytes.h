/* A run of bytes that can grow. All zeros is an empty one. */
#ifndef RS_JOB_BYTES_H
#define RS_JOB_BYTES_H

#include "base/util.h"

struct rs_bytes {
    uint8_t *data;
    size_t size, room;
};

/* Makes room for `more` bytes after the last, and returns their place. NULL without memory. */
uint8_t *rs_bytes_reserve(struct rs_bytes *bytes, size_t more);
bool rs_bytes_append(struct rs_bytes *bytes, const void *data, size_t size);
/* Leaves it empty and usable. */
void rs_bytes_free(struct rs_bytes *bytes);

#endif
