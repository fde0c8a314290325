/* `ripstop status`: asking this user's processes, and showing what they say. */
#ifndef RS_CLI_STATUS_STATUS_H
#define RS_CLI_STATUS_STATUS_H

#include <sys/types.h>

#include "cli/tools/tool.h"

/* An array of answers, by rank and then by process ID; docs/tools.md lists their fields. One that
 * gave none has only "pid" and "error". `only` is 0 for all. NULL after saying what went wrong. */
json_t *rs_status_ask(pid_t only, rs_time timeout);

/* Prints them for people. Any field may be missing, or hold anything. */
void rs_status_show(const json_t *processes);

#endif
