#include <stdio.h>
#include <string.h>

#include "cli/cli.h"

static const struct command {
    const char *name;
    const char *summary;
    int (*run)(int argc, char **argv);
} commands[] = {
    {"run", "Run one rank of an MPI or libfabric program on Ripstop", rs_cli_run},
    {"info", "Show what Ripstop can use on this host", rs_cli_delegate},
    {"check", "Test the network between every pair of a job's members", rs_cli_delegate},
    {"status", "Show what running processes wait for, and how their peers are", rs_cli_delegate},
    {"bench", "Measure latency, rate and bandwidth between two members", rs_cli_delegate},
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
          "Example:\n"
          "  mpirun -n 2 ripstop run ./app\n"
          "\n"
          "'ripstop COMMAND --help' describes a command.\n",
          out);
}

static int dispatch(int argc, char **argv)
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
            return commands[i].run(argc, argv);
    rs_cli_say("unknown command \"%s\"; see 'ripstop --help'", name);
    return RS_EXIT_USAGE;
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        print_help(stderr);
        return RS_EXIT_USAGE;
    }
    int status = dispatch(argc - 1, argv + 1);

    if (fflush(stdout) != 0) {
        perror("ripstop: standard output");
        return RS_EXIT_FAILURE;
    }
    return status;
}
