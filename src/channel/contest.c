#include "channel/contest.h"

enum {
    /* The best of a few spells counts, because the first warms caches and any may be preempted. */
    SPELLS_EACH = 3,
    SPELLS_PER_BOUT = 128,
    FIRST_BRACKET_MOST = 128 * RS_KIB,
    BRACKET_STEP = 8,
    /* A stream that never pauses is cut into spells of this much. */
    SPELL_BYTES_MOST = 64 * RS_MIB,
};

/* What the sender writes is left in the wrong cache, which the receiver pays for later. */
#define HANDICAP 1.1f

static unsigned bracket_of(size_t size)
{
    unsigned bracket = 0;

    for (size_t most = FIRST_BRACKET_MOST; size > most && bracket + 1 < RS_CONTEST_BRACKETS;
         bracket++)
        most *= BRACKET_STEP;
    return bracket;
}

static void begin_spell(struct rs_contest *contest, size_t size, rs_time now)
{
    contest->bracket = bracket_of(size);

    const struct rs_bracket *bracket = &contest->brackets[contest->bracket];
    bool challenges = bracket->spells / SPELLS_EACH == 1;
    contest->by_loans = bracket->chunks_won == challenges;
    contest->bytes = 0;
    contest->since = now;
}

static void end_spell(struct rs_contest *contest, rs_time now)
{
    struct rs_bracket *bracket = &contest->brackets[contest->bracket];
    float speed = (float)contest->bytes / (float)(now - contest->since + 1);
    float *best = &bracket->speeds[contest->by_loans];

    if (bracket->spells % SPELLS_EACH == 0 || speed > *best)
        *best = speed;
    bracket->spells = (uint8_t)((bracket->spells + 1) % SPELLS_PER_BOUT);
    if (bracket->spells == 2 * SPELLS_EACH)
        bracket->chunks_won = bracket->speeds[false] * HANDICAP > bracket->speeds[true];
}

bool rs_contest_begin(struct rs_contest *contest, size_t size, rs_time now)
{
    if (contest->transfers++ == 0)
        begin_spell(contest, size, now);
    return contest->by_loans;
}

void rs_contest_end(struct rs_contest *contest, bool by_loans, size_t size, rs_time now)
{
    contest->transfers--;
    /* One that is left from an earlier spell would blur this one, which therefore starts anew. */
    if (by_loans == contest->by_loans) {
        contest->bytes += size;
        if (contest->transfers > 0 && contest->bytes < SPELL_BYTES_MOST)
            return;
        end_spell(contest, now);
    }
    begin_spell(contest, size, now);
}
