/* Posts reads, writes and atomics, and judges them. Each has a region to itself, so that what the
 * region must hold does not depend on timing. */
#include "operation.h"

enum { ELEMENT = sizeof(uint64_t) };

/* What a region holds at first, unless it is to be written. */
static const uint8_t *original(const struct sim_operation *operation)
{
    return sim_payload(SIM_NAMES - 1 - operation->name);
}

static bool is_untouched(const struct sim_operation *operation)
{
    return sim_buffer_holds(&operation->target, 0, original(operation), operation->size);
}

static bool is_applied(const struct sim_operation *operation)
{
    uint64_t sums[RS_ATOMIC_SIZE / ELEMENT];
    const uint8_t *operand = sim_payload(operation->name);

    if (operation->kind == SIM_READ || operation->op == FI_ATOMIC_READ)
        return is_untouched(operation);
    if (operation->op != FI_SUM)
        return sim_buffer_holds(&operation->target, 0, operand, operation->size);
    memcpy(sums, original(operation), operation->size);
    for (size_t i = 0; i < operation->size / ELEMENT; i++) {
        uint64_t addend;

        memcpy(&addend, operand + i * ELEMENT, ELEMENT);
        sums[i] += addend;
    }
    return sim_buffer_holds(&operation->target, 0, sums, operation->size);
}

static void forbid(struct sim_operation *operation)
{
    struct rs_region *region = &operation->region;

    operation->forbidden = true;
    if (sim_one_in(3))
        region->size--;
    else if (sim_one_in(2))
        region->key += SIM_NAMES;
    else
        region->access = 0;
}

static void open_region(struct sim_operation *operation)
{
    sim_buffer_init(&operation->target, operation->size, 1, 1);
    sim_buffer_fill(&operation->target, original(operation));
    operation->region = (struct rs_region){.memory = operation->target.view.parts[0].iov_base,
                                           .size = operation->size,
                                           .key = operation->name,
                                           .origin = sim_below(1000) * ELEMENT,
                                           .access = FI_REMOTE_READ | FI_REMOTE_WRITE};
    if (operation->size > 0 && sim_one_in(16))
        forbid(operation);
    if (operation->other->life == SIM_RUNNING)
        operation->registered = rs_regions_add(&operation->other->regions, &operation->region) == 0;
}

void sim_access_revoke(struct sim_operation *operation)
{
    if (!operation->registered)
        return;
    sim_trace("p%u removes the region of %u", operation->other->number, operation->name);
    if (operation->forbidden)
        sim_check(is_untouched(operation), "forbidden access %u has effect", operation->name);
    if (operation->kind == SIM_ATOMIC)
        sim_check(is_applied(operation) ||
                      (operation->state != SIM_DONE && is_untouched(operation)),
                  "atomic %u is not applied exactly once", operation->name);
    rs_regions_remove(&operation->other->regions, &operation->region);
    operation->registered = false;
    operation->revoked = true;
    sim_buffer_give_back(&operation->target);
    sim_process_wake(operation->other);
}

static size_t split_remote(const struct sim_operation *operation, size_t unit,
                           struct fi_rma_iov parts[RS_IOV_MOST])
{
    size_t count = sim_one_in(2) ? 1 : 1 + sim_below(RS_IOV_MOST);

    for (size_t i = 0, done = 0; i < count; done += parts[i++].len) {
        size_t left = operation->size - done;

        parts[i] =
            (struct fi_rma_iov){.addr = operation->region.origin + done,
                                .len = i + 1 == count ? left : sim_below(left / unit + 1) * unit,
                                .key = operation->name};
    }
    return count;
}

