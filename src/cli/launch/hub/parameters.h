/* A launcher's own settings. */
#ifndef RS_CLI_LAUNCH_HUB_PARAMETERS_H
#define RS_CLI_LAUNCH_HUB_PARAMETERS_H

#include "cli/common/mpi.h"

struct rs_parameters {
    enum rs_mpi_family family;
    const char *launcher; /* its path */
    char **command;
};

/* A setting goes by a list of names that ends with NULL. For Open MPI they are those of an MCA
 * parameter. For MPICH they are options, which start with a dash, and variables. */

/* The value on the command line, in the environment or in a parameter file, in that order, or NULL.
 * The caller frees it. With `remove`, the command no longer has the setting. */
char *rs_parameter_find(const struct rs_parameters *parameters, const char *const *names,
                        bool remove);
/* Gives the first name's variable this value, which may be NULL, and removes the others'. Says why
 * if it fails. */
bool rs_parameter_set(const struct rs_parameters *parameters, const char *const *names,
                      const char *value);

#endif
