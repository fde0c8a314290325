/* Posts sends and receives of every form.
 *
 * A message must be known again when it arrives. A tagged one has its name in the upper bits of the
 * tag, which all receives ignore. An untagged one has it in its first bytes, or else as CQ data. */
#include "operation.h"
#include "request.h"

enum { TAGS = 4 };

#define NAME_BITS (~UINT64_C(0) << 32)

static uint64_t any_kind(void)
{
    return sim_one_in(3) ? FI_MSG : FI_TAGGED;
}

/* Adds how a send or receive is to end, and perhaps that it is packed. */
static uint64_t any_form(uint64_t flags)
{
    flags |= sim_any_completion();
    if (flags & RS_CALLBACK_BIT && !(flags & (FI_INJECT | FI_MULTI_RECV)) && sim_one_in(2))
        flags |= RS_PACKED;
    return flags;
}

static struct rs_buffer *next_piece(struct rs_packer *packer, size_t offset, size_t size)
{
    struct sim_operation *operation = rs_container_of(packer, struct sim_operation, packer);

    sim_check(!operation->buffer.given_back && offset == operation->packed_so_far && size > 0 &&
                  size <= rs_min(operation->size - offset, RS_PAYLOAD_MOST),
              "operation %u gets a wrong piece: %zu bytes at %zu", operation->name, size, offset);
    operation->packed_so_far += size;
    return &operation->buffer.view;
}

static void pack(struct rs_packer *packer, size_t offset, void *to, size_t size)
{
    struct iovec parts[RS_IOV_MOST];

    rs_iov_gather(to, parts,
                  rs_buffer_slice(next_piece(packer, offset, size), offset, size, parts));
}

static void unpack(struct rs_packer *packer, size_t offset, const void *from, size_t size)
{
    rs_buffer_write(next_piece(packer, offset, size), offset, from, size);
}

/* Its buffer as the engine is to see it. */
static const struct iovec *parts_of(struct sim_operation *operation)
{
    if (!(operation->flags & RS_PACKED))
        return operation->buffer.view.parts;
    operation->packer = operation->kind == SIM_SEND ? (struct rs_packer){.pack = pack}
                                                    : (struct rs_packer){.unpack = unpack};
    operation->packed = (struct iovec){&operation->packer, operation->size};
    return &operation->packed;
}

static size_t part_count(const struct sim_operation *operation)
{
    return operation->flags & RS_PACKED ? 1 : operation->buffer.view.count;
}

static uint64_t send_flags(size_t size)
{
    static const uint64_t levels[8] = {FI_TRANSMIT_COMPLETE, FI_DELIVERY_COMPLETE,
                                       FI_MATCH_COMPLETE};
    uint64_t flags = any_kind();

    if (sim_one_in(3) || (flags == FI_MSG && size < SIM_NAME_SIZE))
        flags |= FI_REMOTE_CQ_DATA;
    if (size <= RS_INJECT_SIZE && sim_one_in(3))
        flags |= FI_INJECT;
    if (flags & FI_INJECT && !sim_one_in(3))
        return flags;
    return any_form(flags) | levels[sim_below(rs_countof(levels))];
}

static int post_send(struct rs_peer *peer, struct sim_operation *send)
{
    const struct rs_buffer *view = &send->buffer.view;

    if (!(send->flags & FI_COMPLETION))
        return rs_engine_inject(peer, view->parts[0].iov_base, send->size, send->tag, send->name,
                                send->flags & ~FI_INJECT);
    return rs_engine_send(peer, &(struct rs_send){.iov = parts_of(send),
                                                  .count = part_count(send),
                                                  .tag = send->tag,
                                                  .data = send->name,
                                                  .flags = send->flags,
                                                  .context = sim_operation_context(send)});
}

bool sim_send(struct sim_process *process, struct sim_process *to, size_t size)
{
    struct rs_peer *peer = sim_peer(process, to);

    if (!peer)
        return false;

    struct sim_operation *send = sim_operation_new(SIM_SEND, process, to, send_flags(size), size);
    if (send->flags & FI_TAGGED)
        send->tag = (uint64_t)send->name << 32 | sim_below(TAGS);
    sim_buffer_init(&send->buffer, size, send->flags & FI_COMPLETION ? RS_IOV_MOST : 1, 1);
    sim_buffer_fill(&send->buffer, sim_payload(send->name));

    int result = post_send(peer, send);
    sim_operation_posted(send, result);
    return result != -FI_EAGAIN;
}

bool sim_matches(const struct sim_operation *receive, const struct sim_operation *send)
{
    return send->kind == SIM_SEND && send->other == receive->process &&
           (send->flags & receive->flags & (FI_MSG | FI_TAGGED)) &&
           (!receive->other || receive->other == send->process) &&
           ((receive->tag ^ send->tag) & ~receive->ignore) == 0;
}

