#include "support/log.h"

#include <fcntl.h>
#include <regex.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/check.h"

enum { SHOWN_MOST = 16384 };

static int log_fd = -1;

void log_open(void)
{
    if (log_fd >= 0)
        close(log_fd);
    log_fd = memfd_create("stderr", MFD_CLOEXEC);
    CHECK(log_fd >= 0);
    CHECK_OK(fcntl(log_fd, F_SETFL, O_APPEND));
}

void log_capture(void)
{
    CHECK_EQ(dup2(log_fd, STDERR_FILENO), STDERR_FILENO);
}

static char *read_all(void)
{
    struct stat status;
    CHECK_OK(fstat(log_fd, &status));
    char *text = calloc((size_t)status.st_size + 1, 1);
    CHECK(text);
    CHECK_EQ(pread(log_fd, text, (size_t)status.st_size, 0), status.st_size);
    return text;
}

/* In a long log, the lines that name links would bury the first sign of trouble. */
void log_show(void)
{
    char *text = read_all(), *rest;
    bool is_long = strlen(text) > SHOWN_MOST;
    size_t shown = 0;
    for (char *line = strtok_r(text, "\n", &rest); line && shown < SHOWN_MOST;
         line = strtok_r(NULL, "\n", &rest))
        if (!is_long || strncmp(line, "ripstop[", 8) != 0 ||
            !(strstr(line, " over ") || strstr(line, " rail ")))
            shown += (size_t)fprintf(stderr, "%s\n", line);
    free(text);
}

static size_t count_in(char *text, const char *pattern)
{
    regex_t regex;
    CHECK_OK(regcomp(&regex, pattern, REG_EXTENDED | REG_NOSUB));
    size_t count = 0;
    for (char *line = text, *end; (end = strchr(line, '\n')); line = end + 1) {
        *end = '\0';
        count += regexec(&regex, line, 0, NULL, 0) == 0;
        *end = '\n';
    }
    regfree(&regex);
    return count;
}

size_t log_count(const char *format, ...)
{
    char pattern[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(pattern, sizeof pattern, format, arguments);
    va_end(arguments);
    char *text = read_all();
    size_t count = count_in(text, pattern);
    free(text);
    return count;
}

size_t log_count_complaints(void)
{
    char *text = read_all();
    size_t count = count_in(text, "^ripstop\\[") -
                   count_in(text, "^ripstop\\[[^]]*\\]: peer [^ ]+ ((resumed )?over|rail) ") -
                   count_in(text, "^ripstop\\[.*: the connection is up ");
    free(text);
    return count;
}
