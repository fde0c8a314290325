#include "cli/launch/gather.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/net/desk.h"
#include "base/os/clock.h"

/* The flags and type of a listening stream socket in /proc/net/unix. */
#define LISTENING " 00010000 0001 "

typedef void taker(void *context, const struct rs_far_status *status);

static void ask(const char *desk, taker *take, void *context)
{
    struct rs_desk_answer answer;
    rs_time deadline = rs_now() + RS_GATHER_PATIENCE + RS_SECOND;

    if (rs_desk_ask(desk, RS_DESK_STATUS, NULL, 0, deadline, &answer) == -ETIMEDOUT)
        take(context, &(struct rs_far_status){.hub = answer.pid});
    for (size_t at = 0; at < answer.size;) {
        const char *host = answer.bytes + at;

        at = rs_min(at + strlen(host) + 1, answer.size);

        const char *json = answer.bytes + at;
        at += strlen(json) + 1;
        take(context, &(struct rs_far_status){answer.pid, host, *json ? json : NULL});
    }
    free(answer.bytes);
}

/* The table is read whole first: asking adds sockets to it, which would make lines repeat. */
void rs_launch_gather(taker *take, void *context)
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
            ask(desk + 1, take, context);
    }
    free(table);
    fclose(file);
}
