/* What info, check and bench share: options, the provider, and ways to print. */
#ifndef RS_CLI_TOOLS_TOOL_H
#define RS_CLI_TOOLS_TOOL_H

#include <jansson.h>

#include "base/config/settings.h"

enum {
    /* Of every JSON report. It rises only when a field goes or changes its meaning. */
    RS_REPORT_VERSION = 1,
    /* For check, whose status 1 is a result. */
    RS_EXIT_COULD_NOT_RUN = 3,
};

/* argv[0] is the subcommand's name, and the result is an exit status. */
int rs_tool_info(char **argv);
int rs_tool_check(char **argv);
int rs_tool_bench(char **argv);
int rs_tool_status(char **argv);

/* An option is a switch if it has a `flag`, and otherwise takes a value. */
struct rs_option {
    const char *name;
    bool *flag;
    const char **value;
};

/* Takes the arguments of the subcommand in argv[0]: the options, which end at one with no name,
 * --help, and every setting. Returns false with the status to exit with, having printed the help or
 * said what is wrong. */
bool rs_tool_parse(char **argv, const struct rs_option *options, const char *help,
                   struct rs_settings *settings, int *status);

/* These leave the result alone for a NULL text. For a bad one they say so and return false. */
bool rs_tool_duration(const char *option, const char *text, rs_time *duration);
bool rs_tool_size(const char *option, const char *text, size_t most, size_t *size);

/* Points libfabric at the provider installed with this command, or says why it cannot. */
bool rs_tool_use_ripstop(void);

/* Passes on a result of the job library as true for success, saying what went wrong. */
bool rs_tool_job_ok(int result);

/* calloc for a command, which has nothing better to do without memory than to say so and exit. */
void *rs_tool_calloc(size_t count, size_t size) __attribute__((returns_nonnull));

/* Only on a terminal. NO_COLOR and FORCE_COLOR overrule that. */
bool rs_tool_colour(void);

/* On a terminal, replaces the previous report. Elsewhere it prints one every few seconds. */
void rs_tool_progress(const char *format, ...) RS_PRINTF(1, 2);
void rs_tool_progress_end(void);

/* Prints a paragraph folded to 80 columns. Later lines are indented as far as the lead is long. */
void rs_tool_paragraph(const char *lead, const char *text);

/* A report with its version and the command's name. */
json_t *rs_report_new(const char *command);
/* A JSON string, with ? for each byte that is not printable ASCII. */
json_t *rs_report_text(const char *text);
/* Prints it on one line, and releases it. */
void rs_report_print(json_t *report);

#endif
