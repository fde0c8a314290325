/* Copying to and from scattered buffers. */
#ifndef RS_BASE_IOV_H
#define RS_BASE_IOV_H

#include <string.h>
#include <sys/uio.h>

#include "base/util.h"

enum { RS_IOV_MOST = 4 };

/* A scattered buffer, held by value. */
struct rs_buffer {
    size_t size, count;
    struct iovec parts[RS_IOV_MOST];
};

/* As memcpy, but NULL is fine for no bytes, and the smallest sizes need no call. */
RS_INLINE void rs_copy(void *to, const void *from, size_t size)
{
    char *target = to;
    const char *source = from;

    if (size > 16) {
        memcpy(target, source, size);
    } else if (size >= 8) {
        memcpy(target, source, 8);
        memcpy(target + size - 8, source + size - 8, 8);
    } else if (size >= 4) {
        memcpy(target, source, 4);
        memcpy(target + size - 4, source + size - 4, 4);
    } else if (size > 0) {
        target[0] = source[0];
        target[size / 2] = source[size / 2];
        target[size - 1] = source[size - 1];
    }
}

static inline size_t rs_iov_size(const struct iovec *iov, size_t count)
{
    size_t size = 0;

    for (size_t i = 0; i < count; i++)
        size += iov[i].iov_len;
    return size;
}

/* Copies all parts, one after another. */
RS_INLINE void rs_iov_gather(void *to, const struct iovec *iov, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        rs_copy(to, iov[i].iov_base, iov[i].iov_len);
        to = (char *)to + iov[i].iov_len;
    }
}

/* What is left of a list of parts of any length. */
struct rs_iov_cursor {
    const struct iovec *part, *end;
    size_t offset;
};

/* Takes up to `most` bytes from the current part, which may be empty but must exist. */
static inline struct iovec rs_iov_take(struct rs_iov_cursor *cursor, size_t most)
{
    struct iovec piece = {cursor->part->iov_base,
                          rs_min(cursor->part->iov_len - cursor->offset, most)};

    if (cursor->offset > 0)
        piece.iov_base = (char *)piece.iov_base + cursor->offset;
    cursor->offset += piece.iov_len;
    if (cursor->offset == cursor->part->iov_len)
        *cursor = (struct rs_iov_cursor){cursor->part + 1, cursor->end, 0};
    return piece;
}

/* The count is at most RS_IOV_MOST. */
RS_INLINE void rs_buffer_init(struct rs_buffer *buffer, const struct iovec *iov, size_t count)
{
    buffer->count = count;
    buffer->size = 0;
    buffer->parts[0] = (struct iovec){0};
    for (size_t i = 0; i < count; i++) {
        buffer->parts[i] = iov[i];
        buffer->size += iov[i].iov_len;
    }
}

/* Describes what the buffer has of a range, and returns the number of parts. */
size_t rs_buffer_slice(const struct rs_buffer *buffer, size_t offset, size_t size,
                       struct iovec slice[RS_IOV_MOST]);

void rs_buffer_scatter(const struct rs_buffer *buffer, size_t offset, const void *from,
                       size_t size);

/* Fills what the buffer has of a range. */
RS_INLINE void rs_buffer_write(const struct rs_buffer *buffer, size_t offset, const void *from,
                               size_t size)
{
    if (rs_unlikely(offset + size > buffer->parts[0].iov_len))
        rs_buffer_scatter(buffer, offset, from, size);
    else if (size > 0)
        rs_copy((char *)buffer->parts[0].iov_base + offset, from, size);
}

#endif
