#include "base/hash.h"

#include <stdlib.h>
#include <string.h>

enum { GROWTH = 4 };

void rs_hash_init(struct rs_hash *table)
{
    rs_list_init(&table->only_bucket);
    table->buckets = &table->only_bucket;
    table->mask = 0;
    table->count = 0;
}

static void free_buckets(struct rs_hash *table)
{
    if (table->buckets != &table->only_bucket)
        free(table->buckets);
}

void rs_hash_clear(struct rs_hash *table)
{
    free_buckets(table);
    rs_hash_init(table);
}

void rs_hash_grow(struct rs_hash *table)
{
    size_t size = (table->mask + 1) * GROWTH;
    struct rs_list *buckets = reallocarray(NULL, size, sizeof *buckets);

    if (!buckets)
        return;
    for (size_t i = 0; i < size; i++)
        rs_list_init(&buckets[i]);
    for (size_t i = 0; i <= table->mask; i++) {
        rs_list_each(member, &table->buckets[i]) {
            uint64_t hash = rs_container_of(member, struct rs_hashed, chain)->hash;
            rs_list_append(&buckets[hash & (size - 1)], member);
        }
    }
    free_buckets(table);
    table->buckets = buckets;
    table->mask = size - 1;
}

uint64_t rs_hash_bytes(const void *bytes, size_t size)
{
    uint64_t hash = size;

    for (size_t done = 0; done < size; done += sizeof hash) {
        uint64_t word = 0;
        memcpy(&word, (const char *)bytes + done, rs_min(size - done, sizeof word));
        hash = rs_mix(hash ^ word);
    }
    return hash;
}
