/* What atomics and reductions compute, from one table of types by operations. Types and operations
 * are range-checked numbers, because they come from peers and from newer libfabric versions. */
#ifndef RS_ENGINE_RMA_ARITHMETIC_H
#define RS_ENGINE_RMA_ARITHMETIC_H

#include "base/util.h"

/* The bytes of one element of an fi_datatype, or 0 if it is not supported. */
size_t rs_arithmetic_size(unsigned type);

/* target[i] = left[i] OP right[i], over `size` bytes, in a loop that the compiler vectorises.
 * Nothing need be aligned. The target may be one of the operands, and otherwise overlaps neither.
 */
typedef void rs_reducer(void *target, const void *left, const void *right, size_t size);
/* NULL if the type and the fi_op make no reduction. */
rs_reducer *rs_reducer_for(unsigned type, unsigned op);

/* Whether an fi_op is an atomic that is defined for that type. */
bool rs_arithmetic_valid(unsigned type, unsigned op);
/* Whether it takes a compare buffer: FI_CSWAP to FI_MSWAP. */
bool rs_arithmetic_compares(unsigned op);

/* Applies a valid operation to `count` elements. Nothing need be aligned. `result` gets the old
 * values, and may be NULL; `operand` and `compare` are read only by operations that use them.
 * Each element is updated atomically with respect to all other calls in this process, and for
 * aligned elements of up to 8 bytes also to the processor's own atomic instructions. */
void rs_arithmetic_apply(unsigned type, unsigned op, void *target, const void *operand,
                         const void *compare, void *result, size_t count);

#endif
