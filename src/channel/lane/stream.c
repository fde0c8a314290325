#include "channel/lane/stream.h"

enum { SMALLEST_SEGMENT = 1024, GROWTH = 4 };

struct rs_segment {
    struct rs_segment *next;
    uint64_t position; /* of its first byte */
    size_t used, capacity;
    uint8_t bytes[];
};

enum { BLOCK_CAPACITY = RS_BLOCK_SIZE - sizeof(struct rs_segment) };

_Static_assert((size_t)BLOCK_CAPACITY >= RS_FRAME_MOST, "any frame fits a block");

/* Segments start small, because most peers of a large job get only a few bytes. */
static struct rs_segment *new_segment(struct rs_pool *blocks, size_t wanted)
{
    size_t capacity = wanted > BLOCK_CAPACITY / GROWTH ? BLOCK_CAPACITY : wanted;
    struct rs_segment *segment =
        capacity == BLOCK_CAPACITY ? rs_pool_get(blocks) : malloc(sizeof *segment + capacity);

    if (segment)
        *segment = (struct rs_segment){.capacity = capacity};
    return segment;
}

static void drop_first(struct rs_stream *stream, struct rs_pool *blocks)
{
    struct rs_segment *segment = stream->first;

    stream->first = segment->next;
    if (!stream->first)
        stream->last = NULL;
    if (segment->capacity == BLOCK_CAPACITY)
        rs_pool_put(blocks, segment);
    else
        free(segment);
}

static RS_NOINLINE void *extend(struct rs_stream *stream, struct rs_pool *blocks, size_t size)
{
    size_t wanted = stream->last ? stream->last->capacity * GROWTH : SMALLEST_SEGMENT;
    struct rs_segment *segment = new_segment(blocks, rs_max(wanted, size));

    if (!segment)
        return NULL;
    segment->position = stream->end;
    if (stream->last)
        stream->last->next = segment;
    else
        stream->first = segment;
    stream->last = segment;
    return segment->bytes;
}

void *rs_stream_reserve(struct rs_stream *stream, struct rs_pool *blocks, size_t size)
{
    struct rs_segment *last = stream->last;

    if (last && last->capacity - last->used >= size)
        return last->bytes + last->used;
    return extend(stream, blocks, size);
}

void rs_stream_commit(struct rs_stream *stream, size_t size)
{
    stream->last->used += size;
    stream->end += size;
}

size_t rs_stream_view(const struct rs_stream *stream, uint64_t position, size_t size,
                      struct iovec *parts, size_t most)
{
    struct rs_segment *segment = stream->last;
    size_t count = 0;

    if (segment && position < segment->position)
        segment = stream->first;
    for (; segment && size > 0 && count < most; segment = segment->next) {
        size_t offset = position - segment->position;
        if (offset >= segment->used)
            continue;
        size_t taken = rs_min(size, segment->used - offset);
        parts[count++] = (struct iovec){segment->bytes + offset, taken};
        position += taken;
        size -= taken;
    }
    return count;
}

void rs_stream_trim(struct rs_stream *stream, struct rs_pool *blocks, uint64_t position)
{
    if (position <= stream->start)
        return;
    stream->start = position;
    while (stream->first != stream->last && stream->first->next->position <= position)
        drop_first(stream, blocks);
    if (stream->last && position == stream->end) {
        stream->last->position = position;
        stream->last->used = 0;
    }
}

void rs_stream_clear(struct rs_stream *stream, struct rs_pool *blocks)
{
    while (stream->first)
        drop_first(stream, blocks);
    stream->start = stream->end;
}
