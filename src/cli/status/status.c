/* ripstop status: its options, and one look or many. */
#include "cli/status/status.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/config/parse.h"
#include "base/os/clock.h"

static const char help[] =
    "Usage: ripstop status [PID] [OPTION...]\n"
    "\n"
    "Shows what your processes are doing on Ripstop, or one of them: each peer's state,\n"
    "links and traffic, the oldest receives that wait, and the oldest messages that no\n"
    "receive has taken. For a job that hangs it names the cause. Root sees all users.\n"
    "\n"
    "  --local          Only this host, without the other hosts of jobs launched here\n"
    "  --from FILE      Ask nobody, and merge the --json reports in FILE (- for stdin)\n"
    "  --events         Also show recent events: states, links and their causes\n"
    "  --watch          Look again and again, until no process is left\n"
    "  --interval TIME  Between looks (default 1s)\n"
    "  --timeout TIME   For each process to answer (default 2s)\n"
    "  --json           Print each look as one line of JSON\n"
    "  --prometheus     Print the counters in Prometheus's text format\n"
    "\n"
    "Exit status: 0; 1 if there is no such process, or one does not answer; 2 for misuse.\n"
    "\n"
    "Examples:\n"
    "  ripstop status\n"
    "  ripstop status 4711 --watch\n"
    "  ripstop status --events\n"
    "  pdsh -N -w node[1-8] ripstop status --json | ripstop status --from -\n";

struct status_arguments {
    pid_t pid;
    const char *from;
    bool events, watch, json, prometheus, local;
    rs_time interval, timeout;
};

static bool parse(char **argv, struct status_arguments *arguments)
{
    const char *process = NULL;
    uint64_t pid = 0;
    const struct rs_syntax syntax = {
        .options = {{"--events", .flag = &arguments->events},
                    {"--watch", .flag = &arguments->watch},
                    {"--interval", .duration = &arguments->interval},
                    {"--timeout", .duration = &arguments->timeout},
                    {"--json", .flag = &arguments->json},
                    {"--prometheus", .flag = &arguments->prometheus},
                    {"--local", .flag = &arguments->local},
                    {"--from", .text = &arguments->from}},
        .help = help,
        .operand = &process,
    };

    rs_options_parse(argv, &syntax);
    if (process && !(rs_parse_count(process, &pid) && pid > 0 && pid <= INT32_MAX)) {
        rs_cli_say("unexpected argument %s; see 'ripstop status --help'", process);
        return false;
    }
    arguments->pid = (pid_t)pid;
    if (arguments->from && (pid || arguments->watch || arguments->local)) {
        rs_cli_say("--from asks no process, so it goes without a PID, --watch and --local");
        return false;
    }
    if (arguments->prometheus && (arguments->json || arguments->watch || arguments->events)) {
        rs_cli_say("--prometheus goes without --json, --watch and --events");
        return false;
    }
    return true;
}

static json_t *read_reports(const char *path)
{
    bool is_stdin = strcmp(path, "-") == 0;
    FILE *file = is_stdin ? stdin : fopen(path, "re");

    if (!file) {
        rs_cli_say("cannot read %s: %s", path, strerror(errno));
        return NULL;
    }

    json_t *processes = json_array();
    bool good = rs_status_read(processes, file, is_stdin ? "standard input" : path);
    if (!is_stdin)
        fclose(file);
    rs_status_drop_repeats(processes);
    if (good)
        return processes;
    json_decref(processes);
    return NULL;
}

/* NULL after saying what went wrong. */
static json_t *look(const struct status_arguments *arguments)
{
    if (arguments->from)
        return read_reports(arguments->from);

    json_t *processes = rs_status_observe(arguments->pid, arguments->timeout);
    if (processes && !arguments->pid && !arguments->local)
        rs_status_add_far_hosts(processes);
    return processes;
}

static void print(const struct status_arguments *arguments, json_t *processes, bool first)
{
    for (size_t i = 0; !arguments->events && i < json_array_size(processes); i++) {
        json_object_del(json_array_get(processes, i), "event_count");
        json_object_del(json_array_get(processes, i), "events");
    }
    if (arguments->prometheus) {
        rs_status_show_metrics(processes);
        return;
    }

    json_t *report = rs_report_new("status"), *jobs = rs_status_diagnose(processes);
    json_object_set(report, "processes", processes);
    json_object_set_new(report, "jobs", jobs);
    if (arguments->json) {
        rs_report_print(report);
        return;
    }
    if (arguments->watch && isatty(STDOUT_FILENO) && rs_tool_colour())
        fputs("\033[H\033[J", stdout);
    else if (!first)
        puts("\n---\n");
    rs_status_show(processes, jobs);
    json_decref(report);
}

static int judge(const struct status_arguments *arguments, const json_t *processes)
{
    for (size_t i = 0; i < json_array_size(processes); i++)
        if (json_object_get(json_array_get(processes, i), "error"))
            return RS_EXIT_FAILURE;
    if (json_array_size(processes) > 0)
        return RS_EXIT_OK;
    if (arguments->from)
        rs_cli_say("the reports hold no process");
    else if (arguments->pid)
        rs_cli_say("process %d is not yours, or is not using Ripstop", arguments->pid);
    else
        rs_cli_say("none of your processes on this host is using Ripstop");
    return RS_EXIT_FAILURE;
}

int rs_tool_status(char **argv)
{
    struct status_arguments arguments = {.interval = RS_SECOND, .timeout = 2 * RS_SECOND};

    if (!parse(argv, &arguments))
        return RS_EXIT_USAGE;

    const struct timespec interval = rs_timespec(arguments.interval);
    for (bool first = true;; first = false) {
        json_t *processes = look(&arguments);
        bool none = json_array_size(processes) == 0;

        if (!processes)
            return RS_EXIT_FAILURE;
        if (first || !none)
            print(&arguments, processes, first);

        int status = first || !none ? judge(&arguments, processes) : RS_EXIT_OK;
        json_decref(processes);
        if (!arguments.watch || none || fflush(stdout) != 0)
            return status;
        nanosleep(&interval, NULL);
    }
}
