/* Finding the functions that the guard stands in front of, and those of the MPI's own. */
#ifndef RS_GUARD_SYMBOL_H
#define RS_GUARD_SYMBOL_H

#include <stdatomic.h>
#include <stdbool.h>

#define RS_EXPORTED __attribute__((visibility("default")))

/* The first definition after the guard's own, or NULL. It also finds one in a library that was
 * loaded with RTLD_LOCAL, as Python loads its modules. */
void *rs_symbol_next(const char *name);

/* The same for a constant name, which is looked up once. The MPI must be loaded by now. */
#define RS_NEXT(type, name)                             \
    __extension__({                                     \
        static _Atomic(void *) found;                   \
        static atomic_bool known;                       \
        if (!atomic_load(&known)) {                     \
            atomic_store(&found, rs_symbol_next(name)); \
            atomic_store(&known, true);                 \
        }                                               \
        (type) atomic_load(&found);                     \
    })

/* Where Open MPI keeps the value that it has taken for a parameter, from whichever file or
 * variable. NULL if it has no such parameter, as when that component has been closed. */
void *rs_open_mpi_parameter(const char *framework, const char *component, const char *name);

#endif
