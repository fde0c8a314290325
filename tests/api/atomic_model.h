/* What fi_atomic(3) says that each operation does, written with no look at the provider. */
#ifndef API_ATOMIC_MODEL_H
#define API_ATOMIC_MODEL_H

#include <complex.h>

#include "suite.h"

enum family { SIGNED, UNSIGNED, REAL, COMPLEX };

struct atomic_type {
    enum fi_datatype datatype;
    enum family family;
    size_t size;
};

enum { ATOMIC_TYPES = 14 };
extern const struct atomic_type atomic_types[ATOMIC_TYPES];

bool model_defines(const struct atomic_type *type, enum fi_op op);

/* Stores a random element. Values often repeat, and floating ones add and multiply exactly. */
void model_draw(const struct atomic_type *type, uint64_t *random, void *element);

void model_apply(const struct atomic_type *type, enum fi_op op, void *target, const void *operand,
                 const void *compare);

/* By value, since a long double has padding. */
bool model_equal(const struct atomic_type *type, const void *a, const void *b);

#endif
