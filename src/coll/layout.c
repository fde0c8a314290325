#include "coll/layout.h"

#include <stdlib.h>

static int by_identity(const void *left, const void *right, void *identities)
{
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    uint64_t x = ((const uint64_t *)identities)[a], y = ((const uint64_t *)identities)[b];

    return x != y ? (x > y) - (x < y) : (a > b) - (a < b);
}

/* Leaves in each place, as its host, the lowest rank there. */
static void find_places(struct rs_layout *layout, const uint64_t *identities, uint32_t members)
{
    uint32_t *sorted = layout->order;

    for (uint32_t rank = 0; rank < members; rank++)
        sorted[rank] = rank;
    qsort_r(sorted, members, sizeof *sorted, by_identity, (void *)identities);
    for (uint32_t i = 0, start = 0; i < members; i++) {
        if (!identities[sorted[i]] || identities[sorted[i]] != identities[sorted[start]])
            start = i;
        layout->places[sorted[i]] = (struct rs_place){sorted[start], i - start};
    }
}

struct rs_layout *rs_layout_new(const uint64_t *identities, uint32_t members)
{
    struct rs_layout *layout = calloc(1, sizeof *layout + members * sizeof *layout->places +
                                             (2 * (size_t)members + 1) * sizeof(uint32_t));

    if (!layout)
        return NULL;
    layout->order = (void *)&layout->places[members];
    layout->first = layout->order + members;
    find_places(layout, identities, members);
    for (uint32_t rank = 0; rank < members; rank++) {
        struct rs_place *place = &layout->places[rank];

        place->host = place->index == 0 ? layout->hosts++ : layout->places[place->host].host;
        layout->first[place->host + 1]++;
        layout->largest = (uint32_t)rs_max(layout->largest, place->index + 1);
    }
    for (uint32_t host = 0; host < layout->hosts; host++)
        layout->first[host + 1] += layout->first[host];
    layout->in_rank_order = true;
    for (uint32_t rank = 0; rank < members; rank++) {
        uint32_t position = layout->first[layout->places[rank].host] + layout->places[rank].index;

        layout->order[position] = rank;
        layout->in_rank_order &= position == rank;
    }
    return layout;
}
