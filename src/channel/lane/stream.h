/* The outbound lane: frames that are kept until the peer has them. It is the send buffer too.
 * Positions count bytes since the session began. A frame is contiguous in memory. */
#ifndef RS_CHANNEL_LANE_STREAM_H
#define RS_CHANNEL_LANE_STREAM_H

#include <sys/uio.h>

#include "base/pool.h"
#include "wire/frame.h"

/* The size of the pooled blocks that hold a busy stream, or a frame that arrives in pieces. */
enum { RS_BLOCK_SIZE = RS_FRAME_MOST + 64 };

/* All zeros is an empty stream. */
struct rs_stream {
    uint64_t start, end;
    struct rs_segment *first, *last;
};

/* Room for a frame at the end, or NULL. */
void *rs_stream_reserve(struct rs_stream *stream, struct rs_pool *blocks, size_t size);
void rs_stream_commit(struct rs_stream *stream, size_t size);

/* Describes kept bytes from a position on, in at most `most` parts. Returns their number. */
size_t rs_stream_view(const struct rs_stream *stream, uint64_t position, size_t size,
                      struct iovec *parts, size_t most);

/* Forgets all before a position. */
void rs_stream_trim(struct rs_stream *stream, struct rs_pool *blocks, uint64_t position);
/* Forgets all, and frees its memory. The end stays where it is. */
void rs_stream_clear(struct rs_stream *stream, struct rs_pool *blocks);

#endif
