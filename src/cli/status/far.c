/* The other hosts of the jobs that were launched from this one. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/net/desk.h"
#include "base/os/clock.h"
#include "cli/launch/gather.h"
#include "cli/status/status.h"

/* The flags and type of a listening stream socket in /proc/net/unix. */
#define LISTENING " 00010000 0001 "

static void add_host(json_t *processes, const char *host, char *text)
{
    FILE *reports = *text ? fmemopen(text, strlen(text), "r") : NULL;

    if (!reports || !rs_status_read(processes, reports, "a host's answer"))
        json_array_append_new(processes, json_pack("{s:o, s:s}", "host", rs_report_text(host),
                                                   "error", "the host did not report in time"));
    if (reports)
        fclose(reports);
}

static void ask_desk(json_t *processes, const char *desk)
{
    struct rs_desk_answer answer;
    rs_time deadline = rs_now() + RS_GATHER_PATIENCE + RS_SECOND;
    size_t first = json_array_size(processes);

    if (rs_desk_ask(desk, RS_DESK_STATUS, NULL, 0, deadline, &answer) == -ETIMEDOUT)
        json_array_append_new(processes, json_pack("{s:i, s:s}", "pid", answer.pid, "error",
                                                   "this 'ripstop launch' did not list its hosts"));
    for (size_t at = 0; at < answer.size;) {
        const char *host = answer.bytes + at;

        at = rs_min(at + strlen(host) + 1, answer.size);
        add_host(processes, host, answer.bytes + at);
        at += strlen(answer.bytes + at) + 1;
    }
    /* Another user speaks only for that user's processes, whatever the answer claims. */
    for (size_t i = first; answer.user != geteuid() && i < json_array_size(processes); i++)
        json_object_set_new(json_array_get(processes, i), "user", json_integer(answer.user));
    free(answer.bytes);
}

/* The table is read whole first: asking adds sockets to it, which would make lines repeat. */
void rs_status_add_far_hosts(json_t *processes)
{
    FILE *file = fopen("/proc/net/unix", "re");
    char *table = NULL;
    size_t room = 0;

    if (!file)
        return;
    for (char *rest = getdelim(&table, &room, '\0', file) > 0 ? table : NULL; rest;) {
        const char *line = strsep(&rest, "\n");
        const char *desk = strstr(line, " " RS_DESK_PREFIX);

        if (desk && strstr(line, LISTENING))
            ask_desk(processes, desk + 1);
    }
    free(table);
    fclose(file);
    rs_status_drop_repeats(processes);
}
