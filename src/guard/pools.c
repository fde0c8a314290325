/* btl ofi starts with 4 MiB of fragments in each rank. Our PML needs none, and its pools grow on
 * demand, so they start small. */
#include <string.h>

#include "guard/symbol.h"
#include "openmpi/abi.h"

enum { FEW = 16 };

RS_EXPORTED int opal_free_list_init(void *list, size_t size, size_t alignment,
                                    const struct rs_ompi_class *class, size_t payload_size,
                                    size_t payload_alignment, int first, int most, int step,
                                    void *pool, int flags, void *cache, void *init, void *context)
{
    static const char btl[] = "mca_btl_ofi_";

    if (class && first > FEW && strncmp(class->name, btl, strlen(btl)) == 0)
        first = FEW;
    return RS_NEXT(__typeof__(&opal_free_list_init),
                   __func__)(list, size, alignment, class, payload_size, payload_alignment, first,
                             most, step, pool, flags, cache, init, context);
}