static int post_atomic(struct rs_peer *peer, struct sim_operation *operation,
                       const struct rs_rma *rma)
{
    if (operation->op != FI_SUM || sim_one_in(2))
        sim_buffer_init(&operation->result, operation->size, RS_IOV_MOST, ELEMENT);
    if (operation->op == FI_CSWAP) {
        sim_buffer_init(&operation->compare, operation->size, RS_IOV_MOST, ELEMENT);
        sim_buffer_fill(&operation->compare, original(operation));
    }
    return rs_engine_atomic(peer,
                            &(struct rs_atomic){.rma = *rma,
                                                .compare = operation->compare.view.parts,
                                                .compare_count = operation->compare.view.count,
                                                .result = operation->result.view.parts,
                                                .result_count = operation->result.view.count,
                                                .type = FI_UINT64,
                                                .op = operation->op});
}

static int post(struct rs_peer *peer, struct sim_operation *operation, size_t unit)
{
    struct fi_rma_iov remote[RS_IOV_MOST];
    struct rs_rma rma = {.iov = operation->buffer.view.parts,
                         .count = operation->buffer.view.count,
                         .remote = remote,
                         .remote_count = split_remote(operation, unit, remote),
                         .data = operation->name,
                         .flags = operation->flags,
                         .context = sim_operation_context(operation)};

    if (operation->kind == SIM_ATOMIC)
        return post_atomic(peer, operation, &rma);
    return operation->kind == SIM_READ ? rs_engine_read(peer, &rma) : rs_engine_write(peer, &rma);
}

void sim_access(struct sim_process *process, struct sim_process *target, enum sim_kind kind)
{
    static const enum fi_op ops[] = {FI_SUM, FI_SUM, FI_SUM, FI_CSWAP, FI_ATOMIC_READ};
    struct rs_peer *peer = sim_peer(process, target);
    size_t unit = kind == SIM_ATOMIC ? ELEMENT : 1;
    size_t size = unit == 1 ? sim_any_size() : sim_spread(1, RS_ATOMIC_SIZE / unit) * unit;

    if (!peer)
        return;

    struct sim_operation *operation =
        sim_operation_new(kind, process, target, sim_any_completion(), size);
    operation->op = kind == SIM_ATOMIC ? ops[sim_below(rs_countof(ops))] : FI_ATOMIC_WRITE;
    if (kind == SIM_WRITE && sim_one_in(3))
        operation->flags |= FI_REMOTE_CQ_DATA;
    if (kind == SIM_WRITE && size <= RS_INJECT_SIZE && sim_one_in(3))
        operation->flags |= FI_INJECT;
    sim_buffer_init(&operation->buffer, size, RS_IOV_MOST, unit);
    if (kind != SIM_READ)
        sim_buffer_fill(&operation->buffer, sim_payload(operation->name));
    open_region(operation);
    sim_operation_posted(operation, post(peer, operation, unit));
}

void sim_access_completed(struct sim_operation *operation, int error)
{
    const struct sim_buffer *fetched =
        operation->kind == SIM_READ ? &operation->buffer : &operation->result;

    if (error)
        return;
    operation->process->contacts[operation->other->number].reached = true;
    sim_check(!operation->forbidden, "forbidden access %u succeeds", operation->name);
    sim_check(!fetched->memory ||
                  sim_buffer_holds(fetched, 0, original(operation), operation->size),
              "access %u fetches wrong bytes", operation->name);
    sim_check(!operation->registered || is_applied(operation),
              "access %u completes, and its target is wrong", operation->name);
    /* An atomic's region stays, so that a second application would show. */
    if (operation->kind != SIM_ATOMIC && sim_one_in(2))
        sim_access_revoke(operation);
}

void sim_access_reported(struct sim_process *target, const struct rs_completion *completion)
{
    uint64_t name = completion->entry.data;
    struct sim_operation *write = name < sim_operation_count ? sim_operations[name] : NULL;

    sim_check(write && write->kind == SIM_WRITE && write->other == target &&
                  write->flags & FI_REMOTE_CQ_DATA && !completion->error,
              "p%u is told of a write that nobody made", target->number);
    sim_trace("p%u is told of write %u", target->number, write->name);
    sim_check(!write->arrived, "write %u is reported twice", write->name);
    sim_check(!write->registered || is_applied(write), "write %u is reported too early",
              write->name);
    write->arrived = true;
}
