#include "cli/cli.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>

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