/* Passes on the answer as the entry that a peek would have got. */
static int probe(struct sim_operation *peek, struct rs_peer *from, const struct rs_receive *pattern)
{
    struct rs_envelope found = {0};
    bool takes = peek->flags & (FI_CLAIM | FI_DISCARD);
    int result = rs_engine_probe(&peek->process->engine, from, pattern, &found,
                                 takes ? &peek->claimed : NULL);

    if (result && result != -FI_ENOMSG)
        return result;
    sim_peek_completed(peek, &(struct rs_completion){.entry = {.flags = found.flags,
                                                               .len = found.size,
                                                               .tag = found.tag,
                                                               .data = found.data},
                                                     .source = found.source,
                                                     .error = -result});
    if (peek->claimed && peek->flags & FI_DISCARD)
        rs_message_discard(peek->claimed);
    return 0;
}

static int post_receive(struct sim_operation *receive)
{
    struct sim_process *process = receive->process;
    struct rs_peer *from = receive->other ? sim_peer(process, receive->other) : NULL;
    const struct rs_receive request = {.iov = parts_of(receive),
                                       .count = part_count(receive),
                                       .tag = receive->tag,
                                       .ignore = receive->ignore,
                                       .flags = receive->flags,
                                       .context = sim_operation_context(receive)};

    if (receive->claimed)
        return rs_engine_receive_claimed(&process->engine, receive->claimed, &request);
    if (receive->other && !from)
        return sim_is_stranger(process, receive->other) ? -FI_EAGAIN : -FI_ENOMEM;
    if (receive->kind == SIM_PEEK && !(receive->flags & FI_PEEK) && !receive->match)
        return probe(receive, from, &request);
    return rs_engine_receive(&process->engine, from, &request);
}

static void choose_pattern(struct sim_operation *receive)
{
    if (receive->flags & FI_TAGGED) {
        receive->tag = sim_below(TAGS);
        receive->ignore = NAME_BITS | sim_below(TAGS);
    }
}

void sim_receive(struct sim_process *process, struct sim_process *from)
{
    uint64_t flags = any_kind();
    size_t size = sim_one_in(3) ? sim_any_size() : sim_plan.largest;

    if (flags == FI_MSG)
        size = rs_max(size, SIM_NAME_SIZE);
    if (flags == FI_MSG && sim_one_in(3)) {
        flags |= FI_MULTI_RECV;
        size += sim_plan.largest;
    }
    struct sim_operation *receive =
        sim_operation_new(SIM_RECEIVE, process, from, any_form(flags), size);
    choose_pattern(receive);
    sim_buffer_init(&receive->buffer, size, flags & FI_MULTI_RECV ? 1 : RS_IOV_MOST, 1);
    sim_operation_posted(receive, post_receive(receive));
}

void sim_receive_any(struct sim_process *process, uint64_t kind)
{
    struct sim_operation *receive =
        sim_operation_new(SIM_RECEIVE, process, NULL, any_form(kind), sim_plan.largest);

    receive->takes_any = true;
    receive->ignore = kind == FI_MSG ? 0 : ~UINT64_C(0);
    sim_buffer_init(&receive->buffer, receive->size, RS_IOV_MOST, 1);
    sim_operation_posted(receive, post_receive(receive));
}

void sim_peek(struct sim_process *process, struct sim_process *from)
{
    static const uint64_t extras[] = {0, FI_CLAIM, FI_CLAIM, FI_DISCARD};
    uint64_t flags = FI_TAGGED | (sim_one_in(2) ? FI_PEEK : 0) | FI_COMPLETION |
                     extras[sim_below(rs_countof(extras))];
    struct sim_operation *peek = sim_operation_new(SIM_PEEK, process, from, flags, 0);

    choose_pattern(peek);
    sim_operation_posted(peek, post_receive(peek));
}

void sim_follow_up(const struct sim_operation *operation)
{
    struct sim_process *other = operation->other ? operation->other : sim_any_process();

    if (sim_one_in(2))
        sim_send(operation->process, other, sim_any_size());
    else
        sim_receive(operation->process, operation->other);
}

/* The peek's record goes on as the receive's, since the two share a context and a place in order.
 */
void sim_claim(struct sim_operation *peek)
{
    sim_current = peek->process;
    if (peek->claimed)
        peek->flags = any_form(FI_TAGGED);
    else
        peek->flags = FI_TAGGED | FI_COMPLETION | FI_CLAIM | (sim_one_in(4) ? FI_DISCARD : 0);
    peek->size = peek->flags & FI_DISCARD ? 0 : sim_one_in(4) ? sim_any_size() : peek->match->size;
    sim_buffer_init(&peek->buffer, peek->size, RS_IOV_MOST, 1);

    int result = post_receive(peek);
    sim_trace("p%u claims %u: %d", peek->process->number, peek->name, result);
    peek->kind = SIM_RECEIVE;
    peek->posted_at = sim_now;
    if (result == 0)
        peek->state = SIM_PENDING;
    else if (result != -FI_ENOMEM || !sim_has(SIM_NO_MEMORY))
        sim_operation_end(peek, -result);
    sim_process_settle(peek->process);
}
