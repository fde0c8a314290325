/* The shared libraries that a program would use, found without running the program. */
#ifndef RS_CLI_COMMON_LIBRARIES_H
#define RS_CLI_COMMON_LIBRARIES_H

#include <limits.h>

#include "base/util.h"

/* Paths, a line each; NULL if they could not be found out. */
struct rs_libraries {
    char *lines;
};

/* What the dynamic linker would load for the executable at this path. For Python or a Python
 * script, what importing mpi4py would load. */
struct rs_libraries rs_libraries_of(const char *program);

/* Finds the first library whose file name matches the glob. The path may be NULL. */
bool rs_libraries_find(struct rs_libraries libraries, const char *glob, char path[PATH_MAX]);

void rs_libraries_free(struct rs_libraries libraries);

/* False for an executable that is linked statically, or for another word size than ours. */
bool rs_libraries_can_be_added(const char *program);

#endif
