#include "cli/tools/tool.h"

#include <ripstop/job.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/os/clock.h"
#include "base/text.h"
#include "cli/common/environment.h"
#include "cli/common/paths.h"

#define PROGRESS_PAUSE_ON_TERMINAL (100 * RS_MILLISECOND)
#define PROGRESS_PAUSE_IN_LOG (5 * RS_SECOND)

enum { COLUMNS = 80 };

bool rs_tool_use_ripstop(void)
{
    char folder[PATH_MAX];

    return rs_path_of_provider_folder(folder) && rs_environment_prepare(folder, RS_MPI_NONE, false);
}

bool rs_tool_job_ok(int result)
{
    if (result) {
        rs_tool_progress_end();
        rs_cli_say("%s", ripstop_job_error());
    }
    return result == 0;
}

void *rs_tool_calloc(size_t count, size_t size)
{
    void *memory = calloc(rs_max(count, 1), size);

    if (!memory) {
        rs_cli_say("out of memory");
        exit(RS_EXIT_COULD_NOT_RUN);
    }
    return memory;
}

/* mpirun gives each rank a pseudo-terminal even when its own output goes to a file. That one has
 * no size. */
static bool is_capable_terminal(int fd)
{
    const char *kind = getenv("TERM");
    struct winsize size;

    return ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 &&
           !(kind && strcmp(kind, "dumb") == 0);
}

static bool is_set(const char *variable)
{
    const char *value = getenv(variable);

    return value && *value;
}

bool rs_tool_colour(void)
{
    return !is_set("NO_COLOR") && (is_set("FORCE_COLOR") || is_capable_terminal(STDOUT_FILENO));
}

static rs_time last_progress;
static bool progress_is_on_screen;

void rs_tool_progress(const char *format, ...)
{
    bool terminal = is_capable_terminal(STDERR_FILENO);
    rs_time now = rs_now();
    char text[COLUMNS];
    va_list arguments;

    if (last_progress == 0 && !terminal)
        last_progress = now;
    if (now - last_progress < (terminal ? PROGRESS_PAUSE_ON_TERMINAL : PROGRESS_PAUSE_IN_LOG))
        return;
    last_progress = now;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, terminal ? "\r%s\033[K" : "ripstop: %s\n", text);
    progress_is_on_screen = terminal;
}

void rs_tool_progress_end(void)
{
    if (progress_is_on_screen)
        fputs("\r\033[K", stderr);
    progress_is_on_screen = false;
}

void rs_tool_paragraph(const char *lead, const char *text)
{
    size_t indent = strlen(lead), column = indent;

    fputs(lead, stdout);
    for (size_t length; (length = strcspn(text, " ")) > 0; text += strspn(text, " ")) {
        if (column > indent && column + 1 + length > COLUMNS) {
            printf("\n%*s", (int)indent, "");
            column = indent;
        }
        printf("%s%.*s", column > indent ? " " : "", (int)length, text);
        column += length + (column > indent);
        text += length;
    }
    putchar('\n');
}

static void *allocate_for_json(size_t size)
{
    return rs_tool_calloc(1, size);
}

json_t *rs_report_new(const char *command)
{
    /* So that no report is ever printed with a part left out. */
    json_set_alloc_funcs(allocate_for_json, free);
    return json_pack("{s:i, s:s}", "version", RS_REPORT_VERSION, "command", command);
}

json_t *rs_report_text(const char *text)
{
    char plain[PATH_MAX];

    rs_plain_text(plain, sizeof plain, text, strlen(text));
    return json_string(plain);
}

const char *rs_report_string(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

long long rs_report_number(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

bool rs_report_holds(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

void rs_report_print(json_t *report)
{
    json_dumpf(report, stdout, JSON_COMPACT | JSON_REAL_PRECISION(4));
    putchar('\n');
    json_decref(report);
}
