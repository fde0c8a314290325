/* A schedule: what one member does in one collective call, as a list of steps.
 *
 * Steps start in order, and may end in any. The n-th send from one member to another meets that
 * one's n-th receive from it, and has the same size. A send of up to RS_COLLECTIVE_EAGER_SIZE bytes
 * is copied as it starts, and ends at once. */
#ifndef RS_COLL_SCHEDULE_H
#define RS_COLL_SCHEDULE_H

#include <rdma/fi_domain.h>

#include "engine/engine.h"
#include "engine/rma/arithmetic.h"

/* One member's call. Fields that its kind does not use are 0. */
struct rs_collective {
    enum fi_collective_op kind;
    enum fi_datatype type;
    enum fi_op op;
    uint32_t root; /* a rank */
    size_t size;   /* bytes; where a buffer holds a block for each member, of one block */
    const char *input;
    char *result; /* the one buffer of a broadcast */
};

enum rs_step_kind { RS_STEP_COPY, RS_STEP_SEND, RS_STEP_RECEIVE };

struct rs_step {
    enum rs_step_kind kind;
    uint32_t member;
    size_t after; /* it starts once this many of the first steps are over */
    size_t size;
    const char *source; /* a receive that has one stores the reduction of it and what arrives */
    char *target;
    char *landing; /* where more than RS_COLLECTIVE_EAGER_SIZE bytes arrive; it may be the target */
    bool arrival_left; /* what arrives is the left operand */

    /* For whoever runs it. */
    bool over;
    struct rs_step_request *request;
};

enum rs_scratch { RS_SCRATCH_WORK, RS_SCRATCH_LANDING, RS_SCRATCH_INPUT, RS_SCRATCHES };

/* All zeros is empty. Its memory serves one call after another. */
struct rs_schedule {
    struct rs_step *steps;
    size_t count, capacity;
    rs_reducer *reducer;

    struct rs_collective call;
    uint32_t members, rank;
    size_t after; /* for the next step */
    bool valid;   /* it is complete, and for that call */
    struct {
        char *bytes;
        size_t size;
    } scratch[RS_SCRATCHES];
};

/* Makes it the schedule of a valid call. False without memory. The group is always the same. */
bool rs_schedule_plan(struct rs_schedule *schedule, const struct rs_collective *call,
                      uint32_t members, uint32_t rank);
/* The call is over: gives back memory that is too large to keep for the next. */
void rs_schedule_trim(struct rs_schedule *schedule);
void rs_schedule_clear(struct rs_schedule *schedule);

#endif
