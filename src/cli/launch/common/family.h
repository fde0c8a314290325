/* The descendants of a process. */
#ifndef RS_CLI_LAUNCH_COMMON_FAMILY_H
#define RS_CLI_LAUNCH_COMMON_FAMILY_H

#include <stdbool.h>
#include <sys/types.h>

#include "base/util.h"

/* Sends SIGKILL to those that are alive now, and returns how many took it. */
size_t rs_kill_descendants(pid_t root);
/* The same, for those that are chosen. */
size_t rs_kill_some_descendants(pid_t root, bool (*chosen)(pid_t pid));

#endif
