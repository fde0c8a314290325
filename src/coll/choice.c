/* Which algorithm serves which call. Members must choose alike, so these sizes are part of the
 * protocol. A rooted call moves data one way only, so an empty pass the other way makes it
 * synchronous. */
#include "coll/plan.h"

enum {
    /* A message to or from each member pays once it holds this much. */
    LARGE_BLOCK = 4 * RS_KIB,
    /* A chain pays once it has this much for each member. */
    LARGE_LINK = 64 * RS_KIB,
    /* Bruck's all-to-all sends a block several times, to save messages. */
    BRUCK_BLOCK_MOST = 256,
    BRUCK_MEMBERS_LEAST = 8,
};

static bool is_large(const struct rs_schedule *plan, size_t size, size_t least_per_member)
{
    return plan->members > 1 && size / plan->members >= least_per_member;
}

static bool has_large_blocks(const struct rs_schedule *plan)
{
    return is_large(plan, rs_plan_total(plan), LARGE_BLOCK);
}

/* The trees need equal blocks. */
static bool goes_directly(const struct rs_schedule *plan)
{
    return rs_collective_is_pairwise(&plan->call) || has_large_blocks(plan);
}

static void report_to_root(struct rs_schedule *plan)
{
    if (plan->synchronous)
        rs_plan_tree_reduce(plan, NULL, NULL, 0);
}

static void release_by_root(struct rs_schedule *plan)
{
    if (plan->synchronous)
        rs_plan_tree_broadcast(plan, NULL, 0);
}

static void logarithmic_allreduce(struct rs_schedule *plan, char *sum, size_t size)
{
    if (size <= RS_COLLECTIVE_EAGER_SIZE) {
        rs_plan_doubling_allreduce(plan, sum, plan->call.input, size);
    } else {
        rs_plan_tree_reduce(plan, sum, plan->call.input, size);
        rs_plan_tree_broadcast(plan, sum, size);
    }
}

/* A block for each member, where the result cannot overwrite it. NULL without memory. */
static const char *safe_input(struct rs_schedule *plan)
{
    size_t size = rs_plan_total(plan);

    if (rs_collective_is_pairwise(&plan->call) ||
        (uintptr_t)plan->call.result - (uintptr_t)plan->call.input >= size)
        return plan->call.input;

    char *copy = rs_plan_scratch(plan, RS_SCRATCH_INPUT, size);
    rs_plan_copy(plan, copy, plan->call.input, size);
    return copy;
}

static void broadcast(struct rs_schedule *plan)
{
    report_to_root(plan);
    if (plan->members > 2 && is_large(plan, plan->call.size, LARGE_LINK))
        rs_plan_chain_broadcast(plan);
    else
        rs_plan_tree_broadcast(plan, plan->call.result, plan->call.size);
}

static void alltoall(struct rs_schedule *plan)
{
    if (!plan->call.blocks && plan->members >= BRUCK_MEMBERS_LEAST &&
        plan->call.size <= BRUCK_BLOCK_MOST) {
        rs_plan_bruck_alltoall(plan);
        return;
    }

    const char *input = safe_input(plan);
    if (input)
        rs_plan_pairwise_alltoall(plan, input);
}

static void allreduce(struct rs_schedule *plan)
{
    size_t size = plan->call.size;

    if (size > RS_COLLECTIVE_EAGER_SIZE && is_large(plan, size, LARGE_BLOCK))
        rs_plan_ring_allreduce(plan);
    else
        logarithmic_allreduce(plan, plan->call.result, size);
}

static void allgather(struct rs_schedule *plan)
{
    if (has_large_blocks(plan))
        rs_plan_ring_allgather(plan);
    else
        rs_plan_bruck_allgather(plan);
}

static void reduce_scatter(struct rs_schedule *plan)
{
    struct rs_extent own = rs_plan_block(plan, plan->rank);
    size_t size = rs_plan_total(plan);

    if (has_large_blocks(plan)) {
        const char *input = safe_input(plan);
        if (input)
            rs_plan_ring_reduce_scatter(plan, input);
        return;
    }

    char *sum = rs_plan_scratch(plan, RS_SCRATCH_WORK, size);
    if (!sum)
        return;
    logarithmic_allreduce(plan, sum, size);
    rs_plan_wait(plan, 0);
    rs_plan_copy(plan, plan->call.result, sum + own.start, own.size);
}

static void reduce(struct rs_schedule *plan)
{
    const struct rs_collective *call = &plan->call;

    if (is_large(plan, call->size, LARGE_LINK))
        rs_plan_chain_reduce(plan);
    else if (plan->rank == call->root)
        rs_plan_tree_reduce(plan, call->result, call->input, call->size);
    else
        rs_plan_tree_reduce(plan, rs_plan_scratch(plan, RS_SCRATCH_WORK, call->size), call->input,
                            call->size);
    release_by_root(plan);
}

static void scatter(struct rs_schedule *plan)
{
    report_to_root(plan);
    if (goes_directly(plan))
        rs_plan_direct_scatter(plan);
    else
        rs_plan_tree_scatter(plan);
}

static void gather(struct rs_schedule *plan)
{
    if (goes_directly(plan))
        rs_plan_direct_gather(plan);
    else
        rs_plan_tree_gather(plan);
    release_by_root(plan);
}

static void (*const planners[])(struct rs_schedule *plan) = {
    [FI_BARRIER] = rs_plan_dissemination,
    [FI_BROADCAST] = broadcast,
    [FI_ALLTOALL] = alltoall,
    [FI_ALLREDUCE] = allreduce,
    [FI_ALLGATHER] = allgather,
    [FI_REDUCE_SCATTER] = reduce_scatter,
    [FI_REDUCE] = reduce,
    [FI_SCATTER] = scatter,
    [FI_GATHER] = gather,
};

void rs_plan_flat(struct rs_schedule *plan)
{
    const struct rs_collective *call = &plan->call;

    planners[call->size > 0 || call->blocks || call->irregular ? call->kind : FI_BARRIER](plan);
}
