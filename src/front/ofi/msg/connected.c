/* FI_EP_MSG: an engine with one peer. The two ends swap cards through a passive endpoint, and need
 * it no more: they keep the request's link if they can, and otherwise meet as any peers do. */
#include <stdlib.h>

#include "front/ofi/cm.h"
#include "front/ofi/completion/eq.h"
#include "front/ofi/endpoint.h"
#include "front/ofi/msg/conn_request.h"
#include "front/ofi/msg/passive.h"
#include "front/ofi/name.h"

enum stage {
    FRESH,
    ASKING,  /* for the passive endpoint's answer */
    MEETING, /* both cards are known */
    CONNECTED,
    LEAVING, /* the user has shut it down */
    OVER,    /* the last event has been posted */
};

struct connected {
    struct rs_endpoint endpoint;
    struct rs_engine engine;
    enum stage stage;
    bool accepted;
    uint32_t format;
    struct rs_ip_port name, peer_name;
    struct rs_listener *own_listener; /* NULL if it uses one of its domain's */
    struct rs_claim claim;            /* of the request that it has yet to accept, if any */
    struct rs_peer *peer;
    struct rs_peer *usable_peer;   /* the table of peers: that one, while it is connected */
    struct rs_conn_data conn_data; /* ours while asking, and then the answer's */
    struct rs_eq_source source;
};

static struct connected *connected_of(struct rs_endpoint *endpoint)
{
    return rs_container_of(endpoint, struct connected, endpoint);
}

static struct connected *owner_of(const struct rs_peer *peer)
{
    return rs_container_of(peer->engine, struct connected, engine);
}

static void enter(struct connected *connected, enum stage stage)
{
    struct rs_endpoint *endpoint = &connected->endpoint;

    connected->stage = stage;
    connected->usable_peer = stage == CONNECTED ? connected->peer : NULL;
    if (connected->peer)
        connected->peer->watched = stage == MEETING || stage == CONNECTED;
    if (stage == CONNECTED || stage == OVER)
        rs_eq_remove_source(endpoint->eq, &connected->source);
    else
        rs_eq_add_source(endpoint->eq, &connected->source, endpoint->worker);
}

static void check_posted(int result)
{
    if (result < 0)
        rs_say("no memory for an event of a connected endpoint");
}

/* Receives end first, so that whoever reads the event finds their entries. */
static void fail_to_connect(struct connected *connected, int error,
                            const struct rs_conn_data *conn_data)
{
    struct rs_endpoint *endpoint = &connected->endpoint;
    const struct fi_eq_entry entry = {.fid = &endpoint->fid.fid,
                                      .context = endpoint->fid.fid.context};

    enter(connected, OVER);
    rs_engine_flush_receives(&connected->engine, FI_ECANCELED, "the connection was not made");
    check_posted(rs_eq_post_error(endpoint->eq, &entry, error, conn_data));
}

static void post_event(struct connected *connected, uint32_t type,
                       const struct rs_conn_data *conn_data)
{
    struct rs_endpoint *endpoint = &connected->endpoint;

    check_posted(rs_eq_post_connection(endpoint->eq, type, &endpoint->fid.fid, NULL, conn_data));
}

static void answered(struct rs_peer *peer, bool accepted, const struct rs_conn_data *conn_data)
{
    struct connected *connected = owner_of(peer);

    if (!accepted) {
        fail_to_connect(connected, FI_ECONNREFUSED, conn_data);
        return;
    }
    connected->conn_data = *conn_data;
    enter(connected, MEETING);
}

static void become_connected(struct connected *connected)
{
    enter(connected, CONNECTED);
    post_event(connected, FI_CONNECTED, &connected->conn_data);
}

/* A caller may make its next request as soon as it is connected, and servers count on hearing of
 * the connection first. So the accepting end does not wait for the link to be up. */
static void linked(struct rs_peer *peer)
{
    struct connected *connected = owner_of(peer);

    if (connected->stage == MEETING && (connected->accepted || rs_peer_is_up(peer))) {
        become_connected(connected);
    } else if (connected->stage == OVER) {
        /* A channel could open again, but a connection cannot. */
        rs_peer_close(peer);
    }
}

static void ended(struct rs_peer *peer, int error, const char *text)
{
    struct connected *connected = owner_of(peer);

    if (connected->stage == CONNECTED || connected->stage == LEAVING) {
        enter(connected, OVER);
        rs_engine_flush_receives(&connected->engine, error ? error : FI_ECANCELED, text);
        post_event(connected, FI_SHUTDOWN, NULL);
    } else if (connected->stage == MEETING || (connected->stage == ASKING && error)) {
        fail_to_connect(connected, error ? error : FI_ECONNABORTED, NULL);
    }
}

