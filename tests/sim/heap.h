/* Memory. The code under test gets a malloc that counts and can fail; the simulator has an arena.
 */
#ifndef SIM_HEAP_H
#define SIM_HEAP_H

#include "sim.h"

void sim_heap_reset(void);
/* Blocks that were allocated and not freed since the reset. */
long sim_heap_blocks(void);
/* After `skipped` more allocations, `failures` in a row fail. */
void sim_heap_fail(unsigned skipped, unsigned failures);

/* These last until the reset. Only the second is zeroed. */
void *sim_bytes(size_t size);
void *sim_object(size_t size);

/* Under AddressSanitizer, any use of forbidden memory is reported where it happens. */
void sim_forbid(const void *memory, size_t size);
void sim_allow(const void *memory, size_t size);

#endif
