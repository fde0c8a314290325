#include "core/gather.h"

/* Against the few microseconds that a send costs, and that gathering saves each time. */
#define PROMPT (25 * RS_MICROSECOND)
#define LONGEST_HOLD (100 * RS_MICROSECOND)

/* One late poll may be an interrupt or another process; a few are a habit. */
enum { LATE_WEIGHT = 8, LATENESS_MOST = 20, PROBATION = 16 };

static void note_delay(struct rs_gather *gather)
{
    gather->lateness += LATE_WEIGHT;
    if (gather->lateness > LATENESS_MOST) {
        gather->lateness = LATENESS_MOST;
        gather->probation = PROBATION;
    }
}

static bool is_prompt(struct rs_gather *gather, rs_time now)
{
    unsigned gaps = gather->untimed + 1;

    gather->untimed = 0;
    return gather->last_send && now - gather->last_send < gaps * PROMPT;
}

bool rs_gather_sent(struct rs_gather *gather, rs_time now, bool holding)
{
    bool prompt = is_prompt(gather, now);

    if (gather->held_since && !prompt)
        note_delay(gather);
    /* A stream of sends with no poll between is worth gathering too. */
    if (prompt && gather->probation > 0 && ++gather->run == RS_GATHER_LONG_RUN)
        gather->probation = 0;
    gather->last_send = now;
    if (holding && !gather->held_since)
        gather->held_since = now;
    return holding && (now - gather->held_since >= LONGEST_HOLD || gather->probation > 0);
}

void rs_gather_wrote(struct rs_gather *gather, rs_time now, bool holding)
{
    gather->last_send = now;
    if (!holding)
        gather->held_since = 0;
}

void rs_gather_polled(struct rs_gather *gather, rs_time now)
{
    bool prompt = is_prompt(gather, now);

    if (gather->probation > 0)
        gather->probation = prompt ? gather->probation - 1 : PROBATION;
    else if (gather->held_since && !prompt)
        note_delay(gather);
    else if (gather->held_since && gather->lateness > 0)
        gather->lateness--;
    gather->last_send = 0;
    gather->held_since = 0;
    gather->run = 0;
}
