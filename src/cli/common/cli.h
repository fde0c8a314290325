/* The ripstop command: what its subcommands share. */
#ifndef RS_CLI_COMMON_CLI_H
#define RS_CLI_COMMON_CLI_H

#include "base/util.h"

enum rs_exit {
    RS_EXIT_OK = 0,
    RS_EXIT_FAILURE = 1,
    RS_EXIT_USAGE = 2,
    /* As a shell has them. */
    RS_EXIT_CANNOT_EXECUTE = 126,
    RS_EXIT_NOT_FOUND = 127,
};

/* Prints "ripstop: MESSAGE" on stderr in one write, so that the lines of many ranks do not mix. */
void rs_cli_say(const char *format, ...) RS_PRINTF(1, 2);

/* Ends the command, with RS_EXIT_FAILURE if its output could not be written. */
_Noreturn void rs_cli_exit(int status);

/* Subcommands. argv[0] is the subcommand's name, and the result is an exit status. */
int rs_cli_launch(char **argv);
int rs_cli_run(char **argv);
int rs_cli_keygen(char **argv);

#endif
