#include "operation.h"

#include <inttypes.h>

#include "heap.h"

#define DEATH_NOTICE (5 * RS_SECOND)

struct sim_operation *sim_operations[SIM_NAMES];
unsigned sim_operation_count;

size_t sim_any_size(void)
{
    if (sim_one_in(4))
        return sim_below(sim_plan.largest + 1);
    if (sim_one_in(8))
        return rs_min(sim_plan.largest, (64u << sim_below(11)) - 1 + sim_below(3));
    return sim_spread(0, sim_plan.largest);
}

uint64_t sim_any_completion(void)
{
    return sim_one_in(2) ? FI_COMPLETION : RS_CALLBACK;
}

static bool is_closing(const struct sim_process *process, const struct sim_process *other)
{
    const struct rs_channel *channel =
        process->life == SIM_GONE ? NULL : rs_node_find(&process->engine.node, &other->card);

    return channel && (rs_channel_closing(channel) ||
                       rs_container_of(channel, struct rs_peer, channel)->pending.then_close);
}

static void called_back(struct rs_callback *callback, const struct rs_completion *completion)
{
    struct sim_operation *operation = rs_container_of(callback, struct sim_operation, callback);
    struct sim_process *process = operation->process;
    struct rs_completion entry = *completion;

    sim_check(process->settling && process->life == SIM_RUNNING,
              "operation %u calls back at a wrong time", operation->name);
    entry.entry.op_context = operation;
    sim_operation_completed(process, &entry);
    process->settling = false;
    process->in_callback = true;
    if (sim_stormy && sim_one_in(3))
        sim_follow_up(operation);
    process->in_callback = false;
    process->settling = true;
}

void *sim_operation_context(struct sim_operation *operation)
{
    return operation->flags & RS_CALLBACK_BIT ? (void *)&operation->callback : operation;
}

struct sim_operation *sim_operation_new(enum sim_kind kind, struct sim_process *process,
                                        struct sim_process *other, uint64_t flags, size_t size)
{
    struct sim_operation *operation = sim_object(sizeof *operation);

    sim_check(sim_operation_count < SIM_NAMES, "too many operations");
    operation->name = sim_operation_count;
    operation->callback.done = called_back;
    operation->kind = kind;
    operation->process = sim_current = process;
    operation->other = other;
    operation->flags = flags;
    operation->size = size;
    operation->posted_at = sim_now;
    if (other) {
        const struct sim_contact *contact = &process->contacts[other->number];

        operation->closes = contact->closes - (contact->closes && is_closing(other, process));
        operation->had_reached = contact->reached;
    }
    return sim_operations[sim_operation_count++] = operation;
}

bool sim_may_have_failed(const struct sim_process *a, const struct sim_process *b)
{
    return sim_has(SIM_FATAL) && (a->complained || b->complained);
}

static bool disturbed(const struct sim_operation *operation, const struct sim_process *other)
{
    const struct sim_process *process = operation->process;
    /* A receive may meet an RTS that is older than itself, and a close that is too. */
    unsigned harmless = operation->kind == SIM_RECEIVE ? 0 : operation->closes;

    return other->life != SIM_RUNNING || process->contacts[other->number].closes > harmless ||
           sim_may_have_failed(process, other);
}

void sim_operation_excuse(const struct sim_operation *operation, int error)
{
    if (operation->cancelled ? error == FI_ECANCELED : operation->forbidden || operation->revoked)
        return;
    if (error == FI_ENOMEM && sim_has(SIM_NO_MEMORY))
        return;
    sim_each_process(other)
    {
        if ((!operation->other || operation->other == other) && disturbed(operation, other))
            return;
    }
    sim_fail("operation %u fails for no reason: %s", operation->name, rs_errno_text(error));
}

static void give_back(struct sim_operation *operation)
{
    sim_buffer_give_back(&operation->buffer);
    sim_buffer_give_back(&operation->compare);
    sim_buffer_give_back(&operation->result);
}

static void trace_post(const struct sim_operation *operation, int result)
{
    static const char *const kinds[] = {"send", "receive", "peek", "write", "read", "atomic"};

    sim_trace("p%u posts %s %u: peer %d, size %zu, flags %#" PRIx64 ", tag %#" PRIx64 ": %d",
              operation->process->number, kinds[operation->kind], operation->name,
              operation->other ? (int)operation->other->number : -1, operation->size,
              operation->flags, operation->tag, result);
}

