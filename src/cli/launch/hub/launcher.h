/* The user's launcher, and what makes it start daemons through the hub and ranks on Ripstop. */
#ifndef RS_CLI_LAUNCH_HUB_LAUNCHER_H
#define RS_CLI_LAUNCH_HUB_LAUNCHER_H

#include "cli/launch/common/brief.h"

/* Takes the settings that we replace out of the command, and notes what the user had chosen there,
 * in the environment or in Open MPI's parameter files. All three arguments stay in place. */
void rs_launcher_study(const struct rs_launch *wanted, const char *path, char **command);

/* NULL, or the name of what starts the daemons in place of ssh, and so of us. */
const char *rs_launcher_starter(void);
/* The user's ssh and its options, as words. */
const struct rs_spool *rs_launcher_ssh(void);

/* Sets this process's variables for the launcher. Says why if it fails. */
bool rs_launcher_prepare(void);

#endif
