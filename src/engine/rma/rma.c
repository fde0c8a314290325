/* The initiator's side of reads, writes and atomics. Each ends with the target's word, so a
 * completion means that the effect is visible there. */
#include "engine/rma/rma.h"
#include "engine/rma/arithmetic.h"

enum { REQUEST_HEADER_SIZE = RS_FRAME_HEADER_SIZE + 24, PART_SIZE = 24 };

/* What differs between the three. */
struct request_form {
    enum rs_operation_kind kind;
    enum rs_frame_type type;
    unsigned frame_flags;
    uint64_t completion_flags;
    size_t payload_size;
    uint8_t datatype, op;
};

static bool is_bulk(const struct rs_peer *peer, size_t size)
{
    return size > rs_max(rs_channel_eager_size(&peer->channel), RS_ATOMIC_SIZE);
}

static size_t frame_size(const struct rs_rma *rma, const struct request_form *form)
{
    return REQUEST_HEADER_SIZE + rma->remote_count * PART_SIZE + form->payload_size;
}

/* Leaves `frame` at the payload. The caller writes that, and commits. */
static int start(struct rs_peer *peer, const struct rs_rma *rma, const struct request_form *form,
                 struct rs_writer *frame, struct rs_operation **request)
{
    bool has_data = rma->flags & FI_REMOTE_CQ_DATA;
    int refusal = rs_channel_admit(&peer->channel);

    if (refusal)
        return refusal;
    if (peer->requests >= RS_REQUESTS_MOST)
        return -FI_EAGAIN;
    *request =
        rs_request_start(peer, form->kind, form->completion_flags | (rma->flags & RS_CALLBACK),
                         rma->context, frame_size(rma, form), frame);
    if (!*request)
        return -FI_ENOMEM;
    if (form->frame_flags & RS_FLAG_BULK)
        (*request)->request.stage =
            form->kind == RS_OP_READ ? RS_STAGE_TRANSFER : RS_STAGE_AWAIT_CTS;

    rs_put_header(frame, form->type, form->frame_flags | (has_data ? RS_FLAG_DATA : 0),
                  frame->left);
    rs_put_u64(frame, (*request)->id);
    rs_put_u64(frame, has_data ? rma->data : 0);
    rs_put_u32(frame, (uint32_t)rma->remote_count);
    rs_put_u16(frame, form->datatype);
    rs_put_u16(frame, form->op);
    for (size_t i = 0; i < rma->remote_count; i++) {
        rs_put_u64(frame, rma->remote[i].key);
        rs_put_u64(frame, rma->remote[i].addr);
        rs_put_u64(frame, rma->remote[i].len);
    }
    return 0;
}

int rs_write_start(struct rs_peer *peer, const struct rs_rma *rma)
{
    size_t size = rs_iov_size(rma->iov, rma->count);
    bool bulk = is_bulk(peer, size);
    const struct request_form form = {
        .kind = RS_OP_WRITE,
        .type = RS_FRAME_WRITE,
        .frame_flags = bulk ? RS_FLAG_BULK : 0,
        .completion_flags = FI_RMA | FI_WRITE,
        .payload_size = bulk ? 0 : size,
    };
    struct rs_operation *request;
    struct rs_writer frame;
    int result = start(peer, rma, &form, &frame, &request);

    if (result)
        return result;
    if (bulk)
        rs_buffer_init(&request->transfer.buffer, rma->iov, rma->count);
    else
        rs_iov_gather(frame.next, rma->iov, rma->count);
    rs_channel_commit(&peer->channel, frame_size(rma, &form));
    return 0;
}

static void read_arrived(struct rs_transfer *transfer)
{
    struct rs_operation *request = rs_container_of(transfer, struct rs_operation, transfer);

    rs_answer(request->peer, RS_FRAME_RELEASE, request->id, 0);
    rs_operation_end(request, 0, NULL);
}

int rs_read_start(struct rs_peer *peer, const struct rs_rma *rma)
{
    size_t size = rs_iov_size(rma->iov, rma->count);
    const struct request_form form = {
        .kind = RS_OP_READ,
        .type = RS_FRAME_READ,
        .frame_flags = is_bulk(peer, size) ? RS_FLAG_BULK : 0,
        .completion_flags = FI_RMA | FI_READ,
    };
    struct rs_operation *request;
    struct rs_writer frame;
    int result = start(peer, rma, &form, &frame, &request);

    if (result)
        return result;
    rs_channel_commit(&peer->channel, frame_size(rma, &form));
    rs_buffer_init(&request->transfer.buffer, rma->iov, rma->count);
    if (request->request.stage == RS_STAGE_TRANSFER) {
        request->transfer.size = size;
        request->transfer.id = rs_transfer_id(request->id, true);
        rs_channel_expect(&peer->channel, &request->transfer, read_arrived);
    }
    return 0;
}

int rs_engine_write(struct rs_peer *peer, const struct rs_rma *rma)
{
    int result = peer->pending.count == 0 ? rs_write_start(peer, rma) : -FI_EAGAIN;

    return result != -FI_EAGAIN ? result : rs_pending_add_rma(peer, rma, true);
}

int rs_engine_read(struct rs_peer *peer, const struct rs_rma *rma)
{
    int result = peer->pending.count == 0 ? rs_read_start(peer, rma) : -FI_EAGAIN;

    return result != -FI_EAGAIN ? result : rs_pending_add_rma(peer, rma, false);
}

int rs_engine_atomic(struct rs_peer *peer, const struct rs_atomic *atomic)
{
    const struct rs_rma *rma = &atomic->rma;
    size_t operand_count = atomic->op == FI_ATOMIC_READ ? 0 : rma->count;
    size_t compare_count = rs_arithmetic_compares(atomic->op) ? atomic->compare_count : 0;
    size_t operand_size = rs_iov_size(rma->iov, operand_count);
    bool fetches = atomic->result_count > 0;
    const struct request_form form = {
        .kind = RS_OP_ATOMIC,
        .type = RS_FRAME_ATOMIC,
        .frame_flags = fetches ? RS_FLAG_FETCH : 0,
        .completion_flags = FI_ATOMIC | (fetches ? FI_READ : FI_WRITE),
        .payload_size = operand_size + rs_iov_size(atomic->compare, compare_count),
        .datatype = (uint8_t)atomic->type,
        .op = (uint8_t)atomic->op,
    };
    struct rs_operation *request;
    struct rs_writer frame;
    int result = peer->pending.count == 0 ? start(peer, rma, &form, &frame, &request) : -FI_EAGAIN;

    if (result)
        return result;
    rs_iov_gather(rs_put_span(&frame, operand_size), rma->iov, operand_count);
    rs_iov_gather(frame.next, atomic->compare, compare_count);
    rs_buffer_init(&request->transfer.buffer, atomic->result, atomic->result_count);
    rs_channel_commit(&peer->channel, frame_size(rma, &form));
    return 0;
}
