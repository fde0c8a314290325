/* Reports that were made elsewhere. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cli/status/status.h"

enum { KEY_SIZE = 384 };

/* NOLINTNEXTLINE(misc-no-recursion): the parser limits the depth */
void rs_status_make_plain(json_t *value)
{
    json_t *item;

    if (json_is_string(value)) {
        json_t *plain = rs_report_text(json_string_value(value));
        json_string_set(value, json_string_value(plain));
        json_decref(plain);
    }
    rs_json_each(item, value)
        rs_status_make_plain(item);
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
        rs_status_make_plain(json_object_iter_value(at));
}

/* Containers can share both a host's name and a process ID, but then differ in the rank. */
static void keep(json_t *known, json_t *process)
{
    char key[KEY_SIZE];

    snprintf(key, sizeof key, "%lld %lld %lld %.128s %.128s", rs_status_user(process),
             rs_report_number(process, "pid"), rs_report_number(process, "rank"),
             rs_status_text(process, "host"), rs_status_text(process, "process"));
    json_object_set(known, key, process);
}

static bool take_report(json_t *processes, json_t *report, const char *source)
{
    json_t *process;

    if (strcmp(rs_status_text(report, "command"), "status") != 0 ||
        rs_report_number(report, "version") != RS_REPORT_VERSION) {
        rs_cli_say("%s is not what this version's 'ripstop status --json' prints", source);
        return false;
    }
    rs_status_make_plain(report);
    rs_json_each(process, json_object_get(report, "processes"))
        if (json_is_object(process))
            json_array_append(processes, process);
    return true;
}

static bool has_more(FILE *reports)
{
    int next;

    while ((next = getc(reports)) > 0 && strchr(" \t\r\n", next))
        continue;
    return ungetc(next, reports) != EOF;
}

bool rs_status_read(json_t *processes, FILE *reports, const char *source)
{
    bool good = true;

    for (unsigned count = 1; good && has_more(reports); count++) {
        json_error_t error;
        json_t *report = json_loadf(reports, JSON_DISABLE_EOF_CHECK, &error);

        if (!report) {
            rs_plain_text(error.text, sizeof error.text, error.text, strlen(error.text));
            rs_cli_say("report %u of %s is not JSON: %s", count, source, error.text);
        }
        good = report && take_report(processes, report, source);
        json_decref(report);
    }
    if (good && ferror(reports))
        rs_cli_say("cannot read %s: %s", source, strerror(errno));
    return good && !ferror(reports);
}

void rs_status_drop_repeats(json_t *processes)
{
    json_t *known = json_object(), *process;

    rs_json_each(process, processes)
        keep(known, process);
    json_array_clear(processes);
    for (void *at = json_object_iter(known); at; at = json_object_iter_next(known, at))
        json_array_append(processes, json_object_iter_value(at));
    json_decref(known);
}
