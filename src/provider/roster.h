/* Names by number, and numbers by name: the table behind an address vector. A large job has an
 * entry for every rank, so an entry is kept small. All zeros is empty. */
#ifndef RS_PROVIDER_ROSTER_H
#define RS_PROVIDER_ROSTER_H

#include <rdma/fabric.h>

#include "base/place.h"
#include "wire/card.h"

union rs_name {
    struct rs_card card;
    struct rs_place place;
};

struct rs_roster {
    struct rs_roster_entry *entries;
    uint32_t *buckets;
    size_t bucket_count; /* a power of two */
    size_t capacity;
    size_t end;           /* no entry from here on has ever been used */
    size_t first_vacancy; /* all entries before it are in use */
    bool holds_places;    /* and not cards; set while it is empty */
};

void rs_roster_destroy(struct rs_roster *roster);

/* Gives the name the lowest free number, even if it has another. FI_ADDR_NOTAVAIL without memory.
 */
fi_addr_t rs_roster_add(struct rs_roster *roster, const union rs_name *name);
/* The number is in use. */
void rs_roster_remove(struct rs_roster *roster, fi_addr_t number);

/* NULL if the number is not in use, or the roster holds the other sort of name. A name may move
 * when another is added. */
const union rs_name *rs_roster_name(const struct rs_roster *roster, fi_addr_t number);
const struct rs_card *rs_roster_card(const struct rs_roster *roster, fi_addr_t number);
const struct rs_place *rs_roster_place(const struct rs_roster *roster, fi_addr_t number);

/* The lowest number of this card's endpoint, or of this place, or else FI_ADDR_NOTAVAIL. */
fi_addr_t rs_roster_find(const struct rs_roster *roster, const struct rs_card *card);
fi_addr_t rs_roster_find_place(const struct rs_roster *roster, const struct rs_place *place);

#endif
