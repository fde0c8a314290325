/* ripstop-tools, which the command runs for the subcommands that use libfabric. */
#include <string.h>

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
    for (size_t i = 0; argc > 1 && i < rs_countof(tools); i++)
        if (strcmp(argv[1], tools[i].name) == 0)
            rs_cli_exit(tools[i].run(argv + 1));
    rs_cli_say("this is a part of the ripstop command; see 'ripstop --help'");
    return RS_EXIT_USAGE;
}
