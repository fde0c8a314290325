/* FI_EP_RDM: an engine with listeners of its own, whose peers are named by an address vector. The
 * domain's address format says whether names are cards or socket addresses. */
#include <stdlib.h>
#include <string.h>

#include "front/ofi/address/av.h"
#include "front/ofi/cm.h"
#include "front/ofi/endpoint.h"
#include "front/ofi/name.h"
#include "front/ofi/rdm/collective_group.h"

struct rdm {
    struct rs_endpoint endpoint;
    struct rs_engine engine;
    struct rs_collectives collectives;
    struct rs_listener *listener;
    struct rs_av_watcher watcher;
};

static struct rdm *rdm_of(struct rs_endpoint *endpoint)
{
    return rs_container_of(endpoint, struct rdm, endpoint);
}

static struct rs_endpoint *owner_of(struct rs_engine *engine)
{
    return &rs_container_of(engine, struct rdm, engine)->endpoint;
}

static bool uses_ip_ports(const struct rs_domain *domain)
{
    return rs_format_holds_ip_ports(domain->address_format);
}

static bool is_card(const void *address, size_t size)
{
    return size == sizeof(struct rs_card) && !rs_card_fault(address);
}

static fi_addr_t identify(struct rs_engine *engine, const struct rs_card *card)
{
    return rs_engine_number_of(engine, &owner_of(engine)->av->name_table, card);
}

static bool grow_peers(struct rs_endpoint *endpoint)
{
    size_t count = endpoint->av->name_table.capacity;
    struct rs_peer **peers = reallocarray(endpoint->peers, count, sizeof *peers);

    if (!peers)
        return false;
    memset(peers + endpoint->peer_count, 0, (count - endpoint->peer_count) * sizeof *peers);
    endpoint->peers = peers;
    endpoint->peer_count = count;
    return true;
}

static struct rs_peer *peer_named(struct rs_endpoint *endpoint, const union rs_name *name)
{
    return rs_engine_peer_named(endpoint->engine, &endpoint->av->name_table, name);
}

/* Nothing can be dialled at these, though an address vector may hold them for datagrams. */
static bool is_unreachable(const struct rs_ip_port *ip_port)
{
    return ip_port->port == 0 || ip_port->scope || rs_ip_port_is_group(ip_port);
}

static int find_peer(struct rs_endpoint *endpoint, fi_addr_t address)
{
    const union rs_name *name = rs_name_table_name(&endpoint->av->name_table, address);
    struct rs_peer *peer;

    if (!name || (uses_ip_ports(endpoint->domain) && is_unreachable(&name->ip_port)))
        return -FI_EINVAL;
    if (address >= endpoint->peer_count && !grow_peers(endpoint))
        return -FI_ENOMEM;
    peer = endpoint->peers[address] = peer_named(endpoint, name);
    if (!peer)
        return -FI_ENOMEM;
    if (endpoint->engine->identify)
        peer->address = identify(endpoint->engine, rs_peer_card(peer));
    return 0;
}

static void merged(struct rs_peer *from, struct rs_peer *to)
{
    struct rs_endpoint *endpoint = owner_of(from->engine);

    if (to->address == FI_ADDR_NOTAVAIL)
        to->address = from->address;
    for (size_t i = 0; i < endpoint->peer_count; i++) {
        if (endpoint->peers[i] == from) {
            endpoint->peers[i] = rs_engine_peer(to->engine, rs_peer_card(to));
            rs_peer_release(from);
        }
    }
}

static const struct rs_peer_events peer_events = {.merged = merged};

/* The peer behind an address, held for the caller, or NULL if there has been no contact. */
static struct rs_peer *take_peer(struct rs_endpoint *endpoint, fi_addr_t address,
                                 const union rs_name *name)
{
    struct rs_peer *peer = address < endpoint->peer_count ? endpoint->peers[address] : NULL;

    if (!peer)
        return rs_engine_has_met(endpoint->engine, &endpoint->av->name_table, name)
                   ? peer_named(endpoint, name)
                   : NULL;
    endpoint->peers[address] = NULL;
    return peer;
}

static fi_addr_t remaining_address(struct rs_endpoint *endpoint, const struct rs_peer *peer)
{
    fi_addr_t address = identify(endpoint->engine, rs_peer_card(peer));

    /* Only this table knows a third socket address that leads to the peer. */
    if (address == FI_ADDR_NOTAVAIL && uses_ip_ports(endpoint->domain) && peer->references > 1)
        for (size_t i = 0; i < endpoint->peer_count; i++)
            if (endpoint->peers[i] == peer)
                return i;
    return address;
}

static void address_removed(struct rs_av_watcher *watcher, fi_addr_t address,
                            const union rs_name *name)
{
    struct rs_endpoint *endpoint = &rs_container_of(watcher, struct rdm, watcher)->endpoint;
    struct rs_peer *peer = take_peer(endpoint, address, name);

    if (!peer)
        return;

    fi_addr_t other_address = remaining_address(endpoint, peer);
    if (peer->address == address)
        peer->address = other_address;
    if (other_address == FI_ADDR_NOTAVAIL)
        rs_peer_close(peer);
    rs_peer_release(peer);
}

