/* Judges what receives get: the right bytes, once, and in order. */
#include "operation.h"

static unsigned name_in(const struct sim_operation *receive, const struct fi_cq_tagged_entry *entry,
                        size_t offset)
{
    if (receive->flags & FI_TAGGED)
        return entry->tag >> 32;
    if (entry->flags & FI_REMOTE_CQ_DATA)
        return entry->data;
    sim_check(entry->len >= SIM_NAME_SIZE, "receive %u has lost its CQ data", receive->name);
    return sim_buffer_name(&receive->buffer, offset);
}

static struct sim_operation *identify(const struct sim_operation *receive,
                                      const struct rs_completion *completion, size_t offset)
{
    const struct fi_cq_tagged_entry *entry = &completion->entry;
    unsigned name = name_in(receive, entry, offset);

    sim_check(name < sim_operation_count && sim_matches(receive, sim_operations[name]),
              "receive %u gets a message that is not for it", receive->name);

    struct sim_operation *send = sim_operations[name];
    sim_trace("  that is send %u", name);
    sim_check(!send->arrived && (!send->match || receive->match == send),
              "send %u is delivered twice", name);
    sim_check(!receive->match || receive->match == send, "claim %u gets another message",
              receive->name);
    sim_check(!send->cancelled, "cancelled send %u is delivered", name);
    sim_check(completion->source == send->process->number, "send %u has the wrong source", name);
    sim_check(!(send->flags & FI_TAGGED) || entry->tag == send->tag, "send %u has the wrong tag",
              name);
    sim_check(!((entry->flags ^ send->flags) & FI_REMOTE_CQ_DATA) &&
                  (!(send->flags & FI_REMOTE_CQ_DATA) || entry->data == name),
              "send %u has the wrong CQ data", name);
    receive->process->contacts[send->process->number].reached = true;
    return send;
}

static void check_payload(const struct sim_operation *receive, const struct sim_operation *send,
                          const struct rs_completion *completion, size_t offset)
{
    size_t room = receive->size - offset;
    size_t size = rs_min(send->size, room);

    sim_check(completion->entry.len == size &&
                  (completion->error ? completion->overflow : 0) == send->size - size,
              "send %u arrives with the wrong size", send->name);
    sim_check(sim_buffer_holds(&receive->buffer, offset, sim_payload(send->name), size),
              "send %u arrives with wrong bytes", send->name);
    sim_check(receive->flags & FI_MULTI_RECV ||
                  sim_buffer_holds(&receive->buffer, size, NULL, room - size),
              "receive %u is written to beyond its message", receive->name);
}

static void take_message(struct sim_operation *receive, const struct rs_completion *completion)
{
    size_t offset = 0;

    if (receive->flags & FI_MULTI_RECV)
        offset = (uintptr_t)completion->entry.buf - (uintptr_t)receive->buffer.view.parts->iov_base;
    sim_check(offset <= receive->size, "receive %u reports bytes outside its buffer",
              receive->name);

    struct sim_operation *send = identify(receive, completion, offset);
    if (!(receive->flags & FI_DISCARD))
        check_payload(receive, send, completion, offset);
    send->match = receive;
    send->offset = offset;
    send->arrived = true;
}

void sim_receive_completed(struct sim_operation *receive, const struct rs_completion *completion)
{
    int error = completion->error == FI_ETRUNC ? 0 : completion->error;
    uint64_t flags = completion->entry.flags;

    if (!error && flags & FI_RECV)
        take_message(receive, completion);
    if (!(receive->flags & FI_MULTI_RECV) || flags & FI_MULTI_RECV)
        sim_operation_end(receive, error);
    else if (error)
        sim_operation_excuse(receive, error);
}

void sim_peek_completed(struct sim_operation *peek, const struct rs_completion *completion)
{
    if (completion->error) {
        sim_operation_end(peek, completion->error == FI_ENOMSG ? 0 : completion->error);
        return;
    }
    struct sim_operation *send = identify(peek, completion, 0);
    sim_check(completion->entry.len == send->size, "peek %u has the wrong size", peek->name);
    peek->state = peek->flags & FI_CLAIM ? SIM_CLAIMED : SIM_DONE;
    if (peek->flags & (FI_CLAIM | FI_DISCARD)) {
        peek->match = send;
        send->match = peek;
        send->arrived = peek->flags & FI_DISCARD;
    }
}

/* Completions may overtake each other, so order is judged at the end, by who took what: a receive
 * that suits two messages of one sender must not take the second and leave the first. */
void sim_check_order(const struct sim_operation *send)
{
    const struct sim_operation *receive = send->match;

    for (unsigned name = 0; name < send->name; name++) {
        const struct sim_operation *earlier = sim_operations[name];

        if (earlier->process != send->process || !earlier->match || !sim_matches(receive, earlier))
            continue;
        sim_check(earlier->match == receive ? earlier->offset <= send->offset
                                            : earlier->match->name < receive->name,
                  "send %u overtakes send %u", send->name, name);
    }
}
