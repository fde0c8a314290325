/* Brings a run to its end, and insists that it gets there. */
#include "heap.h"
#include "story.h"

#define PROMPT_CLOSE (5 * RS_SECOND)

/* Time-outs can follow each other: one side's, then the other's, then that of a new session. */
rs_time sim_last_moment(void)
{
    return rs_max(sim_now, sim_calm_at()) + 4 * sim_plan.settings.peer_timeout;
}

static bool must_arrive(const struct sim_operation *operation)
{
    bool reports = operation->kind == SIM_SEND || operation->flags & FI_REMOTE_CQ_DATA;

    return reports && operation->state == SIM_DONE && !operation->arrived &&
           operation->other->life == SIM_RUNNING && !operation->process->killed &&
           !sim_may_have_failed(operation->process, operation->other);
}

/* Programs leave receives posted as they shut down, so after an orderly close a warning will do. */
static bool waits_in_vain(const struct sim_operation *receive)
{
    const struct sim_process *from = receive->other;

    return from && (from->departed ? !receive->process->complained : from->killed);
}

static bool must_end(const struct sim_operation *operation)
{
    return operation->state <= SIM_CLAIMED && (operation->kind != SIM_RECEIVE || operation->match ||
                                               operation->cancelled || waits_in_vain(operation));
}

static bool is_pending(const struct sim_operation *operation)
{
    return operation->state == SIM_PENDING;
}

static bool is_owed(const struct sim_operation *operation)
{
    return must_arrive(operation) || must_end(operation);
}

static void keep_receiving(struct sim_process *process, uint64_t kind)
{
    unsigned from = 0;

    for (;;) {
        for (; from < sim_operation_count; from++) {
            const struct sim_operation *receive = sim_operations[from];

            if (receive->process == process && is_pending(receive) && receive->takes_any &&
                receive->flags & kind)
                return;
        }
        sim_receive_any(process, kind);
    }
}

/* One more message between all that still run shows that no channel is stuck. */
static bool say_last_words(struct sim_process *process)
{
    bool all = true;

    sim_each_process(other)
    {
        struct sim_contact *contact = &process->contacts[other->number];

        if (other->life == SIM_RUNNING && !contact->has_last_word)
            all &= contact->has_last_word = sim_send(process, other, sim_spread(0, 64));
    }
    return all;
}

/* Returns a process that has more to do, or NULL. */
static const struct sim_process *consume(void)
{
    const struct sim_process *busy = NULL;

    sim_each_operation(operation)
    {
        if (operation->state == SIM_CLAIMED && sim_process_can_act(operation->process))
            sim_claim(operation);
    }
    sim_each_process(process)
    {
        if (sim_process_can_act(process)) {
            keep_receiving(process, FI_MSG);
            keep_receiving(process, FI_TAGGED);
        }
        if (process->life == SIM_RUNNING &&
            !(sim_process_can_act(process) && say_last_words(process)))
            busy = process;
    }
    return busy;
}

static const struct sim_process *cancel_receives(void)
{
    sim_each_operation(operation)
    {
        if (is_pending(operation) && !operation->cancelled)
            sim_operation_cancel(operation);
    }
    return NULL;
}

static const struct sim_operation *first_that(bool (*test)(const struct sim_operation *))
{
    sim_each_operation(operation)
    {
        if (test(operation))
            return operation;
    }
    return NULL;
}

static unsigned how_many(bool (*test)(const struct sim_operation *))
{
    unsigned count = 0;

    sim_each_operation(operation)
    {
        count += test(operation);
    }
    return count;
}

static bool loses_bursts_somewhere(void)
{
    sim_each_process(process)
    {
        if (process->host->loses_bursts)
            return true;
    }
    return false;
}

rs_time sim_wait_longer(rs_time waited)
{
    rs_time pause = rs_clamp(waited / 2, 4 * sim_plan.latency, RS_SECOND);

    sim_reach_out();
    sim_pass(pause);
    return waited + pause;
}

static void repeat(const struct sim_process *(*step)(void),
                   bool (*unfinished)(const struct sim_operation *))
{
    rs_time deadline = sim_last_moment();
    unsigned left = how_many(unfinished);

    for (rs_time waited = 0;; waited = sim_wait_longer(waited)) {
        unsigned before = sim_operation_count;
        const struct sim_process *busy = step();
        const struct sim_operation *operation = first_that(unfinished);

        if (!busy && !operation)
            return;
        if (sim_operation_count != before)
            waited = 0;
        if (sim_now < deadline)
            continue;
        /* Where large packets vanish, a link with a tiny buffer still lets the work trickle on. */
        if (loses_bursts_somewhere() && how_many(unfinished) < left) {
            left = how_many(unfinished);
            deadline = sim_last_moment();
            continue;
        }
        if (operation)
            sim_fail("operation %u never %s", operation->name,
                     operation->state == SIM_DONE ? "arrives" : "ends");
        sim_fail("p%u cannot send any more", busy->number);
    }
}

static void check_counter(const struct sim_process *process)
{
    uint64_t ended[SIM_DISCARDED + 1] = {0};

    sim_each_operation(operation)
    {
        if (operation->process == process && operation->kind != SIM_RECEIVE &&
            operation->kind != SIM_PEEK && !(operation->flags & RS_CALLBACK_BIT))
            ended[operation->state]++;
    }
    sim_check(process->started.successes == ended[SIM_DONE] &&
                  process->started.errors == ended[SIM_FAILED],
              "the counter of p%u is wrong", process->number);
}

void sim_drain(void)
{
    sim_trace("the drain begins");
    repeat(consume, is_owed);
    repeat(cancel_receives, is_pending);
    sim_each_process(process)
    {
        if (process->life == SIM_RUNNING && process->engine.counters[RS_COUNT_SEND])
            check_counter(process);
    }
}

void sim_close_all(void)
{
    bool prompt = !sim_has(SIM_DELAYING | SIM_KILLS | SIM_DEPARTURES);

    sim_each_process(process)
    {
        /* A caller leaves early if its request fails. */
        prompt &= process->life == SIM_RUNNING;
        if (process->life == SIM_RUNNING)
            sim_process_leave(process);
        if (sim_one_in(2))
            sim_pass(sim_spread(1, 8 * sim_plan.latency));
        sim_disturb(SIM_RESETS);
    }
    rs_time deadline = prompt ? sim_now + PROMPT_CLOSE : sim_last_moment();
    sim_each_process(process)
    {
        for (rs_time waited = 0; process->life != SIM_GONE; waited = sim_wait_longer(waited))
            sim_check(sim_now < deadline, "p%u does not finish closing", process->number);
    }
}

void sim_audit(void)
{
    sim_each_operation(operation)
    {
        const struct sim_buffer *buffers[] = {&operation->buffer, &operation->target,
                                              &operation->compare, &operation->result};

        for (size_t i = 0; i < rs_countof(buffers); i++)
            sim_check(!buffers[i]->given_back || sim_buffer_left_alone(buffers[i]),
                      "a buffer of operation %u is written to after it was given back",
                      operation->name);
        if (operation->kind == SIM_SEND && operation->match)
            sim_check_order(operation);
    }
    sim_check(sim_heap_blocks() == 0, "%ld blocks of memory leak", sim_heap_blocks());
}
