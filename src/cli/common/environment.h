/* The environment in which libfabric and each MPI use Ripstop and nothing else. */
#ifndef RS_CLI_COMMON_ENVIRONMENT_H
#define RS_CLI_COMMON_ENVIRONMENT_H

#include "cli/common/mpi.h"

/* Sets a variable, or removes it for a NULL value. On failure, says why and returns false. */
bool rs_environment_set(const char *name, const char *value);

/* Sets the variables of every MPI, since each ignores the others' and the family may be unknown.
 * They replace any choice of transport already there. On failure, says why and returns false. */
bool rs_environment_prepare(const char *provider_folder, enum rs_mpi_family family,
                            bool all_traffic);

/* Puts a library, which is in that folder, first in LD_PRELOAD. On failure, says why and returns
 * false. */
bool rs_environment_preload(const char *folder, const char *path);

/* Preloads the guard, and under a key latches every MPI that it does not reach; see base/guard.h.
 * On failure, says why and returns false. */
bool rs_environment_guard(bool keyed, bool quiet);

#endif
