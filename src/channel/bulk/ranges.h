/* Which bytes of a transfer have arrived. Chunks come out of order, and after a break twice. */
#ifndef RS_CHANNEL_BULK_RANGES_H
#define RS_CHANNEL_BULK_RANGES_H

#include "base/util.h"

/* An honest sender leaves no more gaps than it has chunks in flight. */
enum { RS_RANGES_MOST = 4096 };

/* All zeros is the empty set. */
struct rs_ranges {
    size_t prefix; /* every byte before it has arrived */
    struct rs_range {
        size_t start, end;
    } * islands; /* beyond the prefix: in order, and not touching */
    uint32_t count, capacity;
};

/* False, with the set unchanged, without memory or past RS_RANGES_MOST islands. */
bool rs_ranges_add(struct rs_ranges *ranges, size_t start, size_t end);
void rs_ranges_clear(struct rs_ranges *ranges);

#endif
