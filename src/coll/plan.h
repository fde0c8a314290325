/* The words in which algorithms write schedules. Without memory they make the schedule invalid. */
#ifndef RS_COLL_PLAN_H
#define RS_COLL_PLAN_H

#include "coll/schedule.h"

/* schedule.c */

/* NULL without memory. Memory of that name which an earlier step uses must be large enough. */
char *rs_plan_scratch(struct rs_schedule *plan, enum rs_scratch name, size_t size);
/* Later steps wait for all steps so far but the last few. */
void rs_plan_wait(struct rs_schedule *plan, size_t except_last);

/* Each adds exactly one step. */
void rs_plan_copy(struct rs_schedule *plan, char *target, const char *source, size_t size);
void rs_plan_send(struct rs_schedule *plan, uint32_t to, const char *source, size_t size);
void rs_plan_receive(struct rs_schedule *plan, uint32_t from, char *target, size_t size);
/* Stores the reduction of our own operand and what arrives. */
void rs_plan_reduce(struct rs_schedule *plan, uint32_t from, char *target, const char *own,
                    char *landing, size_t size);

void rs_plan_host(struct rs_schedule *plan, const struct rs_host_op *op);

/* A member's block in the call's buffer of blocks. */
static inline struct rs_extent rs_plan_block(const struct rs_schedule *plan, uint32_t member)
{
    return plan->call.blocks
               ? plan->call.blocks[member]
               : (struct rs_extent){(ptrdiff_t)(member * plan->call.size), plan->call.size};
}

/* The size of so many members' blocks, from the one at a distance ahead of us. */
size_t rs_plan_run_size(const struct rs_schedule *plan, uint32_t distance, uint32_t count);

static inline size_t rs_plan_total(const struct rs_schedule *plan)
{
    return rs_plan_run_size(plan, 0, plan->members);
}

/* The members at some distance, of at most the group's size, round the ring of ranks. */
static inline uint32_t rs_plan_ahead(const struct rs_schedule *plan, uint32_t distance)
{
    return (plan->rank + distance) % plan->members;
}

static inline uint32_t rs_plan_behind(const struct rs_schedule *plan, uint32_t distance)
{
    return rs_plan_ahead(plan, plan->members - distance);
}

/* Our distance from the call's root. */
static inline uint32_t rs_plan_relative_rank(const struct rs_schedule *plan)
{
    return rs_plan_behind(plan, plan->call.root);
}

/* The algorithms. Each starts when all before it is over, and takes the root from the call. */

/* logarithmic.c: few rounds, for small data. */

void rs_plan_dissemination(struct rs_schedule *plan);
/* With no bytes, these two only tell the root of everyone, and everyone of the root. */
void rs_plan_tree_reduce(struct rs_schedule *plan, char *sum, const char *input, size_t size);
void rs_plan_tree_broadcast(struct rs_schedule *plan, char *buffer, size_t size);
/* At most RS_COLLECTIVE_EAGER_SIZE bytes. */
void rs_plan_doubling_allreduce(struct rs_schedule *plan, char *sum, const char *input,
                                size_t size);
void rs_plan_tree_gather(struct rs_schedule *plan);
void rs_plan_tree_scatter(struct rs_schedule *plan);
void rs_plan_bruck_allgather(struct rs_schedule *plan);
void rs_plan_bruck_alltoall(struct rs_schedule *plan);

/* streaming.c: no member sends or receives a byte more than it must, for large data. */

void rs_plan_ring_allreduce(struct rs_schedule *plan);
void rs_plan_ring_reduce_scatter(struct rs_schedule *plan, const char *input);
void rs_plan_ring_allgather(struct rs_schedule *plan);
void rs_plan_chain_broadcast(struct rs_schedule *plan);
void rs_plan_chain_reduce(struct rs_schedule *plan);
void rs_plan_direct_gather(struct rs_schedule *plan);
void rs_plan_direct_scatter(struct rs_schedule *plan);
void rs_plan_pairwise_alltoall(struct rs_schedule *plan, const char *input);

/* These pick the algorithms for the call, from nothing but what all members agree on. */

/* choice.c: by messages alone. */
void rs_plan_flat(struct rs_schedule *plan);
/* tiers.c: with the hosts' segments. False, with nothing planned, where they would not help. */
bool rs_plan_tiers(struct rs_schedule *plan);

#endif