static const struct rs_peer_events peer_events = {
    .linked = linked,
    .answered = answered,
    .ended = ended,
};

static int ask(struct connected *connected, const struct rs_ip_port *ip_port)
{
    connected->peer = rs_engine_peer_at(&connected->engine, ip_port, &connected->conn_data);
    if (!connected->peer)
        return -FI_ENOMEM;
    connected->peer_name = *ip_port;
    enter(connected, ASKING);
    return 0;
}

static int connect_to(struct fid_ep *fid, const void *name, const void *data, size_t size)
{
    struct connected *connected = connected_of(rs_origin_of(&fid->fid));
    struct rs_ip_port ip_port;
    int result = rs_name_read(connected->format, name, SIZE_MAX, "fi_connect", &ip_port);

    if (result < 0 || ip_port.port == 0)
        return -FI_EINVAL;
    rs_worker_enter_control(connected->endpoint.worker);
    if (connected->stage != FRESH || connected->claim.request)
        result = -FI_EOPBADSTATE;
    if (result == 0)
        result = rs_conn_data_set(&connected->conn_data, data, size);
    if (result == 0)
        result = rs_endpoint_enable(&connected->endpoint);
    if (result == 0)
        result = ask(connected, &ip_port);
    rs_worker_leave_control(connected->endpoint.worker);
    return result;
}

static int answer(struct connected *connected, const struct rs_conn_data *conn_data)
{
    struct rs_conn_request *request = connected->claim.request;

    connected->peer = rs_engine_peer(&connected->engine, &connected->claim.card);
    if (!connected->peer)
        return -FI_ENOMEM;
    connected->claim.request = NULL;
    connected->accepted = true;
    if (!rs_conn_request_accept(request, connected->peer, conn_data))
        fail_to_connect(connected, FI_ECONNABORTED, NULL);
    else if (rs_peer_is_up(connected->peer))
        become_connected(connected);
    else
        enter(connected, MEETING);
    return 0;
}

static int accept_request(struct fid_ep *fid, const void *data, size_t size)
{
    struct connected *connected = connected_of(rs_origin_of(&fid->fid));
    struct rs_conn_data conn_data;
    int result = rs_conn_data_set(&conn_data, data, size);

    if (result < 0)
        return result;
    rs_worker_enter_control(connected->endpoint.worker);
    result = connected->claim.request ? rs_endpoint_enable(&connected->endpoint) : -FI_EOPBADSTATE;
    if (result == 0)
        result = answer(connected, &conn_data);
    rs_worker_leave_control(connected->endpoint.worker);
    return result;
}

static int shut_down(struct fid_ep *fid, uint64_t flags)
{
    struct connected *connected = connected_of(rs_origin_of(&fid->fid));
    int result = 0;

    if (flags)
        return -FI_EBADFLAGS;
    rs_worker_enter_control(connected->endpoint.worker);
    if (connected->stage == FRESH) {
        result = -FI_ENOTCONN;
    } else if (connected->stage < CONNECTED) {
        fail_to_connect(connected, FI_ECANCELED, NULL);
        rs_peer_close(connected->peer);
    } else if (connected->stage == CONNECTED) {
        enter(connected, LEAVING);
        rs_peer_close(connected->peer);
        rs_engine_flush_receives(&connected->engine, FI_ECANCELED, "it was shut down");
    }
    rs_worker_leave_control(connected->endpoint.worker);
    return result;
}

/* Only a name with a port needs listeners of its own. */
static int find_listener(struct connected *connected, struct rs_domain *domain,
                         const struct rs_ip_port *ip_port, struct rs_listener **listener)
{
    int result = ip_port->port
                     ? rs_listener_move(&connected->own_listener, &domain->worker, ip_port)
                     : rs_worker_listener(&domain->worker, &ip_port->ip, listener);

    if (result < 0)
        return result;
    if (ip_port->port)
        *listener = connected->own_listener;
    else
        rs_listener_drop(&connected->own_listener);
    connected->name = rs_listener_name(*listener);
    return 0;
}

static int set_name(fid_t fid, void *name, size_t size)
{
    struct connected *connected = rs_container_of(fid, struct connected, endpoint.fid.fid);
    struct rs_listener *listener = NULL;
    struct rs_ip_port ip_port;
    int result = rs_name_read(connected->format, name, size, "fi_setname", &ip_port);

    if (result < 0)
        return result;
    rs_worker_enter_control(connected->endpoint.worker);
    result = connected->stage == FRESH && !connected->claim.request
                 ? find_listener(connected, connected->endpoint.domain, &ip_port, &listener)
                 : -FI_EOPBADSTATE;
    if (result == 0)
        rs_engine_move(&connected->engine, listener);
    rs_worker_leave_control(connected->endpoint.worker);
    return result;
}

