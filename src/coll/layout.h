/* Which members of a group share a segment. Here a host is a set of such members, or one alone. */
#ifndef RS_COLL_LAYOUT_H
#define RS_COLL_LAYOUT_H

#include "base/util.h"

/* Hosts are numbered in the order of their lowest ranks. */
struct rs_layout {
    uint32_t hosts;
    uint32_t largest;   /* the most members that a host has */
    bool in_rank_order; /* each host has a run of ranks */
    uint32_t *order;    /* the ranks, host by host, and ascending within each */
    uint32_t *first;    /* for each host and one more, where it starts in that order */
    struct rs_place {
        uint32_t host, index;
    } places[]; /* by rank */
};

/* Members with the same identity share a host, unless it is 0. NULL without memory. Free it with
 * free. */
struct rs_layout *rs_layout_new(const uint64_t *identities, uint32_t members);

static inline uint32_t rs_layout_size_of(const struct rs_layout *layout, uint32_t host)
{
    return layout->first[host + 1] - layout->first[host];
}

static inline uint32_t rs_layout_rank_at(const struct rs_layout *layout, struct rs_place place)
{
    return layout->order[layout->first[place.host] + place.index];
}

#endif
