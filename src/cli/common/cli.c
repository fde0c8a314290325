#include "cli/common/cli.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void rs_cli_say(const char *format, ...)
{
    char message[2 * PATH_MAX];
    va_list arguments;

    va_start(arguments, format);
    /* NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): it overlooks the va_start. */
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    fprintf(stderr, "ripstop: %s\n", message);
}

void rs_cli_exit(int status)
{
    if (fflush(stdout) == 0 && !ferror(stdout))
        exit(status);
    rs_cli_say("cannot write to standard output");
    exit(RS_EXIT_FAILURE);
}
