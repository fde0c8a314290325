/* ripstop status: its options, and one look or many. */
#include "cli/status/status.h"

#include <stdio.h>
#include <unistd.h>

#include "base/config/parse.h"
#include "base/os/clock.h"

static const char help[] =
    "Usage: ripstop status [PID] [OPTION...]\n"
    "\n"
    "Shows what your processes on this host are doing on Ripstop, or one of them: each\n"
    "peer's state, links and traffic, the oldest receives that wait, and the oldest\n"
    "messages that no receive has taken. A process may be hung or busy.\n"
    "\n"
    "  --events         Also show recent events: states, links and their causes\n"
    "  --watch          Look again and again, until no process is left\n"
    "  --interval TIME  Between looks (default 1s)\n"
    "  --timeout TIME   For each process to answer (default 2s)\n"
    "  --json           Print each look as one line of JSON\n"
    "\n"
    "Exit status: 0; 1 if there is no such process, or one does not answer; 2 for misuse.\n"
    "\n"
    "Examples:\n"
    "  ripstop status\n"
    "  ripstop status 4711 --watch\n"
    "  ripstop status --events\n"
    "  ssh node7 ripstop status --json\n";

struct status_arguments {
    pid_t pid;
    bool events, watch, json;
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
                    {"--json", .flag = &arguments->json}},
        .help = help,
        .operand = &process,
    };

    rs_options_parse(argv, &syntax);
    if (process && !(rs_parse_count(process, &pid) && pid > 0 && pid <= INT32_MAX)) {
        rs_cli_say("unexpected argument %s; see 'ripstop status --help'", process);
        return false;
    }
    arguments->pid = (pid_t)pid;
    return true;
}

static void print(const struct status_arguments *arguments, json_t *processes, bool first)
{
    for (size_t i = 0; !arguments->events && i < json_array_size(processes); i++) {
        json_object_del(json_array_get(processes, i), "event_count");
        json_object_del(json_array_get(processes, i), "events");
    }
    if (arguments->json) {
        json_t *report = rs_report_new("status");
        json_object_set(report, "processes", processes);
        rs_report_print(report);
        return;
    }
    if (arguments->watch && isatty(STDOUT_FILENO) && rs_tool_colour())
        fputs("\033[H\033[J", stdout);
    else if (!first)
        puts("\n---\n");
    rs_status_show(processes);
}

static int judge(const struct status_arguments *arguments, const json_t *processes)
{
    for (size_t i = 0; i < json_array_size(processes); i++)
        if (json_object_get(json_array_get(processes, i), "error"))
            return RS_EXIT_FAILURE;
    if (json_array_size(processes) > 0)
        return RS_EXIT_OK;
    if (arguments->pid)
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
        json_t *processes = rs_status_ask(arguments.pid, arguments.timeout);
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
