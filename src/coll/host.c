#include "coll/host.h"

#include <assert.h>
#include <stdalign.h>
#include <stdatomic.h>

#include "base/iov.h"

enum {
    SLOTS = 4,
    /* Processors fetch cache lines in pairs. */
    LINE = 128,
    CELL_SIZE = 2 * LINE,
    /* Every element's size divides it. */
    GRAIN = 64,
    /* When each reader would reduce more than this, members take a part each. See sum-64k. */
    WHOLE_REDUCTION_MOST = 32 * RS_KIB,
};

/* A few bytes travel in the cache line of their stamp. */
struct rs_host_cell {
    _Atomic uint64_t stamp;
    uint64_t size; /* of all that its writer has for the operation that last wrote here */
    char bytes[CELL_SIZE - 2 * sizeof(uint64_t)];
};

struct seat {
    alignas(LINE) atomic_bool wanted; /* the one line that others write */
    _Atomic uint32_t awaits;          /* a member's index plus 1 */
    _Atomic uint64_t name;
};

struct rs_host_shared {
    atomic_bool broken;
    struct seat seats[];
};

static size_t cells_offset(uint32_t members)
{
    return sizeof(struct rs_host_shared) + members * sizeof(struct seat);
}

static size_t slots_offset(uint32_t members)
{
    return rs_align_up(cells_offset(members) + (size_t)members * SLOTS * CELL_SIZE, 4 * RS_KIB);
}

size_t rs_host_segment_size(uint32_t members)
{
    return slots_offset(members) + (size_t)members * SLOTS * RS_SLOT_BYTES;
}

void rs_host_init(struct rs_host *host, void *segment, uint32_t members, uint32_t index,
                  uint64_t name, void (*wake)(uint64_t name))
{
    assert(index < members && members <= RS_HOST_MEMBERS_MOST);
    *host = (struct rs_host){.members = members,
                             .index = index,
                             .shared = segment,
                             .cells = (void *)((char *)segment + cells_offset(members)),
                             .slots = (char *)segment + slots_offset(members),
                             .wake = wake};
    atomic_store(&host->shared->seats[index].name, name);
}

RS_INLINE struct rs_host_cell *cell_of(const struct rs_host *host, uint32_t member, uint64_t round)
{
    return &host->cells[(size_t)member * SLOTS + round % SLOTS];
}

/* Where so many bytes lie. */
RS_INLINE char *room_of(const struct rs_host *host, uint32_t member, uint64_t round, size_t size)
{
    return size <= sizeof host->cells->bytes
               ? cell_of(host, member, round)->bytes
               : host->slots + ((size_t)member * SLOTS + round % SLOTS) * RS_SLOT_BYTES;
}

/* Of the awaited member. */
RS_INLINE bool has_reached(struct rs_host *host, uint64_t round)
{
    host->awaited_round = round;
    return atomic_load_explicit(&cell_of(host, host->awaited, round)->stamp,
                                memory_order_acquire) >= round;
}

bool rs_host_watch(const struct rs_host *host, unsigned looks)
{
    const struct rs_host_cell *cell = cell_of(host, host->awaited, host->awaited_round);

    for (unsigned look = 0; look < looks; look++)
        if (atomic_load_explicit(&cell->stamp, memory_order_relaxed) >= host->awaited_round)
            return true;
    return false;
}

RS_INLINE bool all_reach(struct rs_host *host, uint64_t round)
{
    if (host->all_reached >= round)
        return true;
    for (; host->awaited < host->members; host->awaited++)
        if (host->awaited != host->index && !has_reached(host, round))
            return false;
    host->awaited = 0;
    host->all_reached = round;
    return true;
}

/* Whether all have read what our next slot last held. */
RS_INLINE bool may_write(struct rs_host *host)
{
    return host->round < SLOTS || all_reach(host, host->round + 2 - SLOTS);
}

