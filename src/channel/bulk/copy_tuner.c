#include "channel/bulk/copy_tuner.h"

enum {
    /* The best of a few samples counts, because the first warms caches and any may be preempted. */
    SAMPLES_EACH = 3,
    SAMPLES_PER_BOUT = 128,
    FIRST_BRACKET_MOST = 128 * RS_KIB,
    BRACKET_STEP = 8,
    /* A stream that never pauses is cut into samples of this much. */
    SAMPLE_BYTES_MOST = 64 * RS_MIB,
};

/* What the sender writes is left in the wrong cache, which the receiver pays for later. */
#define HANDICAP 1.1f

static unsigned bracket_of(size_t size)
{
    unsigned bracket = 0;

    for (size_t most = FIRST_BRACKET_MOST; size > most && bracket + 1 < RS_COPY_TUNER_BRACKETS;
         bracket++)
        most *= BRACKET_STEP;
    return bracket;
}

static void begin_sample(struct rs_copy_tuner *copy_tuner, size_t size, rs_time now)
{
    copy_tuner->bracket = bracket_of(size);

    const struct rs_bracket *bracket = &copy_tuner->brackets[copy_tuner->bracket];
    bool challenges = bracket->samples / SAMPLES_EACH == 1;
    copy_tuner->by_grants = bracket->chunks_won == challenges;
    copy_tuner->bytes = 0;
    copy_tuner->since = now;
}

static void end_sample(struct rs_copy_tuner *copy_tuner, rs_time now)
{
    struct rs_bracket *bracket = &copy_tuner->brackets[copy_tuner->bracket];
    float speed = (float)copy_tuner->bytes / (float)(now - copy_tuner->since + 1);
    float *best = &bracket->speeds[copy_tuner->by_grants];

    if (bracket->samples % SAMPLES_EACH == 0 || speed > *best)
        *best = speed;
    bracket->samples = (uint8_t)((bracket->samples + 1) % SAMPLES_PER_BOUT);
    if (bracket->samples == 2 * SAMPLES_EACH)
        bracket->chunks_won = bracket->speeds[false] * HANDICAP > bracket->speeds[true];
}

bool rs_copy_tuner_begin(struct rs_copy_tuner *copy_tuner, size_t size, rs_time now)
{
    if (copy_tuner->transfers++ == 0)
        begin_sample(copy_tuner, size, now);
    return copy_tuner->by_grants;
}

void rs_copy_tuner_end(struct rs_copy_tuner *copy_tuner, bool by_grants, size_t size, rs_time now)
{
    copy_tuner->transfers--;
    /* One that is left from an earlier sample would blur this one, which therefore starts anew. */
    if (by_grants == copy_tuner->by_grants) {
        copy_tuner->bytes += size;
        if (copy_tuner->transfers > 0 && copy_tuner->bytes < SAMPLE_BYTES_MOST)
            return;
        end_sample(copy_tuner, now);
    }
    begin_sample(copy_tuner, size, now);
}
