#include "support/check.h"

#include <inttypes.h>
#include <rdma/fi_errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static _Thread_local char current_case[200];

void trying(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(current_case, sizeof current_case, format, arguments);
    va_end(arguments);
}

void fail_at(struct place place, const char *format, ...)
{
    char message[2000];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    dprintf(STDERR_FILENO, "%s:%d: process %d: %s%s%s\n", place.file, place.line, getpid(), message,
            *current_case ? "; trying " : "", current_case);
    _exit(1);
}

void check_equal_at(struct place place, const char *what, int64_t got, int64_t wanted)
{
    if (got == wanted)
        return;
    if (got < 0 && got > -1000)
        fail_at(place, "%s is %" PRId64 " (%s), not %" PRId64, what, got, fi_strerror((int)-got),
                wanted);
    fail_at(place, "%s is %" PRId64 " (%#" PRIx64 "), not %" PRId64 " (%#" PRIx64 ")", what, got,
            (uint64_t)got, wanted, (uint64_t)wanted);
}

void check_at_most_at(struct place place, const char *what, double got, double most)
{
    if (got > most)
        fail_at(place, "%s is %.10g, more than %.10g", what, got, most);
}

void check_text_at(struct place place, const char *text, const char *part)
{
    if (!text || !strstr(text, part))
        fail_at(place, "\"%s\" is not in \"%s\"", part, text ? text : "");
}

void skip_because(const char *reason)
{
    dprintf(STDOUT_FILENO, "skipped: %s\n", reason);
    _exit(EXIT_SKIPPED);
}