/* Room in our next slot for so many bytes of a whole. */
RS_INLINE char *claim(const struct rs_host *host, size_t size, size_t whole)
{
    cell_of(host, host->index, host->round + 1)->size = whole;
    return room_of(host, host->index, host->round + 1, size);
}

static RS_COLD void wake_nappers(const struct rs_host *host)
{
    struct seat *seats = host->shared->seats;

    atomic_store(&seats[host->index].wanted, false);
    for (uint32_t member = 0; member < host->members; member++)
        if (atomic_compare_exchange_strong(&seats[member].awaits, &(uint32_t){host->index + 1}, 0))
            host->wake(atomic_load(&seats[member].name));
}

RS_INLINE void stamp(struct rs_host *host)
{
    host->round++;
    atomic_store_explicit(&cell_of(host, host->index, host->round)->stamp, host->round,
                          memory_order_release);
    host->stamped = true;
    if (rs_unlikely(
            atomic_load_explicit(&host->shared->seats[host->index].wanted, memory_order_relaxed)))
        wake_nappers(host);
}

void rs_host_ask_to_be_woken(const struct rs_host *host)
{
    atomic_store(&host->shared->seats[host->index].awaits, host->awaited + 1);
    atomic_store(&host->shared->seats[host->awaited].wanted, true);
}

void rs_host_break(const struct rs_host *host)
{
    atomic_store(&host->shared->broken, true);
}

bool rs_host_is_broken(const struct rs_host *host)
{
    return atomic_load(&host->shared->broken);
}

struct interval {
    size_t start, end;
};

/* One of the equal pieces of so many bytes; empty beyond their end. */
RS_INLINE struct interval piece_of(size_t size, size_t piece_size, size_t piece)
{
    return (struct interval){rs_min(piece * piece_size, size),
                             rs_min((piece + 1) * piece_size, size)};
}

RS_INLINE size_t size_of(struct interval span)
{
    return span.end - span.start;
}

RS_INLINE struct interval overlap(struct interval span, size_t start, size_t size)
{
    size_t first = rs_max(span.start, start);

    return (struct interval){first, rs_max(rs_min(span.end, start + size), first)};
}

RS_INLINE bool reads(const struct rs_host *host, const struct rs_host_op *op)
{
    return op->root == RS_EVERYONE || op->root == host->index;
}

/* Copies what is wanted of a span, whose bytes are here. */
static void take(const struct rs_host_op *op, char *target, const char *bytes, struct interval span)
{
    size_t period = op->period ? op->period : SIZE_MAX;
    size_t row = op->period ? span.start / period : 0;

    do {
        size_t start = row * period + (size_t)op->wanted.start;
        struct interval part = overlap(span, start, op->wanted.size);

        if (size_of(part) > 0) {
            char *to = target + row * op->wanted.size + (part.start - start);
            if (to != bytes + (part.start - span.start))
                memmove(to, bytes + (part.start - span.start), size_of(part));
        }
    } while (++row * period < span.end);
}

/* Spreading and collecting. */

RS_INLINE size_t expected_of(const struct rs_host_op *op, uint32_t member)
{
    return op->blocks ? op->blocks[member].size : op->size;
}

/* Takes this turn's piece of a member's source, which has so many bytes. */
static void take_piece(struct rs_host *host, const struct rs_host_op *op, uint32_t member,
                       size_t size)
{
    struct interval span = piece_of(size, RS_SLOT_BYTES, host->turn);
    struct rs_host_op part = *op;
    ptrdiff_t place = op->kind == RS_HOST_SPREAD ? 0
                      : op->blocks               ? op->blocks[member].start
                                                 : (ptrdiff_t)(member * op->wanted.size);

    host->truncated |= size > expected_of(op, member);
    if (op->blocks)
        part.wanted.size = op->blocks[member].size;
    if (op->by_shares)
        part.wanted = (struct rs_extent){(ptrdiff_t)(size / host->members * host->index),
                                         rs_min(size / host->members, op->wanted.size)};
    if (size_of(span) > 0 && part.wanted.size > 0)
        take(&part, op->target + place,
             member == host->index ? op->source + span.start
                                   : room_of(host, member, host->round, size_of(span)),
             span);
}

