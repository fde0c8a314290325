/* The descendants of a process. */
#ifndef RS_CLI_LAUNCH_COMMON_FAMILY_H
#define RS_CLI_LAUNCH_COMMON_FAMILY_H

#include <sys/types.h>

#include "base/util.h"

/* Sends SIGKILL to those that are alive now, and returns how many took it. */
size_t rs_kill_descendants(pid_t root);

#endif
