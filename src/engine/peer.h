/* Peers: their life, and the news of their channels. */
#ifndef RS_ENGINE_PEER_H
#define RS_ENGINE_PEER_H

#include "engine/engine.h"

/* How long one side must stand still before the other acts on that. */
#define RS_PATIENCE (100 * RS_MILLISECOND)

static inline struct rs_peer *rs_peer_of(struct rs_channel *channel)
{
    return rs_container_of(channel, struct rs_peer, channel);
}

#define rs_peer_entry(member) rs_container_of(member, struct rs_peer, channel.in_all)

static inline fi_addr_t rs_peer_address(struct rs_peer *peer)
{
    struct rs_engine *engine = peer->engine;

    if (peer->address == FI_ADDR_NOTAVAIL && engine->identify)
        peer->address = engine->identify(engine, rs_channel_card(&peer->channel));
    return peer->address;
}

/* A receive or peek that names the peer has found nothing. Returns 0, or the peer's failure. */
int rs_peer_await_slowly(struct rs_peer *peer);

static inline int rs_peer_await(struct rs_peer *peer)
{
    return rs_likely(rs_channel_engaged(&peer->channel)) ? 0 : rs_peer_await_slowly(peer);
}

/* A peek that names it has missed, which counts as waiting for a while. */
void rs_peer_note_probe(struct rs_peer *peer);

/* Makes sure that the alarms of pending and deferred sends ring soon. */
void rs_peer_set_alarm(struct rs_peer *peer);

/* Ends all its operations but the injects that still wait, and returns how many were the user's. */
size_t rs_peer_end_operations(struct rs_peer *peer, int error, const char *text);
void rs_peer_destroy(struct rs_peer *peer);
/* Destroys it if nothing needs it any more. */
void rs_peer_collect(struct rs_peer *peer);
/* As rs_node_user.frame. */
void rs_peer_frame(struct rs_channel *channel, unsigned type, unsigned flags, const void *bytes,
                   size_t size);
extern const struct rs_node_user rs_engine_user;

/* lookup.c: as in rs_node_user. */

void rs_peer_linked(struct rs_channel *channel);
void rs_peer_answered(struct rs_channel *channel, bool accepted, const struct rs_conn_data *data);
void rs_peer_merged(struct rs_channel *channel, struct rs_channel *known);

#endif
