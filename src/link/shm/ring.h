/* A queue of records with one writer and one reader, who do not trust each other.
 *
 * A record is announced by a slot. A small one lies in the slot's own cache line, so that it costs
 * one transfer between cores; a larger one lies in the arena. No old payload can be mistaken for an
 * announcement, so nobody clears anything, and the reader never writes to a slot. */
#ifndef RS_LINK_SHM_RING_H
#define RS_LINK_SHM_RING_H

#include <stdalign.h>
#include <stdatomic.h>

#include "base/util.h"

enum {
    RS_LINE = 64,
    /* Two lines, because processors fetch them in pairs. */
    RS_SLOT_SIZE = 2 * RS_LINE,
    RS_SLOTS = 128,
    RS_SLOT_PAYLOAD = RS_SLOT_SIZE - sizeof(uint64_t),
    RS_ARENA_SIZE = 512 * 1024,
    RS_RECORD_MOST = 32 * 1024 + 256,
};

struct rs_slot {
    /* The count of records up to and with this one, and above it the size. */
    alignas(RS_SLOT_SIZE) _Atomic uint64_t announcement;
    union {
        uint8_t payload[RS_SLOT_PAYLOAD];
        _Atomic uint32_t offset; /* in the arena */
    };
};

/* Shared. All zeros is an empty ring. */
struct rs_ring {
    alignas(RS_SLOT_SIZE) _Atomic uint32_t consumed;
    struct rs_slot slots[RS_SLOTS];
};

struct rs_ring_writer {
    struct rs_ring *ring;
    uint8_t *arena;
    uint32_t written, consumed; /* the second as last seen */
    uint32_t arena_end;         /* counts on through the laps */
    uint32_t reserved_end;
    uint32_t touched; /* how far into the arena its pages have been used */
    bool damaged;
    uint32_t arena_start_of[RS_SLOTS];
};

struct rs_ring_reader {
    struct rs_ring *ring;
    const uint8_t *arena;
    uint32_t consumed;
};

/* Looks at how far the reader has come. Returns whether a record of this size now fits. */
bool rs_ring_refresh(struct rs_ring_writer *writer, size_t size);
void *rs_ring_reserve_in_arena(struct rs_ring_writer *writer, size_t size);

/* Room for up to RS_SLOT_PAYLOAD bytes, if it is known to be free without a look at the reader. */
RS_INLINE void *rs_ring_next_slot(const struct rs_ring_writer *writer)
{
    if (rs_unlikely(writer->written - writer->consumed == RS_SLOTS))
        return NULL;
    return writer->ring->slots[writer->written % RS_SLOTS].payload;
}

/* Room for 1 to RS_RECORD_MOST bytes, or NULL. The reader sees nothing until the commit. */
RS_INLINE void *rs_ring_reserve(struct rs_ring_writer *writer, size_t size)
{
    if (rs_unlikely(writer->written - writer->consumed == RS_SLOTS) && !rs_ring_refresh(writer, 1))
        return NULL;
    if (size > RS_SLOT_PAYLOAD)
        return rs_ring_reserve_in_arena(writer, size);
    return writer->ring->slots[writer->written % RS_SLOTS].payload;
}

RS_INLINE void rs_ring_commit(struct rs_ring_writer *writer, size_t size)
{
    uint32_t index = writer->written++ % RS_SLOTS;

    writer->arena_start_of[index] = writer->arena_end;
    if (size > RS_SLOT_PAYLOAD) {
        writer->arena_end = writer->reserved_end;
        atomic_store_explicit(&writer->ring->slots[index].offset,
                              (writer->arena_end - (uint32_t)size) % RS_ARENA_SIZE,
                              memory_order_relaxed);
    }
    atomic_store_explicit(&writer->ring->slots[index].announcement,
                          (uint64_t)size << 32 | writer->written, memory_order_release);
}

/* In a burst, a slot should change cores before it is needed. The slots just ahead are left alone,
 * because the other side may be at work there. */
enum { RS_SLOTS_AHEAD = 4 };

RS_INLINE void rs_ring_prefetch_to_write(const struct rs_ring_writer *writer)
{
    const void *slot = &writer->ring->slots[(writer->written + RS_SLOTS_AHEAD) % RS_SLOTS];

#ifdef __x86_64__
    /* The builtin only reads unless the whole build assumes PREFETCHW, which is at worst a no-op.
     */
    __asm__("prefetchw %0" : : "m"(*(const char *)slot));
#else
    __builtin_prefetch(slot, 1);
#endif
}

RS_INLINE void rs_ring_prefetch_to_read(const struct rs_ring_reader *reader)
{
    __builtin_prefetch(&reader->ring->slots[(reader->consumed + RS_SLOTS_AHEAD) % RS_SLOTS]);
}

/* Returns whether there is a next record. Its bytes are NULL if it lies outside the arena. */
RS_INLINE bool rs_ring_peek(const struct rs_ring_reader *reader, const void **bytes, size_t *size)
{
    struct rs_slot *slot = &reader->ring->slots[reader->consumed % RS_SLOTS];
    uint64_t announcement = atomic_load_explicit(&slot->announcement, memory_order_acquire);

    if ((uint32_t)announcement != reader->consumed + 1)
        return false;
    *size = announcement >> 32;
    *bytes = slot->payload;
    if (*size > RS_SLOT_PAYLOAD) {
        uint64_t offset = atomic_load_explicit(&slot->offset, memory_order_relaxed);
        *bytes = offset + *size <= RS_ARENA_SIZE ? reader->arena + offset : NULL;
    }
    return true;
}

RS_INLINE void rs_ring_consume(struct rs_ring_reader *reader)
{
    atomic_store_explicit(&reader->ring->consumed, ++reader->consumed, memory_order_release);
}

#endif
