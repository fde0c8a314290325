/* What the subcommands in ripstop-tools share: the provider, and ways to print. */
#ifndef RS_CLI_TOOLS_TOOL_H
#define RS_CLI_TOOLS_TOOL_H

#include <jansson.h>

#include "cli/common/cli.h"
#include "cli/common/options.h"

enum {
    /* Of every JSON report. It rises only when a field goes or changes its meaning. */
    RS_REPORT_VERSION = 1,
    /* For check, whose status 1 is a result. */
    RS_EXIT_COULD_NOT_RUN = 3,
};

#define rs_json_each(item, array) \
    for (size_t item##_index = 0; ((item) = json_array_get(array, item##_index)); item##_index++)

/* argv[0] is the subcommand's name, and the result is an exit status. */
int rs_tool_info(char **argv);
int rs_tool_check(char **argv);
int rs_tool_bench(char **argv);
int rs_tool_status(char **argv);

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
/* A field's value, or NULL, 0 and false if it is missing or of another type. */
const char *rs_report_string(const json_t *object, const char *key);
long long rs_report_number(const json_t *object, const char *key);
bool rs_report_holds(const json_t *object, const char *key);
/* Prints it on one line, and releases it. */
void rs_report_print(json_t *report);

#endif
