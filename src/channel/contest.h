/* Whether loans or chunks are faster to a local peer. It depends on the processor, the size, and
 * where the two run just now, so the way in use is challenged by the other from time to time.
 *
 * What is timed is a spell: transfers that overlap, all made one way. */
#ifndef RS_CHANNEL_CONTEST_H
#define RS_CHANNEL_CONTEST_H

#include "base/util.h"

enum { RS_CONTEST_BRACKETS = 4 };

/* All zeros favours loans. */
struct rs_contest {
    struct rs_bracket {
        float speeds[2]; /* the best of this bout, by chunks and by loans */
        uint8_t spells;  /* since the last bout began */
        bool chunks_won;
    } brackets[RS_CONTEST_BRACKETS];

    /* The spell under way. */
    unsigned bracket;
    bool by_loans;
    size_t transfers, bytes;
    rs_time since;
};

/* A transfer starts. Returns whether it should go by loans. */
bool rs_contest_begin(struct rs_contest *contest, size_t size, rs_time now);
void rs_contest_end(struct rs_contest *contest, bool by_loans, size_t size, rs_time now);

#endif
