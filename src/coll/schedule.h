/* A schedule: what one member does in one collective call, as a list of steps.
 *
 * Steps start in order, and may end in any. The n-th send from one member to another meets that
 * one's n-th receive from it, and has the same size. A send of up to RS_COLLECTIVE_EAGER_SIZE bytes
 * may be copied as it starts, and end at once. If it is not, a receive that reduces must leave its
 * target alone until all steps before it are over. */
#ifndef RS_COLL_SCHEDULE_H
#define RS_COLL_SCHEDULE_H

#include <rdma/fi_domain.h>

#include "coll/host.h"
#include "coll/layout.h"
#include "engine/engine.h"

/* One member's call. Fields that its kind does not use are 0. */
struct rs_collective {
    enum fi_collective_op kind;
    enum fi_datatype type;
    enum fi_op op;
    uint32_t root; /* a rank */
    size_t size;   /* bytes; where a buffer holds a block for each member, of one block */
    const char *input;
    char *result; /* the one buffer of a broadcast */

    /* For blocks that differ, in place of `size`: where each member's is in the buffer that has
     * all. An all-to-all has two such buffers, and the input comes first. Those to be reduced have
     * no gaps. A member that has no such buffer gives its own size. */
    const struct rs_extent *blocks, *result_blocks;
    bool irregular; /* it must then say this, since the others have blocks */
};

/* Whether only sender and receiver know each block's size. Such a call needs no layout. */
static inline bool rs_collective_is_pairwise(const struct rs_collective *call)
{
    return (call->blocks || call->irregular) &&
           (call->kind == FI_ALLTOALL || call->kind == FI_GATHER || call->kind == FI_SCATTER);
}

/* One on the host comes after all steps before it, and before all after it. */
enum rs_step_kind { RS_STEP_COPY, RS_STEP_SEND, RS_STEP_RECEIVE, RS_STEP_HOST };

struct rs_step {
    enum rs_step_kind kind;
    uint32_t member; /* or the index of an operation on the host */
    size_t after;    /* it starts once this many of the first steps are over */
    size_t size;
    const char *source; /* a receive that has one stores the reduction of it and what arrives */
    char *target;
    char *landing; /* where more than RS_COLLECTIVE_EAGER_SIZE bytes arrive; it may be the target */
    bool arrival_left; /* what arrives is the left operand */

    /* For whoever runs it. */
    bool over;
    union {
        struct rs_step_request *request; /* a group's */
        void *foreign_request;
    };
};

enum rs_scratch {
    RS_SCRATCH_WORK,
    RS_SCRATCH_LANDING,
    RS_SCRATCH_INPUT,
    /* Those above are for the algorithms of messages, which may run among hosts, and these for
       tiers.c. */
    RS_SCRATCH_POOL,
    RS_SCRATCH_SHARE,
    RS_SCRATCH_BLOCKS,
    RS_SCRATCHES
};

/* All zeros is empty. Its memory serves one call after another. */
struct rs_schedule {
    /* Whoever runs it sets these before the first call. */
    const struct rs_layout *layout; /* NULL if no members share a segment */
    bool synchronous;               /* no call may end before every member has made it */
    bool needs_landings;            /* it cannot reduce small operands where they arrive */

    struct rs_step *steps;
    size_t count, capacity;
    rs_reducer *reducer;

    struct rs_collective call;
    uint32_t members, rank;
    struct rs_host_op host_ops[2];
    uint32_t host_op_count;
    bool among_hosts;      /* for now, `members` and `rank` count hosts, and steps go to leaders */
    struct rs_place chief; /* the one leader that need not be its host's first member */
    size_t after;          /* for the next step */
    bool valid;            /* it is complete, and for that call */
    struct {
        char *bytes;
        size_t size;
    } scratch[RS_SCRATCHES];
};

/* Makes it the schedule of a valid call. False without memory. The group is always the same. */
bool rs_schedule_plan(struct rs_schedule *schedule, const struct rs_collective *call,
                      uint32_t members, uint32_t rank);
/* The memory that it keeps for the next call. */
size_t rs_schedule_size(const struct rs_schedule *schedule);
bool rs_schedule_owns(const struct rs_schedule *schedule, const char *address);
void rs_schedule_clear(struct rs_schedule *schedule);

#endif
