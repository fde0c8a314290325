#include "request.h"

#include "cells.h"

static struct request {
    struct sim_process *caller, *server;
    enum { OVER, ASKING, FAILED } stage; /* as the caller sees it */
    bool accepted;
    bool cut_short;       /* an answer has met a link that takes only part of a write */
    struct rs_peer *peer; /* the caller's, until the answer */
    struct rs_conn_data question, answer;
    struct rs_request_handler request_handler;
    struct rs_incoming incoming;
    struct sim_timer decision;
} request;

void sim_request_reset(void)
{
    request = (struct request){0};
}

bool sim_is_asking(const struct sim_process *process)
{
    return process == request.caller && request.stage != OVER;
}

bool sim_is_stranger(const struct sim_process *process, const struct sim_process *other)
{
    if (process == request.server && other == request.caller)
        return !request.accepted && other->life == SIM_RUNNING;
    return sim_is_asking(process) && other == request.server;
}

static void write_data(struct rs_conn_data *data)
{
    data->size = sim_spread(0, RS_CONN_DATA_MOST);
    for (size_t i = 0; i < data->size; i++)
        data->bytes[i] = (uint8_t)sim_random();
}

static void check_data(const struct rs_conn_data *data, const struct rs_conn_data *sent)
{
    sim_check(data->size == sent->size && memcmp(data->bytes, sent->bytes, sent->size) == 0,
              "connection data arrives with wrong bytes");
}

/* The server's side. */

static void decide(struct sim_timer *timer)
{
    struct sim_process *server = request.server;

    if (!sim_process_can_act(server)) {
        sim_timer_set(timer, server->stopped_until);
        return;
    }
    sim_trace("p%u accepts", server->number);
    sim_current = server;

    /* An accepting endpoint has no channel yet, but a server may have named a caller that left. */
    bool is_new = !rs_node_find(&server->engine.node, &request.incoming.card);
    struct rs_peer *peer = is_new ? rs_engine_peer(&server->engine, &request.incoming.card) : NULL;
    request.accepted =
        peer && rs_incoming_accept(&request.incoming, &peer->channel, &request.answer);
    request.cut_short |= !request.accepted;
    rs_incoming_refuse(&request.incoming, RS_VERDICT_NOBODY, NULL);
    if (request.accepted)
        server->contacts[request.caller->number].peer = peer;
    else if (peer)
        rs_peer_release(peer);
    sim_process_settle(server);
}

/* A caller whose link fell silent asks again. */
static void inquired(struct rs_request_handler *request_handler RS_UNUSED,
                     struct rs_incoming *incoming, const struct rs_conn_data *data)
{
    check_data(data, &request.question);
    if (request.accepted) {
        rs_incoming_refuse(incoming, RS_VERDICT_REJECTED, NULL);
        return;
    }
    rs_incoming_refuse(&request.incoming, RS_VERDICT_BUSY, NULL);
    request.incoming = *incoming;
    rs_incoming_hold(&request.incoming);
    sim_timer_set(&request.decision, sim_now + sim_spread(1, 4 * sim_plan.latency));
}

static bool take_over(struct rs_dialer *dialer RS_UNUSED, struct rs_link *link RS_UNUSED)
{
    return !sim_one_in(16);
}

/* The caller's side. */

static void give_up(void)
{
    sim_check(sim_plan.troubles || request.cut_short || request.server->life != SIM_RUNNING,
              "a request fails for no reason");
    request.stage = FAILED;
}

void sim_request_answered(struct rs_peer *peer, bool accepted, const struct rs_conn_data *data)
{
    if (!accepted) {
        give_up();
        return;
    }
    check_data(data, &request.answer);
    if (peer->channel.state == RS_STATE_ACTIVE)
        sim_milestone(SIM_KEPT_LINK);
    request.stage = OVER;
    request.caller->contacts[request.server->number].peer = peer;
    request.caller->engine.node.exclusive = false;
}

void sim_request_ended(struct rs_peer *peer, int error, const char *text RS_UNUSED)
{
    if (peer == request.peer && request.stage == ASKING && error)
        give_up();
}

void sim_request_start(struct sim_process *caller, struct sim_process *server)
{
    const struct sim_address *address = server->host->addresses;

    while (address->kind != SIM_LIVE)
        address++;
    request = (struct request){.caller = caller,
                               .server = server,
                               .stage = ASKING,
                               .request_handler.inquired = inquired,
                               .decision.fire = decide};
    write_data(&request.question);
    write_data(&request.answer);
    server->dialer.request_handler = &request.request_handler;
    server->dialer.take_over = take_over;

    struct rs_ip_port ip_port = {.ip = address->ip, .port = rs_card_port(&server->card)};
    sim_trace("p%u asks p%u for a connection", caller->number, server->number);
    sim_current = caller;
    caller->engine.node.exclusive = true;
    request.peer = rs_engine_peer_at(&caller->engine, &ip_port, &request.question);
    sim_process_settle(caller);
}

bool sim_request_failed(const struct sim_process *process)
{
    if (process != request.caller || request.stage != FAILED)
        return false;
    request.stage = OVER;
    return true;
}

void sim_request_forget(const struct sim_process *process)
{
    if (process != request.server)
        return;
    request.server->dialer.request_handler = NULL;
    rs_incoming_refuse(&request.incoming, RS_VERDICT_NOBODY, NULL);
    sim_timer_cancel(&request.decision);
}
