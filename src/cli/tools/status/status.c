/* ripstop status: its options, and one look or many. */
#include "cli/tools/status/status.h"

#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/config/parse.h"
#include "cli/cli.h"

static const char help[] =
    "Usage: ripstop status [PID] [--watch] [--interval TIME] [--timeout TIME] [--json]\n"
    "\n"
    "Shows what your processes on this host are doing on Ripstop, or one of them: each\n"
    "peer's state, links and traffic, the oldest receives that wait, and the oldest\n"
    "messages that no receive has taken. A process may be hung or busy.\n"
    "\n"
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
    "  ssh node7 ripstop status --json\n";

struct request {
    pid_t pid;
    bool watch, json;
    rs_time interval, timeout;
};

/* False with the status to exit with. */
static bool parse(char **argv, struct request *request, int *status)
{
    *status = RS_EXIT_USAGE;
    for (char **word = argv + 1; *word; word++) {
        uint64_t pid;
        if (!strcmp(*word, "--help") || !strcmp(*word, "-h")) {
            fputs(help, stdout);
            *status = RS_EXIT_OK;
            return false;
        }
        if (!strcmp(*word, "--watch")) {
            request->watch = true;
        } else if (!strcmp(*word, "--json")) {
            request->json = true;
        } else if (!strcmp(*word, "--interval") || !strcmp(*word, "--timeout")) {
            rs_time *time = !strcmp(*word, "--interval") ? &request->interval : &request->timeout;
            if (!rs_tool_duration(word[0], word[1] ? word[1] : "", time))
                return false;
            word++;
        } else if (!request->pid && rs_parse_count(*word, &pid) && pid > 0 && pid <= INT32_MAX) {
            request->pid = (pid_t)pid;
        } else {
            rs_cli_say("unexpected argument %s; see 'ripstop status --help'", *word);
            return false;
        }
    }
    return true;
}

static void print(const struct request *request, json_t *processes, bool first)
{
    if (request->json) {
        json_t *report = rs_report_new("status");
        json_object_set(report, "processes", processes);
        rs_report_print(report);
        return;
    }
    if (request->watch && isatty(STDOUT_FILENO) && rs_tool_colour())
        fputs("\033[H\033[J", stdout);
    else if (!first)
        puts("\n---\n");
    rs_status_show(processes);
}

static int judge(const struct request *request, const json_t *processes)
{
    for (size_t i = 0; i < json_array_size(processes); i++)
        if (json_object_get(json_array_get(processes, i), "error"))
            return RS_EXIT_FAILURE;
    if (json_array_size(processes) > 0)
        return RS_EXIT_OK;
    if (request->pid)
        rs_cli_say("process %d is not yours, or has no Ripstop domain open", request->pid);
    else
        rs_cli_say("none of your processes on this host has a Ripstop domain open");
    return RS_EXIT_FAILURE;
}

int rs_tool_status(char **argv)
{
    struct request request = {.interval = RS_SECOND, .timeout = 2 * RS_SECOND};
    int status;

    if (!parse(argv, &request, &status))
        return status;
    for (bool first = true;; first = false) {
        json_t *processes = rs_status_ask(request.pid, request.timeout);
        bool none = json_array_size(processes) == 0;

        if (!processes)
            return RS_EXIT_FAILURE;
        if (first || !none)
            print(&request, processes, first);
        status = first || !none ? judge(&request, processes) : RS_EXIT_OK;
        json_decref(processes);
        if (!request.watch || none || fflush(stdout) != 0)
            return status;
        nanosleep(&(struct timespec){(time_t)(request.interval / RS_SECOND),
                                     (long)(request.interval % RS_SECOND)},
                  NULL);
    }
}
