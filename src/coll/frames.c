/* Collective frames: their layout, and the store of those that came before their step. */
#include "coll/group.h"

enum {
    HEADER_SIZE = RS_FRAME_HEADER_SIZE + 3 * sizeof(uint64_t),
    NUMBERS_SIZE = 2 * sizeof(uint64_t),
    /* An honest peer is at most one call ahead in each group, and sends nothing large unasked. */
    EARLY_BYTES_MOST = 256 * RS_MIB,
};

void rs_coll_frame_send(const struct rs_coll_frame *coll_frame)
{
    struct rs_channel *channel = &coll_frame->peer->channel;
    size_t size =
        HEADER_SIZE + (coll_frame->kind == RS_COLL_FRAME_DATA ? coll_frame->size : NUMBERS_SIZE);
    void *room = rs_channel_reserve(channel, size);

    if (!room) {
        rs_channel_abort(channel, FI_ENOMEM, "we have no memory for a collective's message");
        return;
    }

    struct rs_writer frame = rs_writer_of(room, size);
    rs_put_header(&frame, RS_FRAME_COLLECTIVE, coll_frame->kind, size);
    rs_put_u64(&frame, coll_frame->group);
    rs_put_u64(&frame, coll_frame->sequence);
    rs_put_u64(&frame, coll_frame->signature);
    if (coll_frame->kind == RS_COLL_FRAME_DATA) {
        rs_copy(frame.next, coll_frame->payload, coll_frame->size);
    } else {
        rs_put_u64(&frame, coll_frame->first);
        rs_put_u64(&frame, coll_frame->second);
    }
    rs_channel_commit(channel, size);
}

bool rs_coll_frame_parse(struct rs_coll_frame *coll_frame, unsigned flags, struct rs_reader *body)
{
    coll_frame->kind = flags;
    coll_frame->group = rs_get_u64(body);
    coll_frame->sequence = rs_get_u64(body);
    coll_frame->signature = rs_get_u64(body);
    coll_frame->first = flags == RS_COLL_FRAME_DATA ? 0 : rs_get_u64(body);
    coll_frame->second = flags == RS_COLL_FRAME_DATA ? 0 : rs_get_u64(body);
    coll_frame->payload = body->next;
    coll_frame->size = body->left;
    return flags < RS_COLL_FRAME_KINDS && !body->overrun &&
           coll_frame->size <= (flags == RS_COLL_FRAME_DATA ? RS_STEP_EAGER_SIZE : 0);
}

const char *rs_early_keep(const struct rs_coll_frame *coll_frame)
{
    struct rs_peer *peer = coll_frame->peer;
    size_t size = sizeof(struct rs_early) + coll_frame->size;

    if (peer->early.bytes + size > EARLY_BYTES_MOST) {
        /* Nothing else would free them while the endpoint is open. Its session keeps the peer. */
        rs_list_each(member, &peer->early.frames)
            rs_early_free(rs_container_of(member, struct rs_early, in_peer));
        return "it sent too much for collectives that have not begun";
    }

    struct rs_early *early = malloc(size);
    if (!early) {
        rs_channel_abort(&peer->channel, FI_ENOMEM, "we have no memory for its message");
        return NULL;
    }
    early->coll_frame = *coll_frame;
    early->coll_frame.payload = early->payload;
    rs_copy(early->payload, coll_frame->payload, coll_frame->size);
    rs_list_append(&peer->early.frames, &early->in_peer);
    rs_list_append(&peer->engine->collectives.early, &early->in_engine);
    peer->early.bytes += size;
    peer->references++;
    return NULL;
}

struct rs_early *rs_early_find(const struct rs_collective_group *group, struct rs_peer *peer,
                               enum rs_coll_frame_kind kind)
{
    rs_list_each(member, &peer->early.frames) {
        struct rs_early *early = rs_container_of(member, struct rs_early, in_peer);
        if (early->coll_frame.group == group->id && early->coll_frame.sequence == group->sequence &&
            early->coll_frame.kind == kind)
            return early;
    }
    return NULL;
}

void rs_early_free(struct rs_early *early)
{
    struct rs_peer *peer = early->coll_frame.peer;

    rs_list_unlink(&early->in_peer);
    rs_list_unlink(&early->in_engine);
    peer->early.bytes -= sizeof *early + early->coll_frame.size;
    free(early);
    rs_peer_release(peer);
}
