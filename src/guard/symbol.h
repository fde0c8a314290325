/* Finding the functions that the guard stands in front of, and those of the MPI's own. */
#ifndef RS_GUARD_SYMBOL_H
#define RS_GUARD_SYMBOL_H

typedef void rs_function(void);

/* The first definition after the guard's own, or NULL. It also finds one in a library that was
 * loaded with RTLD_LOCAL, as Python loads its modules. */
rs_function *rs_symbol_next(const char *name);

#endif
