/* Collective frames: their layout, and the store of those that came before their step. */
#include "engine/collective/group.h"

enum {
    HEADER_SIZE = RS_FRAME_HEADER_SIZE + 3 * sizeof(uint64_t),
    NUMBERS_SIZE = 2 * sizeof(uint64_t),
    /* An honest peer is at most one call ahead in each group, and sends nothing large unasked. */
    EARLY_BYTES_MOST = 256 * RS_MIB,
};

void rs_memo_send(const struct rs_memo *memo)
{
    struct rs_channel *channel = &memo->peer->channel;
    size_t size = HEADER_SIZE + (memo->kind == RS_MEMO_DATA ? memo->size : NUMBERS_SIZE);
    void *room = rs_channel_reserve(channel, size);

    if (!room) {
        rs_channel_abort(channel, FI_ENOMEM, "we have no memory for a collective's message");
        return;
    }

    struct rs_writer frame = rs_writer_of(room, size);
    rs_put_header(&frame, RS_FRAME_COLLECTIVE, memo->kind, size);
    rs_put_u64(&frame, memo->group);
    rs_put_u64(&frame, memo->sequence);
    rs_put_u64(&frame, memo->signature);
    if (memo->kind == RS_MEMO_DATA) {
        rs_copy(frame.next, memo->payload, memo->size);
    } else {
        rs_put_u64(&frame, memo->first);
        rs_put_u64(&frame, memo->second);
    }
    rs_channel_commit(channel, size);
}

bool rs_memo_parse(struct rs_memo *memo, unsigned flags, struct rs_reader *body)
{
    memo->kind = flags;
    memo->group = rs_get_u64(body);
    memo->sequence = rs_get_u64(body);
    memo->signature = rs_get_u64(body);
    memo->first = flags == RS_MEMO_DATA ? 0 : rs_get_u64(body);
    memo->second = flags == RS_MEMO_DATA ? 0 : rs_get_u64(body);
    memo->payload = body->next;
    memo->size = body->left;
    return flags < RS_MEMO_KINDS && !body->overrun &&
           memo->size <= (flags == RS_MEMO_DATA ? RS_STEP_EAGER_SIZE : 0);
}

const char *rs_early_keep(const struct rs_memo *memo)
{
    struct rs_peer *peer = memo->peer;
    size_t size = sizeof(struct rs_early) + memo->size;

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
    early->memo = *memo;
    early->memo.payload = early->payload;
    rs_copy(early->payload, memo->payload, memo->size);
    rs_list_append(&peer->early.frames, &early->in_peer);
    rs_list_append(&peer->engine->collectives.early, &early->in_engine);
    peer->early.bytes += size;
    peer->references++;
    return NULL;
}

struct rs_early *rs_early_find(const struct rs_collective_group *group, struct rs_peer *peer,
                               enum rs_memo_kind kind)
{
    rs_list_each(member, &peer->early.frames) {
        struct rs_early *early = rs_container_of(member, struct rs_early, in_peer);
        if (early->memo.group == group->id && early->memo.sequence == group->sequence &&
            early->memo.kind == kind)
            return early;
    }
    return NULL;
}

void rs_early_free(struct rs_early *early)
{
    struct rs_peer *peer = early->memo.peer;

    rs_list_unlink(&early->in_peer);
    rs_list_unlink(&early->in_engine);
    peer->early.bytes -= sizeof *early + early->memo.size;
    free(early);
    rs_peer_release(peer);
}
