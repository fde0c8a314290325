/* ripstop-tools, which the command runs for the subcommands that use libfabric. */
#include <stdio.h>
#include <string.h>

#include "cli/cli.h"
#include "cli/tools/tool.h"

static const struct {
    const char *name;
    int (*run)(char **argv);
} tools[] = {{"info", rs_tool_info},
             {"check", rs_tool_check},
             {"bench", rs_tool_bench},
             {"status", rs_tool_status}};

int main(int argc, char **argv)
{
    for (size_t i = 0; argc > 1 && i < rs_countof(tools); i++) {
        if (strcmp(argv[1], tools[i].name) != 0)
            continue;
        int status = tools[i].run(argv + 1);

        if (fflush(stdout) == 0 && !ferror(stdout))
            return status;
        rs_cli_say("cannot write to standard output");
        return RS_EXIT_FAILURE;
    }
    rs_cli_say("this is a part of the ripstop command; see 'ripstop --help'");
    return RS_EXIT_USAGE;
}
