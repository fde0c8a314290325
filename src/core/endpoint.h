/* An endpoint is an engine that a worker serves and a listener makes reachable. All calls need the
 * worker's lock. */
#ifndef RS_CORE_ENDPOINT_H
#define RS_CORE_ENDPOINT_H

#include "channel/connect/inquiry.h"
#include "core/name_table.h"
#include "core/worker.h"
#include "engine/engine.h"

/* `card` leads to the listener; NULL asks for a fresh one. The listener outlives the engine. */
void rs_engine_open(struct rs_engine *engine, struct rs_listener *listener,
                    const struct rs_card *card);
/* One that takes no peer but those that it has asked for or accepted. */
void rs_engine_open_exclusive(struct rs_engine *engine, struct rs_listener *listener);
/* One that has no peer, and holds receives for others; see rs_engine_share. */
void rs_engine_open_shared(struct rs_engine *engine, struct rs_worker *worker);
/* Closes it, blocks until every completed send is delivered or its peer has failed, and destroys
 * it. MPICH closes right after its last send, so this is what gets that send delivered. */
void rs_engine_finish(struct rs_engine *engine);

/* For one that has met no peer: it is now reached through this listener, under a new card. */
void rs_engine_move(struct rs_engine *engine, struct rs_listener *listener);
/* Lets anyone who reaches the listener learn its card, so that a socket address names it. */
void rs_engine_publish(struct rs_engine *engine, const struct rs_listener *listener);

static inline const struct rs_card *rs_engine_card(const struct rs_engine *engine)
{
    return &engine->node.card;
}

/* Peers by the names of a table. */

/* As rs_engine_peer. */
struct rs_peer *rs_engine_peer_named(struct rs_engine *engine, const struct rs_name_table *table,
                                     const union rs_name *name);
bool rs_engine_has_met(const struct rs_engine *engine, const struct rs_name_table *table,
                       const union rs_name *name);
/* The lowest number under which the table has this card's endpoint, or FI_ADDR_NOTAVAIL. */
fi_addr_t rs_engine_number_of(const struct rs_engine *engine, const struct rs_name_table *table,
                              const struct rs_card *card);

/* One peer. */

const struct rs_card *rs_peer_card(const struct rs_peer *peer);
bool rs_peer_is_self(const struct rs_peer *peer);
/* Whether a link to it is up. */
bool rs_peer_is_up(const struct rs_peer *peer);
/* Whether one of them also carries traffic. */
bool rs_peer_answers(const struct rs_peer *peer);
/* False, with nothing written, unless its present session has had a link. */
bool rs_peer_tally(const struct rs_peer *peer, struct rs_tally *tally);
/* 0 once its card is known and it takes operations. Otherwise it is asked who it is, and the result
 * is -FI_EAGAIN or its failure. */
int rs_peer_meet(struct rs_peer *peer);

/* Requests for connections; channel/connect/inquiry.h has the rest. */

void rs_listener_take_requests(struct rs_listener *listener, struct rs_request_handler *handler);
/* As rs_incoming_accept, for a new peer with the request's card. */
bool rs_peer_accept(struct rs_peer *peer, struct rs_incoming *incoming,
                    const struct rs_conn_data *data);

#endif
