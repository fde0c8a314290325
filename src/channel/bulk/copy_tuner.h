/* Whether grants or chunks are faster to a local peer. It depends on the processor, the size, and
 * where the two run just now, so the way in use is challenged by the other from time to time.
 *
 * What is timed is a sample: transfers that overlap, all made one way. */
#ifndef RS_CHANNEL_BULK_COPY_TUNER_H
#define RS_CHANNEL_BULK_COPY_TUNER_H

#include "base/util.h"

enum { RS_COPY_TUNER_BRACKETS = 4 };

/* All zeros favours grants. */
struct rs_copy_tuner {
    struct rs_bracket {
        float speeds[2]; /* the best of this bout, by chunks and by grants */
        uint8_t samples; /* since the last bout began */
        bool chunks_won;
    } brackets[RS_COPY_TUNER_BRACKETS];

    /* The sample under way. */
    unsigned bracket;
    bool by_grants;
    size_t transfers, bytes;
    rs_time since;
};

/* A transfer starts. Returns whether it should go by grants. */
bool rs_copy_tuner_begin(struct rs_copy_tuner *copy_tuner, size_t size, rs_time now);
void rs_copy_tuner_end(struct rs_copy_tuner *copy_tuner, bool by_grants, size_t size, rs_time now);

#endif
