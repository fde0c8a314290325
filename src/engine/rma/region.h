/* Memory that peers may reach by key. The engines of one domain share a table. */
#ifndef RS_ENGINE_RMA_REGION_H
#define RS_ENGINE_RMA_REGION_H

#include "base/hash.h"
#include "engine/queue.h"

struct rs_region {
    /* The caller sets these. */
    void *memory;
    size_t size;
    uint64_t key;
    uint64_t origin;            /* the address by which peers name its first byte */
    uint64_t access;            /* FI_REMOTE_READ, FI_REMOTE_WRITE */
    struct rs_counter *counter; /* counts remote writes; may be NULL */

    struct rs_hashed in_table;
};

struct rs_regions {
    struct rs_hash by_key;
    struct rs_list in_use; /* transfers into and out of regions */
};

void rs_regions_init(struct rs_regions *regions);
/* It is empty by now. */
void rs_regions_destroy(struct rs_regions *regions);
struct rs_region *rs_regions_find(const struct rs_regions *regions, uint64_t key);
/* Returns 0, or -FI_ENOKEY if the key is taken. */
int rs_regions_add(struct rs_regions *regions, struct rs_region *region);
/* Fails the transfers that use it, so that the memory is not touched again. Settle afterwards. */
void rs_regions_remove(struct rs_regions *regions, struct rs_region *region);

#endif
