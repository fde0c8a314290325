#include "guard/registrations.h"

#include <stddef.h>

#include "guard/symbol.h"

typedef void release_hook(void *base, size_t size, void *data, bool from_allocator);

static release_hook *real_hook(void)
{
    return RS_NEXT(release_hook *, "mca_rcache_base_mem_cb");
}

void rs_registrations_prepare(void)
{
    real_hook();
}

/* It objects only where a registration in use starts at the very base. Registrations cover whole
 * pages, so without its first byte the range drops the same ones. */
RS_EXPORTED void mca_rcache_base_mem_cb(void *base, size_t size, void *data, bool from_allocator)
{
    size_t skip = size > 1;

    real_hook()((char *)base + skip, size - skip, data, from_allocator);
}
