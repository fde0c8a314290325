#include "job/error.h"

#include <ripstop/job.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/log.h"

static _Thread_local char latest[RS_JOB_ERROR_SIZE];

const char *ripstop_job_error(void)
{
    return latest;
}

void rs_job_explain(const char *format, ...)
{
    char text[RS_JOB_ERROR_SIZE];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    rs_plain_text(latest, sizeof latest, text, strlen(text));
}

size_t rs_ranks_text(const bool *marked, size_t size, char text[RS_RANKS_TEXT_SIZE])
{
    enum { RUNS_MOST = 6 };
    size_t count = 0, named = 0, runs = 0;

    for (size_t rank = 0; rank < size; rank++)
        count += marked[rank];
    snprintf(text, RS_RANKS_TEXT_SIZE, count == 1 ? "rank" : "ranks");
    for (size_t rank = 0; rank < size && runs < RUNS_MOST; rank++) {
        size_t first = rank;

        if (!marked[rank])
            continue;
        while (rank + 1 < size && marked[rank + 1])
            rank++;
        rs_append(text, RS_RANKS_TEXT_SIZE, "%s %zu", runs++ ? "," : "", first);
        if (rank > first)
            rs_append(text, RS_RANKS_TEXT_SIZE, "-%zu", rank);
        named += rank - first + 1;
    }
    if (named < count)
        rs_append(text, RS_RANKS_TEXT_SIZE, " and %zu more", count - named);
    return count;
}
