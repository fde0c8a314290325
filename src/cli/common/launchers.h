/* Which MPI a launcher belongs to. */
#ifndef RS_CLI_COMMON_LAUNCHERS_H
#define RS_CLI_COMMON_LAUNCHERS_H

#include "cli/common/mpi.h"

/* Whether the program is named NAME or NAME.SUFFIX, in any folder. */
bool rs_program_is_named(const char *program, const char *name);

/* Of the program at this path; RS_MPI_UNKNOWN unless `ripstop launch` can run it. One that is named
 * mpirun or mpiexec may be run with --version. */
enum rs_mpi_family rs_launcher_family(const char *path);

#endif
