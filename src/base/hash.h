/* An intrusive hash table that keeps members of equal hash in order of insertion. Callers hash and
 * compare keys themselves. Inserting never fails: without memory the chains just get longer. */
#ifndef RS_BASE_HASH_H
#define RS_BASE_HASH_H

#include "base/list.h"

struct rs_hashed {
    struct rs_list chain;
    uint64_t hash;
};

/* Points into itself, so it cannot be copied. */
struct rs_hash {
    struct rs_list *buckets;
    size_t mask, count;
    struct rs_list only_bucket;
};

/* Visits the members that may have this hash. The body may remove the current one. */
#define rs_hash_each(member, table, hash) rs_list_each(member, rs_hash_bucket(table, hash))
#define rs_hash_entry(member, type, field) rs_container_of(member, type, field.chain)

void rs_hash_init(struct rs_hash *table);
/* Forgets any members, and leaves the table ready for use. */
void rs_hash_clear(struct rs_hash *table);
void rs_hash_grow(struct rs_hash *table);

static inline struct rs_list *rs_hash_bucket(const struct rs_hash *table, uint64_t hash)
{
    return &table->buckets[hash & table->mask];
}

static inline void rs_hash_insert(struct rs_hash *table, struct rs_hashed *member, uint64_t hash)
{
    if (rs_unlikely(table->count++ > table->mask))
        rs_hash_grow(table);
    member->hash = hash;
    rs_list_append(rs_hash_bucket(table, hash), &member->chain);
}

static inline void rs_hash_remove(struct rs_hash *table, struct rs_hashed *member)
{
    rs_list_unlink(&member->chain);
    table->count--;
}

uint64_t rs_hash_bytes(const void *bytes, size_t size);

#endif
