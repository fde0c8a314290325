#include "engine/operation.h"

void rs_regions_init(struct rs_regions *regions)
{
    rs_hash_init(&regions->by_key);
    rs_list_init(&regions->in_use);
}

void rs_regions_destroy(struct rs_regions *regions)
{
    rs_hash_clear(&regions->by_key);
}

struct rs_region *rs_regions_find(const struct rs_regions *regions, uint64_t key)
{
    uint64_t hash = rs_mix(key);

    rs_hash_each(member, &regions->by_key, hash) {
        struct rs_region *region = rs_hash_entry(member, struct rs_region, in_table);
        if (region->key == key)
            return region;
    }
    return NULL;
}

int rs_regions_add(struct rs_regions *regions, struct rs_region *region)
{
    if (rs_regions_find(regions, region->key))
        return -FI_ENOKEY;
    rs_hash_insert(&regions->by_key, &region->in_table, rs_mix(region->key));
    return 0;
}

static bool uses(const struct rs_operation *served, const struct rs_region *region)
{
    for (size_t i = 0; i < served->served.region_count; i++)
        if (served->served.regions[i] == region)
            return true;
    return false;
}

void rs_regions_remove(struct rs_regions *regions, struct rs_region *region)
{
    rs_hash_remove(&regions->by_key, &region->in_table);
    rs_list_each(member, &regions->in_use) {
        struct rs_operation *served = rs_container_of(member, struct rs_operation, served.in_use);
        if (uses(served, region)) {
            rs_answer(served->peer, RS_FRAME_ACK, served->id, FI_EACCES);
            rs_operation_end(served, FI_EACCES, NULL);
        }
    }
}
