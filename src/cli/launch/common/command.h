/* The command by which a launcher starts its daemon: words that lie end to end, for a shell. */
#ifndef RS_CLI_LAUNCH_COMMON_COMMAND_H
#define RS_CLI_LAUNCH_COMMON_COMMAND_H

#include "cli/launch/common/spool.h"

/* The IPv4 port at which the daemon would call its launcher, or 0 if the command names none. */
uint16_t rs_command_port(const char *words, size_t size);

/* Adds the command as one line, changed so that the daemon calls a relay on 127.0.0.1 and stays our
 * child. With `keep_addresses`, only the port changes, and the gate does the rest. */
void rs_command_divert(const char *words, size_t size, uint16_t relay_port, bool keep_addresses,
                       struct rs_spool *line);

#endif
