#include "link/shm/ring.h"

/* Where a record would end. It ends on a line, so that a payload of whole lines starts on one,
 * whatever header comes before it. */
static uint32_t end_of_next(const struct rs_ring_writer *writer, size_t size)
{
    uint32_t span = (uint32_t)rs_align_up(size, RS_LINE);
    uint32_t rest_of_lap = RS_ARENA_SIZE - writer->arena_end % RS_ARENA_SIZE;

    return writer->arena_end + span + (span > rest_of_lap ? rest_of_lap : 0);
}

static bool fits_arena(const struct rs_ring_writer *writer, uint32_t end)
{
    return writer->consumed == writer->written ||
           end - writer->arena_start_of[writer->consumed % RS_SLOTS] <= RS_ARENA_SIZE;
}

bool rs_ring_refresh(struct rs_ring_writer *writer, size_t size)
{
    uint32_t consumed = atomic_load_explicit(&writer->ring->consumed, memory_order_acquire);

    if (consumed - writer->consumed > writer->written - writer->consumed) {
        writer->damaged = true;
        return false;
    }
    writer->consumed = consumed;
    return writer->written - consumed < RS_SLOTS &&
           (size <= RS_SLOT_PAYLOAD || fits_arena(writer, end_of_next(writer, size)));
}

/* A new page costs both sides a fault, and memory for each pair. So an empty arena starts again,
 * and only a backlog takes more of it. See the first passes of an all-to-all. */
static void stay_on_used_pages(struct rs_ring_writer *writer, size_t size)
{
    enum { STEP = 16 * RS_KIB };
    uint32_t position = writer->arena_end % RS_ARENA_SIZE;
    uint32_t span = (uint32_t)rs_align_up(size, RS_LINE);

    if (position + span <= writer->touched || writer->touched == RS_ARENA_SIZE)
        return;
    rs_ring_refresh(writer, 1);
    if (position > 0 && writer->consumed == writer->written) {
        writer->arena_end += RS_ARENA_SIZE - position;
        position = 0;
    }
    writer->touched =
        (uint32_t)rs_clamp(rs_align_up(position + span, STEP), writer->touched, RS_ARENA_SIZE);
}

void *rs_ring_reserve_in_arena(struct rs_ring_writer *writer, size_t size)
{
    if (size > RS_RECORD_MOST)
        return NULL;
    stay_on_used_pages(writer, size);

    uint32_t end = end_of_next(writer, size);
    if (!fits_arena(writer, end) && !rs_ring_refresh(writer, size))
        return NULL;
    writer->reserved_end = end;
    return writer->arena + (end - (uint32_t)size) % RS_ARENA_SIZE;
}
