/* A cache of freed objects of one size, in front of malloc. Not thread-safe. */
#ifndef RS_BASE_POOL_H
#define RS_BASE_POOL_H

#include <stdlib.h>

#include "base/util.h"

struct rs_pool {
    void *spare;
    size_t size;
    size_t room; /* how many more it may keep */
};

static inline void rs_pool_init(struct rs_pool *pool, size_t size, size_t most_kept)
{
#ifdef __SANITIZE_ADDRESS__
    /* A cached object would hide a use after free. A few let the shortcuts be tested too. */
    most_kept = 2;
#endif
    *pool = (struct rs_pool){.size = size, .room = most_kept};
}

/* The pool has a spare. */
static inline void *rs_pool_take_spare(struct rs_pool *pool)
{
    void *object = pool->spare;

    pool->spare = *(void **)object;
    pool->room++;
    return object;
}

/* Uninitialised memory, or NULL. */
static inline void *rs_pool_get(struct rs_pool *pool)
{
    return rs_likely(pool->spare) ? rs_pool_take_spare(pool) : malloc(pool->size);
}

/* The pool has room. */
static inline void rs_pool_keep(struct rs_pool *pool, void *object)
{
    *(void **)object = pool->spare;
    pool->spare = object;
    pool->room--;
}

static inline void rs_pool_put(struct rs_pool *pool, void *object)
{
    if (rs_likely(pool->room > 0))
        rs_pool_keep(pool, object);
    else
        free(object);
}

static inline void rs_pool_empty(struct rs_pool *pool)
{
    while (pool->spare)
        free(rs_pool_get(pool));
}

#endif
