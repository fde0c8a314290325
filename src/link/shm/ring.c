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

void *rs_ring_reserve_in_arena(struct rs_ring_writer *writer, size_t size)
{
    uint32_t end = end_of_next(writer, size);

    if (size > RS_RECORD_MOST || (!fits_arena(writer, end) && !rs_ring_refresh(writer, size)))
        return NULL;
    writer->reserved_end = end;
    return writer->arena + (end - (uint32_t)size) % RS_ARENA_SIZE;
}
