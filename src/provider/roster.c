#include "provider/roster.h"

#include <stdlib.h>

#define CHAIN_END UINT32_MAX
#define VACANT (UINT32_MAX - 1)

enum { FIRST_CAPACITY = 16 };

struct rs_roster_entry {
    struct rs_card card;
    uint32_t next; /* in its bucket's chain, or VACANT */
};

void rs_roster_destroy(struct rs_roster *roster)
{
    free(roster->entries);
    free(roster->buckets);
    *roster = (struct rs_roster){0};
}

static uint32_t *bucket_of(const struct rs_roster *roster, const struct rs_card *card)
{
    return &roster->buckets[rs_card_hash(card) & (roster->bucket_count - 1)];
}

static void chain(struct rs_roster *roster, size_t number)
{
    uint32_t *bucket = bucket_of(roster, &roster->entries[number].card);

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

fi_addr_t rs_roster_add(struct rs_roster *roster, const struct rs_card *card)
{
    size_t number = roster->first_vacancy;

    while (rs_roster_card(roster, number))
        number++;
    if (number == roster->end && !extend(roster))
        return FI_ADDR_NOTAVAIL;
    roster->entries[number].card = *card;
    chain(roster, number);
    roster->first_vacancy = number + 1;
    return number;
}

void rs_roster_remove(struct rs_roster *roster, fi_addr_t number)
{
    struct rs_roster_entry *entry = &roster->entries[number];
    uint32_t *link = bucket_of(roster, &entry->card);

    while (*link != number)
        link = &roster->entries[*link].next;
    *link = entry->next;
    entry->next = VACANT;
    roster->first_vacancy = rs_min(roster->first_vacancy, number);
}

const struct rs_card *rs_roster_card(const struct rs_roster *roster, fi_addr_t number)
{
    if (number >= roster->end || roster->entries[number].next == VACANT)
        return NULL;
    return &roster->entries[number].card;
}

fi_addr_t rs_roster_find(const struct rs_roster *roster, const struct rs_card *card)
{
    fi_addr_t lowest = FI_ADDR_NOTAVAIL;

    if (roster->end == 0)
        return lowest;
    for (uint32_t i = *bucket_of(roster, card); i != CHAIN_END; i = roster->entries[i].next)
        if (rs_card_same_endpoint(&roster->entries[i].card, card))
            lowest = rs_min(lowest, i);
    return lowest;
}