static int get_name(fid_t fid, void *name, size_t *size)
{
    const struct connected *connected = rs_container_of(fid, struct connected, endpoint.fid.fid);

    return size ? rs_format_copy_out(connected->format, &connected->name, name, size) : -FI_EINVAL;
}

static int get_peer(struct fid_ep *fid, void *name, size_t *size)
{
    const struct connected *connected = connected_of(rs_origin_of(&fid->fid));

    if (!size)
        return -FI_EINVAL;
    if (connected->peer_name.port == 0)
        return -FI_ENOTCONN;
    return rs_format_copy_out(connected->format, &connected->peer_name, name, size);
}

static struct fi_ops_cm connection_calls = {
    .size = sizeof connection_calls,
    .setname = set_name,
    .getname = get_name,
    .getpeer = get_peer,
    .connect = connect_to,
    .listen = rs_no_listen,
    .accept = accept_request,
    .reject = rs_no_reject,
    .shutdown = shut_down,
    .join = rs_no_join,
};

static int find_peer(struct rs_endpoint *endpoint, RS_UNUSED fi_addr_t address)
{
    return connected_of(endpoint)->usable_peer ? 0 : -FI_ENOTCONN;
}

static int enable_connected(struct rs_endpoint *endpoint)
{
    if (endpoint->eq)
        return 0;
    return endpoint->domain->eq ? rs_eq_bind(&endpoint->eq, &endpoint->domain->eq->fid.fid)
                                : -FI_ENOEQ;
}

static void release(struct connected *connected)
{
    if (connected->claim.request)
        rs_conn_request_let_go(connected->claim.request);
    rs_listener_drop(&connected->own_listener);
    free(connected);
}

static void close_connected(struct rs_endpoint *endpoint)
{
    struct connected *connected = connected_of(endpoint);

    if (endpoint->eq)
        rs_eq_remove_source(endpoint->eq, &connected->source);
    rs_engine_finish(endpoint->engine);
    if (endpoint->eq)
        rs_eq_forget(endpoint->eq, &endpoint->fid.fid);
    release(connected);
}

/* An accepting endpoint goes by the passive endpoint's name, but listens where its domain does. */
static int place_by_request(struct connected *connected, struct rs_domain *domain,
                            struct fid *handle, const struct rs_ip_port *source,
                            struct rs_listener **listener)
{
    int result = rs_conn_request_claim(handle, &connected->claim);

    if (result < 0)
        return result;
    connected->name = *source;
    connected->peer_name = connected->claim.caller;
    return rs_worker_listener(&domain->worker, &connected->claim.bound_ip, listener);
}

static int place_endpoint(struct connected *connected, struct rs_domain *domain,
                          const struct fi_info *info, struct rs_listener **listener)
{
    struct rs_ip_port source;
    int result = rs_name_source(info, &source);

    if (result < 0)
        return result;
    if (rs_object_is(info->handle, FI_CLASS_CONNREQ))
        return place_by_request(connected, domain, info->handle, &source, listener);
    if (rs_object_is(info->handle, FI_CLASS_PEP))
        result = rs_passive_surrender(info->handle, &domain->worker, &connected->own_listener);
    else if (info->handle)
        result = -FI_EINVAL;
    if (connected->own_listener)
        source = rs_listener_name(connected->own_listener);
    return result < 0 ? result : find_listener(connected, domain, &source, listener);
}

static int open_connected(struct rs_domain *domain, const struct fi_info *info,
                          struct rs_endpoint **endpoint)
{
    struct connected *connected = calloc(1, sizeof *connected);
    struct rs_listener *listener = NULL;

    if (!connected)
        return -FI_ENOMEM;

    int result = place_endpoint(connected, domain, info, &listener);
    if (result < 0) {
        release(connected);
        return result;
    }
    rs_engine_open_exclusive(&connected->engine, listener);
    connected->engine.events = &peer_events;
    connected->format = rs_name_format(info);
    connected->endpoint.engine = &connected->engine;
    connected->endpoint.peers = &connected->usable_peer;
    connected->endpoint.peer_count = 1;
    connected->endpoint.ignored_address_bits = FI_ADDR_UNSPEC;
    connected->endpoint.fid.cm = &connection_calls;
    *endpoint = &connected->endpoint;
    return 0;
}

const struct rs_endpoint_kind rs_connected_kind = {
    .caps = RS_ENGINE_CAPS,
    .caps_on_request = FI_RMA_EVENT,
    .order = RS_ENGINE_ORDER,
    .takes_socket_addresses = true,
    .shares_receives = true,
    .attributes = RS_ENGINE_ATTRIBUTES(FI_EP_MSG),
    .inject_size = RS_INJECT_SIZE,
    .open = open_connected,
    .enable = enable_connected,
    .find_peer = find_peer,
    .close = close_connected,
};