static bool offer_piece(struct rs_host *host, const struct rs_host_op *op)
{
    size_t size = expected_of(op, host->index);
    struct interval span = piece_of(size, RS_SLOT_BYTES, host->turn);

    if (!may_write(host))
        return false;

    char *room = claim(host, size_of(span), size);
    if (size_of(span) > 0)
        memcpy(room, op->source + span.start, size_of(span));
    return true;
}

static enum rs_host_outcome spread(struct rs_host *host, const struct rs_host_op *op)
{
    bool is_root = op->root == host->index;

    if (!host->stamped) {
        if (is_root && !offer_piece(host, op))
            return RS_HOST_WAITING;
        stamp(host);
    }
    host->awaited = op->root;
    if (!has_reached(host, host->round))
        return RS_HOST_WAITING;
    host->awaited = 0;

    size_t size = cell_of(host, op->root, host->round)->size;
    if (op->period && size != op->size)
        return RS_HOST_DISAGREED;
    host->turns = rs_divide_up(size, RS_SLOT_BYTES);
    take_piece(host, op, op->root, size);
    return RS_HOST_OVER;
}

/* Our own block goes first, while the source still holds it. */
static enum rs_host_outcome collect(struct rs_host *host, const struct rs_host_op *op)
{
    if (!host->stamped) {
        if (op->root != host->index && !offer_piece(host, op))
            return RS_HOST_WAITING;
        stamp(host);
        if (reads(host, op))
            take_piece(host, op, host->index, expected_of(op, host->index));
    }
    if (!reads(host, op))
        return RS_HOST_OVER;
    for (; host->awaited < host->members; host->awaited++) {
        if (host->awaited == host->index)
            continue;
        if (!has_reached(host, host->round))
            return RS_HOST_WAITING;

        size_t size = cell_of(host, host->awaited, host->round)->size;
        /* It then has another number of turns, or its parts lie elsewhere. */
        if (size != expected_of(op, host->awaited) &&
            (rs_max(size, op->size) > RS_SLOT_BYTES || op->wanted.size < op->size))
            return RS_HOST_DISAGREED;
        take_piece(host, op, host->awaited, size);
    }
    host->all_reached = host->round;
    host->awaited = 0;
    return RS_HOST_OVER;
}

/* Reducing. */

/* Of what lies at an offset in each member's room of a round. Our own operand may be elsewhere. */
RS_INLINE void fold(const struct rs_host *host, const struct rs_host_op *op, uint64_t round,
                    size_t room_size, size_t offset, const char *own, char *target, size_t size)
{
    const char *left = NULL;

    for (uint32_t member = 0; member < host->members; member++) {
        const char *right =
            member == host->index && own ? own : room_of(host, member, round, room_size) + offset;

        if (member > 0)
            op->reducer(target, left, right, size);
        left = member > 0 ? target : right;
    }
}

RS_INLINE bool all_have_written(const struct rs_host *host, size_t size)
{
    for (uint32_t member = 0; member < host->members; member++)
        if (member != host->index && cell_of(host, member, host->round)->size != size)
            return false;
    return true;
}

/* Each reader reduces all that it wants. */
RS_INLINE enum rs_host_outcome reduce_whole(struct rs_host *host, const struct rs_host_op *op)
{
    struct interval span = piece_of(op->size, RS_SLOT_BYTES, host->turn);
    bool in_place = op->source == op->target;

    if (!host->stamped) {
        if (op->root != host->index || in_place) {
            if (!may_write(host))
                return RS_HOST_WAITING;
            rs_copy(claim(host, size_of(span), op->size), op->size ? op->source + span.start : NULL,
                    size_of(span));
        }
        stamp(host);
    }
    if (!reads(host, op))
        return RS_HOST_OVER;
    if (!all_reach(host, host->round))
        return RS_HOST_WAITING;
    if (!all_have_written(host, op->size))
        return RS_HOST_DISAGREED;

    struct interval part = overlap(span, (size_t)op->wanted.start, op->wanted.size);
    if (size_of(part) > 0)
        fold(host, op, host->round, size_of(span), part.start - span.start,
             in_place ? NULL : op->source + part.start,
             op->target + (part.start - (size_t)op->wanted.start), size_of(part));
    return RS_HOST_OVER;
}