/* Strangers are told who we are only now, so that fi_setname finds no peer to leave behind. */
static int enable_rdm(struct rs_endpoint *endpoint)
{
    struct rdm *rdm = rdm_of(endpoint);

    if (!endpoint->av)
        return -FI_ENOAV;
    rs_list_append(&endpoint->av->watchers, &rdm->watcher.in_av);
    /* Also without FI_SOURCE, where it is cheap: it tells whose failure is worth remembering. */
    if (endpoint->caps & FI_SOURCE || !uses_ip_ports(endpoint->domain))
        rdm->engine.identify = identify;
    if (uses_ip_ports(endpoint->domain))
        rs_engine_publish(&rdm->engine, rdm->listener);
    return 0;
}

static void close_rdm(struct rs_endpoint *endpoint)
{
    struct rdm *rdm = rdm_of(endpoint);

    rs_list_remove(&rdm->watcher.in_av);
    rs_collective_drop_joins(endpoint);
    rs_engine_finish(endpoint->engine);
    rs_listener_drop(&rdm->listener);
    free(endpoint->peers);
    free(rdm);
}

static int get_name(fid_t fid, void *name, size_t *size)
{
    const struct rdm *rdm = rs_container_of(fid, struct rdm, endpoint.fid.fid);
    const struct rs_domain *domain = rdm->endpoint.domain;

    if (!size)
        return -FI_EINVAL;
    if (!uses_ip_ports(domain))
        return rs_copy_out(name, size, rs_engine_card(&rdm->engine), sizeof(struct rs_card));

    struct rs_ip_port ip_port = rs_listener_name(rdm->listener);
    return rs_format_copy_out(domain->address_format, &ip_port, name, size);
}

static int set_name(fid_t fid, void *name, size_t size)
{
    struct rdm *rdm = rs_container_of(fid, struct rdm, endpoint.fid.fid);
    struct rs_domain *domain = rdm->endpoint.domain;
    struct rs_ip_port ip_port;

    if (!uses_ip_ports(domain))
        return -FI_ENOSYS;

    int result = rs_name_read(domain->address_format, name, size, "fi_setname", &ip_port);
    if (result < 0)
        return result;
    rs_worker_enter_control(&domain->worker);
    result = rdm->endpoint.usable ? -FI_EOPBADSTATE
                                  : rs_listener_move(&rdm->listener, &domain->worker, &ip_port);
    if (result == 0)
        rs_engine_move(&rdm->engine, rdm->listener);
    rs_worker_leave_control(&domain->worker);
    return result;
}

static struct fi_ops_cm connection_calls = {
    .size = sizeof connection_calls,
    .setname = set_name,
    .getname = get_name,
    .getpeer = rs_no_get_peer,
    .connect = rs_no_connect,
    .listen = rs_no_listen,
    .accept = rs_no_accept,
    .reject = rs_no_reject,
    .shutdown = rs_no_shutdown,
    .join = rs_collective_open,
};

static int open_listener(struct rs_domain *domain, const struct fi_info *info,
                         struct rs_listener *listener)
{
    struct rs_ip_port ip_port;

    if (!uses_ip_ports(domain))
        return rs_listener_open(listener, &domain->worker);

    int result = rs_name_source(info, &ip_port);
    return result < 0 ? result : rs_listener_open_at(listener, &domain->worker, &ip_port);
}

/* It listens from the start, because programs ask for its name before they enable it. */
static int open_rdm(struct rs_domain *domain, const struct fi_info *info,
                    struct rs_endpoint **endpoint)
{
    struct rdm *rdm = calloc(1, sizeof *rdm);
    struct rs_listener *listener = malloc(sizeof *listener);
    int result = rdm && listener ? open_listener(domain, info, listener) : -FI_ENOMEM;

    if (result < 0) {
        free(listener);
        free(rdm);
        return result;
    }
    rdm->listener = listener;
    rs_engine_open(&rdm->engine, listener, NULL);
    rs_collectives_attach(&rdm->collectives, &rdm->engine);
    rdm->engine.events = &peer_events;
    rs_list_init(&rdm->watcher.in_av);
    rdm->watcher.removed = address_removed;
    rdm->endpoint.engine = &rdm->engine;
    rdm->endpoint.fid.cm = &connection_calls;
    *endpoint = &rdm->endpoint;
    return 0;
}

const struct rs_endpoint_kind rs_rdm_kind = {
    .caps = RS_ENGINE_CAPS | FI_DIRECTED_RECV,
    .caps_on_request = FI_COLLECTIVE | FI_SOURCE | FI_RMA_EVENT | FI_TRIGGER | FI_FENCE,
    .order = RS_ENGINE_ORDER,
    .takes_socket_addresses = true,
    .shares_receives = true,
    .attributes = RS_ENGINE_ATTRIBUTES(FI_EP_RDM),
    .inject_size = RS_INJECT_SIZE,
    .is_address = is_card,
    .open = open_rdm,
    .enable = enable_rdm,
    .find_peer = find_peer,
    .close = close_rdm,
};
