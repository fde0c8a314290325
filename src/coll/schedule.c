#include <assert.h>
#include <stdlib.h>

#include "coll/plan.h"

enum { FIRST_STEPS = 16 };

char *rs_plan_scratch(struct rs_schedule *plan, enum rs_scratch name, size_t size)
{
    if (!plan->scratch[name].bytes || plan->scratch[name].size < size) {
        free(plan->scratch[name].bytes);
        plan->scratch[name].bytes = malloc(rs_max(size, 1));
        plan->scratch[name].size = size;
    }
    plan->valid &= plan->scratch[name].bytes != NULL;
    return plan->scratch[name].bytes;
}

void rs_plan_wait(struct rs_schedule *plan, size_t except_last)
{
    if (plan->count > plan->after + except_last)
        plan->after = plan->count - except_last;
}

static void add_step(struct rs_schedule *plan, struct rs_step step)
{
    if (plan->count == plan->capacity) {
        size_t capacity = rs_max(2 * plan->capacity, FIRST_STEPS);
        struct rs_step *steps = reallocarray(plan->steps, capacity, sizeof *steps);
        if (!steps) {
            plan->valid = false;
            return;
        }
        plan->steps = steps;
        plan->capacity = capacity;
    }
    if (plan->among_hosts && step.kind != RS_STEP_COPY)
        step.member = rs_layout_rank_at(plan->layout, step.member == plan->chief.host
                                                          ? plan->chief
                                                          : (struct rs_place){step.member, 0});
    step.after = plan->after;
    plan->steps[plan->count++] = step;
}

void rs_plan_copy(struct rs_schedule *plan, char *target, const char *source, size_t size)
{
    add_step(plan, (struct rs_step){
                       .kind = RS_STEP_COPY, .size = size, .source = source, .target = target});
}

void rs_plan_send(struct rs_schedule *plan, uint32_t to, const char *source, size_t size)
{
    add_step(plan,
             (struct rs_step){.kind = RS_STEP_SEND, .member = to, .size = size, .source = source});
}

void rs_plan_receive(struct rs_schedule *plan, uint32_t from, char *target, size_t size)
{
    rs_plan_reduce(plan, from, target, NULL, target, size);
}

void rs_plan_reduce(struct rs_schedule *plan, uint32_t from, char *target, const char *own,
                    char *landing, size_t size)
{
    if (own && !landing && plan->needs_landings)
        landing = rs_plan_scratch(plan, RS_SCRATCH_LANDING, size);
    /* Two members that reduce the same pair must get the same bits, even from a NaN or -0. */
    add_step(plan, (struct rs_step){.kind = RS_STEP_RECEIVE,
                                    .member = from,
                                    .size = size,
                                    .source = own,
                                    .target = target,
                                    .landing = landing,
                                    .arrival_left = from < plan->rank});
}

void rs_plan_host(struct rs_schedule *plan, const struct rs_host_op *op)
{
    assert(plan->host_op_count < rs_countof(plan->host_ops));
    plan->host_ops[plan->host_op_count] = *op;
    plan->host_ops[plan->host_op_count].reducer = plan->reducer;
    rs_plan_wait(plan, 0);
    add_step(plan, (struct rs_step){.kind = RS_STEP_HOST, .member = plan->host_op_count++});
    rs_plan_wait(plan, 0);
}

size_t rs_plan_run_size(const struct rs_schedule *plan, uint32_t distance, uint32_t count)
{
    size_t size = 0;

    if (!plan->call.blocks)
        return count * plan->call.size;
    for (uint32_t i = 0; i < count; i++)
        size += plan->call.blocks[rs_plan_ahead(plan, distance + i)].size;
    return size;
}

/* Blocks may change while their address stays. */
static bool same_call(const struct rs_collective *a, const struct rs_collective *b)
{
    return a->kind == b->kind && a->type == b->type && a->op == b->op && a->root == b->root &&
           a->size == b->size && a->input == b->input && a->result == b->result && !a->blocks &&
           !b->blocks && a->irregular == b->irregular;
}

bool rs_schedule_plan(struct rs_schedule *schedule, const struct rs_collective *call,
                      uint32_t members, uint32_t rank)
{
    if (schedule->valid && same_call(&schedule->call, call))
        return true;
    schedule->count = 0;
    schedule->after = 0;
    schedule->host_op_count = 0;
    schedule->reducer = rs_reducer_for(call->type, call->op);
    schedule->call = *call;
    schedule->members = members;
    schedule->rank = rank;
    schedule->valid = true;
    if (!rs_plan_tiers(schedule))
        rs_plan_flat(schedule);
    return schedule->valid;
}

size_t rs_schedule_size(const struct rs_schedule *schedule)
{
    size_t size = schedule->capacity * sizeof *schedule->steps;

    for (size_t i = 0; i < RS_SCRATCHES; i++)
        size += schedule->scratch[i].size;
    return size;
}

bool rs_schedule_owns(const struct rs_schedule *schedule, const char *address)
{
    for (size_t i = 0; i < RS_SCRATCHES; i++)
        if ((uintptr_t)address - (uintptr_t)schedule->scratch[i].bytes < schedule->scratch[i].size)
            return true;
    return false;
}

void rs_schedule_clear(struct rs_schedule *schedule)
{
    for (size_t i = 0; i < RS_SCRATCHES; i++)
        free(schedule->scratch[i].bytes);
    free(schedule->steps);
    *schedule = (struct rs_schedule){.layout = schedule->layout,
                                     .synchronous = schedule->synchronous,
                                     .needs_landings = schedule->needs_landings};
}
