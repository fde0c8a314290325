/* The subcommands that use libfabric are a second program. Loading libfabric can take 0.2 s, which
 * `ripstop run` would otherwise add to the start of every rank. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/paths.h"

#define TOOLS "../libexec/ripstop-tools"

int rs_cli_delegate(int argc RS_UNUSED, char **argv)
{
    char self[PATH_MAX], tools[PATH_MAX] = TOOLS;

    /* argv[-1] is this program's own name. */
    if (realpath("/proc/self/exe", self) && rs_path_beside(self, TOOLS, tools))
        execv(tools, argv - 1);
    rs_cli_say("cannot run %s: %s; bin and libexec must be installed side by side", tools,
               strerror(errno));
    return RS_EXIT_CANNOT_EXECUTE;
}
