/* The other hosts of the jobs that were launched from this one. */
#include <stdio.h>
#include <string.h>

#include "cli/launch/gather.h"
#include "cli/status/status.h"

static bool merge_text(json_t *processes, const char *text)
{
    FILE *reports = text && *text ? fmemopen((void *)text, strlen(text), "r") : NULL;
    bool good = reports && rs_status_merge(processes, reports, "a host's answer");

    if (reports)
        fclose(reports);
    return good;
}

static void take(void *processes, const struct rs_far_status *far)
{
    if (!far->host)
        json_array_append_new(processes, json_pack("{s:i, s:s}", "pid", far->hub, "error",
                                                   "this 'ripstop launch' did not list its hosts"));
    else if (!merge_text(processes, far->json))
        json_array_append_new(processes, json_pack("{s:o, s:s}", "host", rs_report_text(far->host),
                                                   "error", "the host did not report in time"));
}

void rs_status_add_far_hosts(json_t *processes)
{
    rs_launch_gather(take, processes);
}
