/* The payload of a rendezvous when either buffer is packed piece by piece.
 *
 * A transfer needs memory that stays, and takes chunks in any order and twice. So this payload goes
 * in the lane instead, which delivers each fragment once and in order. A fragment is packed
 * straight into its frame and unpacked straight from it, and the channel's backlog bounds the
 * pipeline. */
#include "engine/message/message.h"

/* So many are packed before the channel gets to write them, so that packing and sending overlap. */
enum { BATCH = 4 };

void rs_fragments_send(struct rs_operation *send, size_t size)
{
    struct rs_peer *peer = send->peer;

    rs_transfer_stop(&send->transfer);
    send->request.stage = RS_STAGE_FRAGMENTS;
    send->transfer.size = size;
    send->offset = 0;
    rs_list_move(&peer->fragments.sends, &send->in_peer);
    rs_channel_want_room(&peer->channel);
}

static void send_fragment(struct rs_operation *send)
{
    struct rs_peer *peer = send->peer;
    size_t size = rs_min(send->transfer.size - send->offset, rs_channel_eager_size(&peer->channel));
    void *room = rs_answer_start(peer, RS_FRAME_FRAGMENT, send->id, send->offset, size);

    if (!room)
        return;
    assert(size > 0);
    rs_payload_read(&send->transfer.buffer, send->flags, send->offset, room, size);
    rs_channel_commit(&peer->channel, rs_answer_size(size));
    send->offset += size;
    if (send->offset == send->transfer.size)
        rs_list_move(&peer->operations, &send->in_peer);
}

void rs_fragments_pump(struct rs_peer *peer)
{
    struct rs_list *sends = &peer->fragments.sends;

    for (size_t i = 0; i < BATCH && !rs_list_empty(sends) && rs_channel_has_room(&peer->channel);
         i++)
        send_fragment(rs_operation_entry(sends->next));
    if (!rs_list_empty(sends))
        rs_channel_want_room(&peer->channel);
}

void rs_fragments_expect(struct rs_operation *receive)
{
    struct rs_peer *peer = receive->peer;

    receive->offset = 0;
    rs_list_move(&peer->fragments.receives, &receive->in_peer);
    rs_answer_with(peer, RS_FRAME_CTS, RS_FLAG_FRAGMENTS, receive->id, receive->transfer.size);
}

/* They are served in the order in which they asked, so it is the first. */
static struct rs_operation *find_receive(const struct rs_peer *peer, uint64_t id)
{
    rs_list_each(member, &peer->fragments.receives)
        if (rs_operation_entry(member)->id == id)
            return rs_operation_entry(member);
    return NULL;
}

const char *rs_on_fragment(struct rs_peer *peer, RS_UNUSED unsigned flags, struct rs_reader *body)
{
    struct rs_operation *receive = find_receive(peer, rs_get_u64(body));
    uint64_t offset = rs_get_u64(body);

    /* No fault of the peer's: we may have ended it already. */
    if (!receive)
        return NULL;
    if (offset != receive->offset || body->left > receive->transfer.size - offset)
        return "it sent data that does not fit its message";
    rs_payload_write(&receive->transfer.buffer, receive->flags, offset, body->next, body->left);
    receive->offset += body->left;
    if (receive->offset == receive->transfer.size)
        rs_receive_arrived(&receive->transfer);
    return NULL;
}

void rs_fragments_stop(struct rs_peer *peer)
{
    rs_list_splice(&peer->operations, &peer->fragments.sends);
    rs_list_splice(&peer->operations, &peer->fragments.receives);
}

void rs_payload_read(const struct rs_buffer *buffer, uint64_t flags, size_t offset, void *to,
                     size_t size)
{
    struct rs_packer *packer = buffer->parts[0].iov_base;
    struct iovec parts[RS_IOV_MOST];

    assert(offset + size <= buffer->size);
    if (!(flags & RS_PACKED))
        rs_iov_gather(to, parts, rs_buffer_slice(buffer, offset, size, parts));
    else if (size > 0)
        packer->pack(packer, offset, to, size);
}

void rs_payload_write(const struct rs_buffer *buffer, uint64_t flags, size_t offset,
                      const void *from, size_t size)
{
    struct rs_packer *packer = buffer->parts[0].iov_base;

    assert(offset + size <= buffer->size);
    if (!(flags & RS_PACKED))
        rs_buffer_write(buffer, offset, from, size);
    else
        for (size_t done = 0; done < size; done += RS_PAYLOAD_MOST)
            packer->unpack(packer, offset + done, (const char *)from + done,
                           rs_min(size - done, RS_PAYLOAD_MOST));
}
