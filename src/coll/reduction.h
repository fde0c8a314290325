/* What reductions compute: whole arrays at a time, in loops that the compiler vectorises. */
#ifndef RS_COLL_REDUCTION_H
#define RS_COLL_REDUCTION_H

#include "base/util.h"

/* target[i] = left[i] OP right[i], over `size` bytes. Nothing need be aligned. The target may be
 * one of the operands, and otherwise overlaps neither. */
typedef void rs_reducer(void *target, const void *left, const void *right, size_t size);

/* For an fi_datatype and an fi_op, or NULL if they make no reduction. Any number is safe. */
rs_reducer *rs_reducer_for(unsigned type, unsigned op);

#endif
