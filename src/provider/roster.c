#include "provider/roster.h"

#include <stdlib.h>

#define CHAIN_END UINT32_MAX
#define VACANT (UINT32_MAX - 1)

enum { FIRST_CAPACITY = 16 };

struct rs_roster_entry {
    union rs_name name;
    uint32_t next; /* in its bucket's chain, or VACANT */
};

void rs_roster_destroy(struct rs_roster *roster)
{
    free(roster->entries);
    free(roster->buckets);
    *roster = (struct rs_roster){0};
}

static uint32_t *bucket_of(const struct rs_roster *roster, const union rs_name *name)
{
    uint64_t hash = roster->holds_places ? rs_place_hash(&name->place) : rs_card_hash(&name->card);

    return &roster->buckets[hash & (roster->bucket_count - 1)];
}

static void chain(struct rs_roster *roster, size_t number)
{
    uint32_t *bucket = bucket_of(roster, &roster->entries[number].name);

    roster->entries[number].next = *bucket;
    *bucket = (uint32_t)number;
}

/* These two are called when no entry is vacant. */
static bool grow_buckets(struct rs_roster *roster)
{
    size_t count = rs_max(2 * roster->bucket_count, FIRST_CAPACITY);
    uint32_t *buckets = reallocarray(roster->buckets, count, sizeof *buckets);

    if (!buckets)
        return false;
    roster->buckets = buckets;
    roster->bucket_count = count;
    for (size_t i = 0; i < count; i++)
        buckets[i] = CHAIN_END;
    for (size_t i = 0; i < roster->end; i++)
        chain(roster, i);
    return true;
}

/* By half and not by doubling, so that little room goes unused. */
static bool grow_entries(struct rs_roster *roster)
{
    size_t capacity = rs_max(roster->capacity + roster->capacity / 2, FIRST_CAPACITY);
    struct rs_roster_entry *entries =
        capacity < VACANT ? reallocarray(roster->entries, capacity, sizeof *entries) : NULL;

    if (!entries)
        return false;
    roster->entries = entries;
    roster->capacity = capacity;
    return true;
}

static bool extend(struct rs_roster *roster)
{
    if (roster->end == roster->capacity && !grow_entries(roster))
        return false;
    if (roster->end == roster->bucket_count && !grow_buckets(roster))
        return false;
    roster->end++;
    return true;
}

fi_addr_t rs_roster_add(struct rs_roster *roster, const union rs_name *name)
{
    size_t number = roster->first_vacancy;

    while (rs_roster_name(roster, number))
        number++;
    if (number == roster->end && !extend(roster))
        return FI_ADDR_NOTAVAIL;
    roster->entries[number].name = *name;
    chain(roster, number);
    roster->first_vacancy = number + 1;
    return number;
}

void rs_roster_remove(struct rs_roster *roster, fi_addr_t number)
{
    struct rs_roster_entry *entry = &roster->entries[number];
    uint32_t *link = bucket_of(roster, &entry->name);

    while (*link != number)
        link = &roster->entries[*link].next;
    *link = entry->next;
    entry->next = VACANT;
    roster->first_vacancy = rs_min(roster->first_vacancy, number);
}

const union rs_name *rs_roster_name(const struct rs_roster *roster, fi_addr_t number)
{
    if (number >= roster->end || roster->entries[number].next == VACANT)
        return NULL;
    return &roster->entries[number].name;
}

const struct rs_card *rs_roster_card(const struct rs_roster *roster, fi_addr_t number)
{
    const union rs_name *name = rs_roster_name(roster, number);

    return name && !roster->holds_places ? &name->card : NULL;
}

const struct rs_place *rs_roster_place(const struct rs_roster *roster, fi_addr_t number)
{
    const union rs_name *name = rs_roster_name(roster, number);

    return name && roster->holds_places ? &name->place : NULL;
}

static bool same(const struct rs_roster *roster, const union rs_name *a, const union rs_name *b)
{
    return roster->holds_places ? rs_place_equal(&a->place, &b->place)
                                : rs_card_same_endpoint(&a->card, &b->card);
}

static fi_addr_t find(const struct rs_roster *roster, const union rs_name *name)
{
    fi_addr_t lowest = FI_ADDR_NOTAVAIL;

    if (roster->end == 0)
        return lowest;
    for (uint32_t i = *bucket_of(roster, name); i != CHAIN_END; i = roster->entries[i].next)
        if (same(roster, &roster->entries[i].name, name))
            lowest = rs_min(lowest, i);
    return lowest;
}

fi_addr_t rs_roster_find(const struct rs_roster *roster, const struct rs_card *card)
{
    return roster->holds_places ? FI_ADDR_NOTAVAIL : find(roster, &(union rs_name){.card = *card});
}

fi_addr_t rs_roster_find_place(const struct rs_roster *roster, const struct rs_place *place)
{
    return roster->holds_places ? find(roster, &(union rs_name){.place = *place})
                                : FI_ADDR_NOTAVAIL;
}
