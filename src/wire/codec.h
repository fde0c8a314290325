/* The one reader and writer of wire bytes. Integers are little-endian and need no alignment.
 *
 * Reading past the end yields zeros and sets `overrun`, so a caller handles all fields and checks
 * once. Each field is fetched once, which matters when a local peer can still write to the bytes.
 */
#ifndef RS_WIRE_CODEC_H
#define RS_WIRE_CODEC_H

#include <assert.h>
#include <endian.h>
#include <string.h>

#include "base/util.h"

struct rs_reader {
    const uint8_t *next;
    size_t left;
    bool overrun;
};

struct rs_writer {
    uint8_t *next;
    size_t left;
};

RS_INLINE struct rs_reader rs_reader_of(const void *bytes, size_t size)
{
    return (struct rs_reader){.next = bytes, .left = size};
}

/* Steps over `size` bytes and returns them, or NULL. */
RS_INLINE const void *rs_get_span(struct rs_reader *reader, size_t size)
{
    const uint8_t *span = reader->next;

    if (rs_unlikely(size > reader->left)) {
        reader->overrun = true;
        return NULL;
    }
    reader->next += size;
    reader->left -= size;
    return span;
}

RS_INLINE void rs_get_bytes(struct rs_reader *reader, void *to, size_t size)
{
    const void *span = rs_get_span(reader, size);

    if (rs_likely(span))
        memcpy(to, span, size);
    else
        memset(to, 0, size);
}

RS_INLINE uint64_t rs_get_integer(struct rs_reader *reader, size_t size)
{
    uint64_t value = 0;

    rs_get_bytes(reader, &value, size);
    /* Hides where the value came from, so that the compiler cannot fetch it again. */
    __asm__("" : "+r"(value));
    return le64toh(value);
}

RS_INLINE uint8_t rs_get_u8(struct rs_reader *reader)
{
    return (uint8_t)rs_get_integer(reader, 1);
}

RS_INLINE uint16_t rs_get_u16(struct rs_reader *reader)
{
    return (uint16_t)rs_get_integer(reader, 2);
}

RS_INLINE uint32_t rs_get_u32(struct rs_reader *reader)
{
    return (uint32_t)rs_get_integer(reader, 4);
}

RS_INLINE uint64_t rs_get_u64(struct rs_reader *reader)
{
    return rs_get_integer(reader, 8);
}

RS_INLINE struct rs_writer rs_writer_of(void *bytes, size_t size)
{
    return (struct rs_writer){.next = bytes, .left = size};
}

/* Sizes on this side are our own, so lack of room is a bug and not bad input. */
RS_INLINE void *rs_put_span(struct rs_writer *writer, size_t size)
{
    uint8_t *span = writer->next;

    assert(size <= writer->left);
    writer->next += size;
    writer->left -= size;
    return span;
}

RS_INLINE void rs_put_bytes(struct rs_writer *writer, const void *from, size_t size)
{
    memcpy(rs_put_span(writer, size), from, size);
}

RS_INLINE void rs_put_integer(struct rs_writer *writer, uint64_t value, size_t size)
{
    value = htole64(value);
    rs_put_bytes(writer, &value, size);
}

RS_INLINE void rs_put_u8(struct rs_writer *writer, uint8_t value)
{
    rs_put_integer(writer, value, 1);
}

RS_INLINE void rs_put_u16(struct rs_writer *writer, uint16_t value)
{
    rs_put_integer(writer, value, 2);
}

RS_INLINE void rs_put_u32(struct rs_writer *writer, uint32_t value)
{
    rs_put_integer(writer, value, 4);
}

RS_INLINE void rs_put_u64(struct rs_writer *writer, uint64_t value)
{
    rs_put_integer(writer, value, 8);
}

#endif
