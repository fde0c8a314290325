#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/common/cli.h"
#include "cli/common/paths.h"

static int become_helper(const char *helper, char **argv)
{
    char self[PATH_MAX], path[PATH_MAX];

    /* argv[-1] is this program's own name. */
    if (realpath("/proc/self/exe", self) && rs_path_beside(self, helper, path)) {
        execv(path, argv - 1);
        helper = path;
    }
    rs_cli_say("cannot run %s: %s; bin and libexec must be installed side by side", helper,
               strerror(errno));
    return RS_EXIT_CANNOT_EXECUTE;
}

/* The subcommands that use libfabric are a second program. Loading libfabric can take 0.2 s, which
 * `ripstop run` would otherwise add to the start of every rank. */
static int delegate(char **argv)
{
    return become_helper("../libexec/ripstop-tools", argv);
}

int rs_cli_launch(char **argv)
{
    argv[0] = "launch";
    return become_helper("../libexec/ripstop-launch", argv);
}

static const struct command {
    const char *name;
    const char *summary;
    int (*run)(char **argv);
} commands[] = {
    {"launch", "Run a whole MPI job on Ripstop, with its launcher's connections", rs_cli_launch},
    {"run", "Run one rank of an MPI or libfabric program on Ripstop", rs_cli_run},
    {"info", "Show what Ripstop can use on this host", delegate},
    {"check", "Test the network between every pair of a job's members", delegate},
    {"status", "Show what running processes wait for, and how their peers are", delegate},
    {"bench", "Measure latency, rate and bandwidth between two members", delegate},
    {"keygen", "Write a job key, under which traffic is encrypted", rs_cli_keygen},
};

static void print_help(FILE *out)
{
    fputs("Usage: ripstop COMMAND [ARG...]\n"
          "       ripstop --help | --version\n"
          "\n"
          "Ripstop is a libfabric provider that carries MPI over shared memory and TCP.\n"
          "\n"
          "Commands:\n",
          out);
    for (size_t i = 0; i < rs_countof(commands); i++)
        fprintf(out, "  %-8s %s\n", commands[i].name, commands[i].summary);
    fputs("\n"
          "Examples:\n"
          "  ripstop launch mpirun --host a:4,b:4 ./app\n"
          "  mpirun -n 2 ripstop run ./app\n"
          "\n"
          "'ripstop COMMAND --help' describes a command.\n",
          out);
}

static int dispatch(char **argv)
{
    const char *name = argv[0];

    if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0) {
        print_help(stdout);
        return RS_EXIT_OK;
    }
    if (strcmp(name, "--version") == 0) {
        puts("ripstop " RS_CLI_VERSION);
        return RS_EXIT_OK;
    }
    for (size_t i = 0; i < rs_countof(commands); i++)
        if (strcmp(name, commands[i].name) == 0)
            return commands[i].run(argv);
    rs_cli_say("unknown command \"%s\"; see 'ripstop --help'", name);
    return RS_EXIT_USAGE;
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        print_help(stderr);
        return RS_EXIT_USAGE;
    }
    rs_cli_exit(dispatch(argv + 1));
}
