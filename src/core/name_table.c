#include "core/name_table.h"

#include <stdlib.h>

#define CHAIN_END UINT32_MAX
#define VACANT (UINT32_MAX - 1)

enum { FIRST_CAPACITY = 16 };

struct rs_name_table_entry {
    union rs_name name;
    uint32_t next; /* in its bucket's chain, or VACANT */
};

void rs_name_table_destroy(struct rs_name_table *name_table)
{
    free(name_table->entries);
    free(name_table->buckets);
    *name_table = (struct rs_name_table){0};
}

static uint32_t *bucket_of(const struct rs_name_table *name_table, const union rs_name *name)
{
    uint64_t hash =
        name_table->holds_ip_ports ? rs_ip_port_hash(&name->ip_port) : rs_card_hash(&name->card);

    return &name_table->buckets[hash & (name_table->bucket_count - 1)];
}

static void chain(struct rs_name_table *name_table, size_t number)
{
    uint32_t *bucket = bucket_of(name_table, &name_table->entries[number].name);

    name_table->entries[number].next = *bucket;
    *bucket = (uint32_t)number;
}

/* These two are called when no entry is vacant. */
static bool grow_buckets(struct rs_name_table *name_table)
{
    size_t count = rs_max(2 * name_table->bucket_count, FIRST_CAPACITY);
    uint32_t *buckets = reallocarray(name_table->buckets, count, sizeof *buckets);

    if (!buckets)
        return false;
    name_table->buckets = buckets;
    name_table->bucket_count = count;
    for (size_t i = 0; i < count; i++)
        buckets[i] = CHAIN_END;
    for (size_t i = 0; i < name_table->end; i++)
        chain(name_table, i);
    return true;
}

/* By half and not by doubling, so that little room goes unused. */
static bool grow_entries(struct rs_name_table *name_table)
{
    size_t capacity = rs_max(name_table->capacity + name_table->capacity / 2, FIRST_CAPACITY);
    struct rs_name_table_entry *entries =
        capacity < VACANT ? reallocarray(name_table->entries, capacity, sizeof *entries) : NULL;

    if (!entries)
        return false;
    name_table->entries = entries;
    name_table->capacity = capacity;
    return true;
}

static bool extend(struct rs_name_table *name_table)
{
    if (name_table->end == name_table->capacity && !grow_entries(name_table))
        return false;
    if (name_table->end == name_table->bucket_count && !grow_buckets(name_table))
        return false;
    name_table->end++;
    return true;
}

fi_addr_t rs_name_table_add(struct rs_name_table *name_table, const union rs_name *name)
{
    size_t number = name_table->first_vacancy;

    while (rs_name_table_name(name_table, number))
        number++;
    if (number == name_table->end && !extend(name_table))
        return FI_ADDR_NOTAVAIL;
    name_table->entries[number].name = *name;
    chain(name_table, number);
    name_table->first_vacancy = number + 1;
    return number;
}

void rs_name_table_remove(struct rs_name_table *name_table, fi_addr_t number)
{
    struct rs_name_table_entry *entry = &name_table->entries[number];
    uint32_t *link = bucket_of(name_table, &entry->name);

    while (*link != number)
        link = &name_table->entries[*link].next;
    *link = entry->next;
    entry->next = VACANT;
    name_table->first_vacancy = rs_min(name_table->first_vacancy, number);
}

const union rs_name *rs_name_table_name(const struct rs_name_table *name_table, fi_addr_t number)
{
    if (number >= name_table->end || name_table->entries[number].next == VACANT)
        return NULL;
    return &name_table->entries[number].name;
}

const struct rs_card *rs_name_table_card(const struct rs_name_table *name_table, fi_addr_t number)
{
    const union rs_name *name = rs_name_table_name(name_table, number);

    return name && !name_table->holds_ip_ports ? &name->card : NULL;
}

const struct rs_ip_port *rs_name_table_ip_port(const struct rs_name_table *name_table,
                                               fi_addr_t number)
{
    const union rs_name *name = rs_name_table_name(name_table, number);

    return name && name_table->holds_ip_ports ? &name->ip_port : NULL;
}

static bool same(const struct rs_name_table *name_table, const union rs_name *a,
                 const union rs_name *b)
{
    return name_table->holds_ip_ports ? rs_ip_port_equal(&a->ip_port, &b->ip_port)
                                      : rs_card_same_endpoint(&a->card, &b->card);
}

static fi_addr_t find(const struct rs_name_table *name_table, const union rs_name *name)
{
    fi_addr_t lowest = FI_ADDR_NOTAVAIL;

    if (name_table->end == 0)
        return lowest;
    for (uint32_t i = *bucket_of(name_table, name); i != CHAIN_END; i = name_table->entries[i].next)
        if (same(name_table, &name_table->entries[i].name, name))
            lowest = rs_min(lowest, i);
    return lowest;
}

fi_addr_t rs_name_table_find(const struct rs_name_table *name_table, const struct rs_card *card)
{
    return name_table->holds_ip_ports ? FI_ADDR_NOTAVAIL
                                      : find(name_table, &(union rs_name){.card = *card});
}

fi_addr_t rs_name_table_find_ip_port(const struct rs_name_table *name_table,
                                     const struct rs_ip_port *ip_port)
{
    return name_table->holds_ip_ports ? find(name_table, &(union rs_name){.ip_port = *ip_port})
                                      : FI_ADDR_NOTAVAIL;
}
