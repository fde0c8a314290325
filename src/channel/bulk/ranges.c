#include "channel/bulk/ranges.h"

#include <stdlib.h>
#include <string.h>

/* Replaces islands [first, end) by `gap` unset ones. */
static void splice(struct rs_ranges *ranges, uint32_t first, uint32_t end, uint32_t gap)
{
    memmove(ranges->islands + first + gap, ranges->islands + end,
            (ranges->count - end) * sizeof *ranges->islands);
    ranges->count = ranges->count - (end - first) + gap;
}

static void extend_prefix(struct rs_ranges *ranges, size_t end)
{
    uint32_t joined = 0;

    ranges->prefix = rs_max(ranges->prefix, end);
    for (; joined < ranges->count && ranges->islands[joined].start <= ranges->prefix; joined++)
        ranges->prefix = rs_max(ranges->prefix, ranges->islands[joined].end);
    if (joined > 0)
        splice(ranges, 0, joined, 0);
}

static bool make_room(struct rs_ranges *ranges)
{
    if (ranges->count < ranges->capacity)
        return true;
    if (ranges->capacity >= RS_RANGES_MOST)
        return false;

    uint32_t capacity = ranges->capacity ? 2 * ranges->capacity : 8;
    struct rs_range *islands = realloc(ranges->islands, capacity * sizeof *islands);
    if (!islands)
        return false;
    ranges->islands = islands;
    ranges->capacity = capacity;
    return true;
}

bool rs_ranges_add(struct rs_ranges *ranges, size_t start, size_t end)
{
    uint32_t first = 0;

    if (start <= ranges->prefix) {
        extend_prefix(ranges, end);
        return true;
    }
    while (first < ranges->count && ranges->islands[first].end < start)
        first++;

    uint32_t past = first;
    for (; past < ranges->count && ranges->islands[past].start <= end; past++) {
        start = rs_min(start, ranges->islands[past].start);
        end = rs_max(end, ranges->islands[past].end);
    }
    if (past == first && !make_room(ranges))
        return false;
    splice(ranges, first, past, 1);
    ranges->islands[first] = (struct rs_range){start, end};
    return true;
}

void rs_ranges_clear(struct rs_ranges *ranges)
{
    free(ranges->islands);
    *ranges = (struct rs_ranges){0};
}
