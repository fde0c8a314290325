#include "core/endpoint.h"

/* Another thread may serve the worker while we sleep, and nothing tells us when a close is over. */
#define CLOSE_CHECK_INTERVAL (2 * RS_MILLISECOND)

void rs_engine_open(struct rs_engine *engine, struct rs_listener *listener,
                    const struct rs_card *card)
{
    struct rs_worker *worker = listener->worker;
    struct rs_card fresh;

    if (!card)
        rs_listener_new_card(listener, &fresh);
    rs_engine_init(engine, &worker->scheduler, &listener->dialer, card ? card : &fresh,
                   &worker->regions);
    rs_liaison_announce(worker, rs_engine_card(engine));
}

void rs_engine_open_exclusive(struct rs_engine *engine, struct rs_listener *listener)
{
    rs_engine_open(engine, listener, NULL);
    engine->node.exclusive = true;
}

void rs_engine_open_shared(struct rs_engine *engine, struct rs_worker *worker)
{
    static const struct rs_card no_card;

    rs_engine_init(engine, &worker->scheduler, NULL, &no_card, NULL);
}

void rs_engine_finish(struct rs_engine *engine)
{
    struct rs_worker *worker = rs_container_of(engine->node.scheduler, struct rs_worker, scheduler);

    rs_engine_close(engine);
    while (!rs_engine_closed(engine))
        if (!rs_worker_poll(worker) && !rs_engine_closed(engine))
            rs_worker_sleep(worker, -1, rs_now() + CLOSE_CHECK_INTERVAL);
    rs_engine_destroy(engine);
}

void rs_engine_move(struct rs_engine *engine, struct rs_listener *listener)
{
    rs_listener_take_node(listener, &engine->node);
}

void rs_engine_publish(struct rs_engine *engine, const struct rs_listener *listener)
{
    rs_node_publish(&engine->node, &listener->ip);
}

struct rs_peer *rs_engine_peer_named(struct rs_engine *engine, const struct rs_name_table *table,
                                     const union rs_name *name)
{
    return table->holds_ip_ports ? rs_engine_peer_at(engine, &name->ip_port, NULL)
                                 : rs_engine_peer(engine, &name->card);
}

bool rs_engine_has_met(const struct rs_engine *engine, const struct rs_name_table *table,
                       const union rs_name *name)
{
    return table->holds_ip_ports ? rs_node_find_lookup(&engine->node, &name->ip_port)
                                 : rs_node_find(&engine->node, &name->card);
}

/* By socket address, a peer may be listed where it was found, or under the address that it calls
 * its own. */
fi_addr_t rs_engine_number_of(const struct rs_engine *engine, const struct rs_name_table *table,
                              const struct rs_card *card)
{
    if (!table->holds_ip_ports)
        return rs_name_table_find(table, card);

    const struct rs_channel *channel = rs_node_find(&engine->node, card);
    struct rs_ip_port own = rs_card_ip_port(card, &engine->node.public_ip);
    fi_addr_t number = FI_ADDR_NOTAVAIL;

    if (channel && rs_channel_ip_port(channel))
        number = rs_name_table_find_ip_port(table, rs_channel_ip_port(channel));
    return number == FI_ADDR_NOTAVAIL ? rs_name_table_find_ip_port(table, &own) : number;
}

const struct rs_card *rs_peer_card(const struct rs_peer *peer)
{
    return rs_channel_card(&peer->channel);
}

bool rs_peer_is_self(const struct rs_peer *peer)
{
    return rs_card_same_endpoint(rs_peer_card(peer), rs_engine_card(peer->engine));
}

bool rs_peer_is_up(const struct rs_peer *peer)
{
    return rs_channel_state(&peer->channel) == RS_STATE_ACTIVE;
}

bool rs_peer_answers(const struct rs_peer *peer)
{
    return rs_peer_is_up(peer) && !rs_channel_in_outage(&peer->channel);
}

bool rs_peer_tally(const struct rs_peer *peer, struct rs_tally *tally)
{
    return rs_channel_tally(&peer->channel, tally);
}

int rs_peer_meet(struct rs_peer *peer)
{
    return rs_channel_open(&peer->channel) ? 0 : rs_channel_admit(&peer->channel);
}

void rs_listener_take_requests(struct rs_listener *listener, struct rs_request_handler *handler)
{
    listener->dialer.request_handler = handler;
}

bool rs_peer_accept(struct rs_peer *peer, struct rs_incoming *incoming,
                    const struct rs_conn_data *data)
{
    return rs_incoming_accept(incoming, &peer->channel, data);
}