bool sim_operation_posted(struct sim_operation *operation, int result)
{
    trace_post(operation, result);
    if (result == RS_DONE) {
        sim_check(operation->kind == SIM_SEND && operation->flags & RS_CALLBACK_BIT,
                  "operation %u may not end at once", operation->name);
        sim_operation_end(operation, 0);
    } else if (result != 0) {
        if (result != -FI_EAGAIN)
            sim_operation_excuse(operation, -result);
        sim_access_revoke(operation);
        sim_operation_count--;
    } else if (!(operation->flags & FI_COMPLETION)) {
        operation->state = SIM_DONE;
    }
    if (operation->flags & FI_INJECT)
        sim_buffer_give_back(&operation->buffer);
    sim_process_settle(operation->process);
    return result >= 0;
}

static void check_notice(const struct sim_operation *operation)
{
    const struct sim_process *other = operation->other;

    if (!other || !other->killed || !operation->had_reached || sim_has(SIM_DELAYING) ||
        operation->process->contacts[other->number].closes > 0)
        return;
    sim_check(sim_now <= rs_max(other->left_at, operation->posted_at) + DEATH_NOTICE,
              "operation %u learns too late that p%u was killed", operation->name, other->number);
}

void sim_operation_end(struct sim_operation *operation, int error)
{
    if (error) {
        sim_operation_excuse(operation, error);
        check_notice(operation);
    }
    operation->state = error ? SIM_FAILED : SIM_DONE;
    give_back(operation);
}

static struct sim_operation *find(const struct sim_process *process, void *context)
{
    struct sim_operation *operation = context;

    sim_check(operation && operation->name < sim_operation_count &&
                  sim_operations[operation->name] == operation && operation->process == process,
              "p%u has a completion for nothing that it posted", process->number);
    sim_check(operation->state == SIM_PENDING, "operation %u completes twice", operation->name);
    return operation;
}

static void check_job_failure(const struct sim_process *process)
{
    bool excused = sim_has(SIM_FATAL);

    sim_each_process(other)
    {
        excused |= other->life != SIM_RUNNING || process->contacts[other->number].closes > 0;
    }
    sim_check(sim_plan.settings.mpi_job && excused, "p%u fails its job for no reason",
              process->number);
}

void sim_operation_completed(struct sim_process *process, const struct rs_completion *completion)
{
    int error = completion->error;

    if (error < 0) {
        check_job_failure(process);
        return;
    }
    if (completion->entry.flags & FI_REMOTE_WRITE) {
        sim_access_reported(process, completion);
        return;
    }
    struct sim_operation *operation = find(process, completion->entry.op_context);
    sim_trace("p%u completes %u: length %zu, flags %#" PRIx64 ", error %d %s", process->number,
              operation->name, completion->entry.len, completion->entry.flags, error,
              error && completion->text ? completion->text : "");
    if (operation->kind == SIM_RECEIVE) {
        sim_receive_completed(operation, completion);
    } else if (operation->kind == SIM_PEEK) {
        sim_peek_completed(operation, completion);
    } else {
        sim_check(error || !operation->cancelled, "cancelled send %u succeeds", operation->name);
        if (operation->kind != SIM_SEND)
            sim_access_completed(operation, error);
        sim_operation_end(operation, error);
    }
}

void sim_operation_cancel(struct sim_operation *operation)
{
    sim_current = operation->process;
    if (rs_engine_cancel(&operation->process->engine, sim_operation_context(operation)) == 0) {
        sim_trace("p%u cancels %u", operation->process->number, operation->name);
        sim_check(operation->kind != SIM_SEND || !operation->match,
                  "send %u is cancelled after it was received", operation->name);
        operation->cancelled = true;
    }
    sim_process_settle(operation->process);
}

void sim_operations_discard(struct sim_process *process)
{
    sim_each_operation(operation)
    {
        if (operation->other == process)
            sim_access_revoke(operation);
        if (operation->process != process || operation->state > SIM_CLAIMED)
            continue;
        operation->state = SIM_DISCARDED;
        give_back(operation);
    }
}