/* With two members there is nothing to share out. */
RS_INLINE bool reduces_in_parts(const struct rs_host *host, const struct rs_host_op *op)
{
    return host->members > 2 && op->size > sizeof host->cells->bytes &&
           op->size * host->members > WHOLE_REDUCTION_MOST;
}

static size_t part_size(const struct rs_host *host, const struct rs_host_op *op)
{
    size_t most = RS_SLOT_BYTES / host->members / GRAIN * GRAIN;
    size_t parts = rs_divide_up(op->size, most * host->members) * host->members;

    return rs_align_up(rs_divide_up(op->size, parts), GRAIN);
}

/* A slot has a place for each member's part of one piece. Its owner needs no copy of its own part,
 * so there it puts that part of the piece before, reduced. */
static void offer_parts(const struct rs_host *host, const struct rs_host_op *op, size_t each)
{
    char *slot = claim(host, op->size, op->size);

    for (uint32_t member = 0; member < host->members; member++) {
        bool own = member == host->index;
        struct interval part =
            own && host->turn == 0
                ? (struct interval){0}
                : piece_of(op->size, each, (host->turn - own) * host->members + member);

        if (size_of(part) > 0 && own)
            fold(host, op, host->round, op->size, member * each, op->source + part.start,
                 slot + member * each, size_of(part));
        else if (size_of(part) > 0)
            memcpy(slot + member * each, op->source + part.start, size_of(part));
    }
}

static enum rs_host_outcome reduce_in_parts(struct rs_host *host, const struct rs_host_op *op)
{
    size_t each = part_size(host, op);

    if (!host->stamped) {
        if (!may_write(host))
            return RS_HOST_WAITING;
        offer_parts(host, op, each);
        stamp(host);
    }
    if (host->turn + 1 == host->turns && !reads(host, op))
        return RS_HOST_OVER;
    if (!all_reach(host, host->round))
        return RS_HOST_WAITING;
    if (!all_have_written(host, op->size))
        return RS_HOST_DISAGREED;
    for (uint32_t member = 0; host->turn > 0 && reads(host, op) && member < host->members; member++)
        take(op, op->target, room_of(host, member, host->round, op->size) + member * each,
             piece_of(op->size, each, (host->turn - 1) * host->members + member));
    return RS_HOST_OVER;
}

RS_INLINE enum rs_host_outcome take_turn(struct rs_host *host, const struct rs_host_op *op)
{
    if (op->kind != RS_HOST_REDUCE)
        return op->kind == RS_HOST_SPREAD ? spread(host, op) : collect(host, op);
    return reduces_in_parts(host, op) ? reduce_in_parts(host, op) : reduce_whole(host, op);
}

enum rs_host_outcome rs_host_advance(struct rs_host *host, const struct rs_host_op *op)
{
    if (host->turn == 0 && !host->stamped) {
        host->truncated = false;
        host->turns = op->kind == RS_HOST_REDUCE && reduces_in_parts(host, op)
                          ? rs_divide_up(op->size, part_size(host, op) * host->members) + 1
                          : rs_divide_up(op->size, RS_SLOT_BYTES);
    }
    do {
        enum rs_host_outcome outcome = take_turn(host, op);

        if (outcome != RS_HOST_OVER)
            return outcome;
        host->stamped = false;
    } while (++host->turn < host->turns);
    host->turn = 0;
    return host->truncated ? RS_HOST_TRUNCATED : RS_HOST_OVER;
}
