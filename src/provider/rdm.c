/* FI_EP_RDM: an engine with listeners of its own, whose peers are named by an address vector. */
#include <stdlib.h>
#include <string.h>

#include "provider/av.h"
#include "provider/cm.h"
#include "provider/collective_group.h"
#include "provider/endpoint.h"

/* Another thread may serve the loop while we sleep, and nothing tells us when the close is over. */
#define CLOSE_CHECK_INTERVAL (2 * RS_MILLISECOND)

struct rdm {
    struct rs_endpoint endpoint;
    struct rs_engine engine;
    struct rs_station station;
    struct rs_card card;
    struct rs_av_watcher watcher;
};

static struct rdm *rdm_of(struct rs_endpoint *endpoint)
{
    return rs_container_of(endpoint, struct rdm, endpoint);
}

static bool is_card(const void *address, size_t size)
{
    return size == sizeof(struct rs_card) && !rs_card_fault(address);
}

static fi_addr_t identify(struct rs_engine *engine, const struct rs_card *card)
{
    return rs_roster_find(&rs_container_of(engine, struct rdm, engine)->endpoint.av->roster, card);
}

static bool grow_peers(struct rs_endpoint *endpoint)
{
    size_t count = endpoint->av->roster.capacity;
    struct rs_peer **peers = reallocarray(endpoint->peers, count, sizeof *peers);

    if (!peers)
        return false;
    memset(peers + endpoint->peer_count, 0, (count - endpoint->peer_count) * sizeof *peers);
    endpoint->peers = peers;
    endpoint->peer_count = count;
    return true;
}

static int find_peer(struct rs_endpoint *endpoint, fi_addr_t address)
{
    const struct rs_card *card = rs_roster_card(&endpoint->av->roster, address);
    struct rs_peer *peer;

    if (!card)
        return -FI_EINVAL;
    if (address >= endpoint->peer_count && !grow_peers(endpoint))
        return -FI_ENOMEM;
    peer = endpoint->peers[address] = rs_engine_peer(endpoint->engine, card);
    if (!peer)
        return -FI_ENOMEM;
    if (endpoint->caps & FI_SOURCE)
        peer->address = identify(endpoint->engine, card);
    return 0;
}

/* The peer behind an address, held for the caller, or NULL if there has been no contact. */
static struct rs_peer *take_peer(struct rs_endpoint *endpoint, fi_addr_t address,
                                 const struct rs_card *card)
{
    struct rs_peer *peer = address < endpoint->peer_count ? endpoint->peers[address] : NULL;

    if (!peer)
        return rs_node_find(&endpoint->engine->node, card) ? rs_engine_peer(endpoint->engine, card)
                                                           : NULL;
    endpoint->peers[address] = NULL;
    return peer;
}

static void address_removed(struct rs_av_watcher *watcher, fi_addr_t address,
                            const union rs_name *name)
{
    const struct rs_card *card = &name->card;
    struct rs_endpoint *endpoint = &rs_container_of(watcher, struct rdm, watcher)->endpoint;
    struct rs_peer *peer = take_peer(endpoint, address, card);
    fi_addr_t other_address = identify(endpoint->engine, card);

    if (!peer)
        return;
    if (peer->address == address)
        peer->address = other_address;
    if (other_address == FI_ADDR_NOTAVAIL)
        rs_peer_close(peer);
    rs_peer_release(peer);
}

static int enable_rdm(struct rs_endpoint *endpoint)
{
    if (!endpoint->av)
        return -FI_ENOAV;
    rs_list_append(&endpoint->av->watchers, &rdm_of(endpoint)->watcher.in_av);
    if (endpoint->caps & FI_SOURCE)
        endpoint->engine->identify = identify;
    return 0;
}

/* MPICH closes right after its last send, so this is what gets that send delivered. */
static void drain(struct rs_engine *engine, struct rs_loop *loop)
{
    rs_engine_close(engine);
    while (!rs_engine_closed(engine))
        if (!rs_loop_poll(loop) && !rs_engine_closed(engine))
            rs_loop_sleep(loop, -1, rs_now() + CLOSE_CHECK_INTERVAL);
}

static void close_rdm(struct rs_endpoint *endpoint)
{
    struct rdm *rdm = rdm_of(endpoint);

    rs_list_remove(&rdm->watcher.in_av);
    drain(&rdm->engine, endpoint->loop);
    rs_engine_destroy(&rdm->engine);
    rs_station_close(&rdm->station);
    free(endpoint->peers);
    free(rdm);
}

static int get_name(fid_t fid, void *name, size_t *size)
{
    const struct rdm *rdm = rs_container_of(fid, struct rdm, endpoint.fid.fid);

    return size ? rs_copy_out(name, size, &rdm->card, sizeof rdm->card) : -FI_EINVAL;
}

static struct fi_ops_cm connection_calls = {
    .size = sizeof connection_calls,
    .setname = rs_no_set_name,
    .getname = get_name,
    .getpeer = rs_no_get_peer,
    .connect = rs_no_connect,
    .listen = rs_no_listen,
    .accept = rs_no_accept,
    .reject = rs_no_reject,
    .shutdown = rs_no_shutdown,
    .join = rs_collective_open,
};

/* It listens from the start, because programs ask for its name before they enable it. */
static int open_rdm(struct rs_domain *domain, RS_UNUSED const struct fi_info *info,
                    struct rs_endpoint **endpoint)
{
    struct rdm *rdm = calloc(1, sizeof *rdm);
    int result = rdm ? rs_station_open(&rdm->station, &domain->loop) : -FI_ENOMEM;

    if (result < 0) {
        free(rdm);
        return result;
    }
    rs_station_new_card(&rdm->station, &rdm->card);
    rs_engine_init(&rdm->engine, &domain->loop.site, &rdm->station.dialer, &rdm->card,
                   &domain->regions);
    rs_list_init(&rdm->watcher.in_av);
    rdm->watcher.removed = address_removed;
    rdm->endpoint.engine = &rdm->engine;
    rdm->endpoint.fid.cm = &connection_calls;
    *endpoint = &rdm->endpoint;
    return 0;
}

const struct rs_endpoint_kind rs_rdm_kind = {
    .caps = FI_MSG | FI_TAGGED | FI_RMA | FI_ATOMIC | FI_SEND | FI_RECV | FI_READ | FI_WRITE |
            FI_REMOTE_READ | FI_REMOTE_WRITE | FI_DIRECTED_RECV | FI_MULTI_RECV | FI_LOCAL_COMM |
            FI_REMOTE_COMM,
    .caps_on_request = FI_COLLECTIVE | FI_SOURCE | FI_RMA_EVENT | FI_TRIGGER | FI_FENCE,
    .order = FI_ORDER_SAS | FI_ORDER_RAS | FI_ORDER_WAS | FI_ORDER_RAR | FI_ORDER_RAW |
             FI_ORDER_WAR | FI_ORDER_WAW | FI_ORDER_RMA_RAR | FI_ORDER_RMA_RAW | FI_ORDER_RMA_WAR |
             FI_ORDER_RMA_WAW | FI_ORDER_ATOMIC_RAR | FI_ORDER_ATOMIC_RAW | FI_ORDER_ATOMIC_WAR |
             FI_ORDER_ATOMIC_WAW,
    .attributes =
        {
            .type = FI_EP_RDM,
            .protocol = FI_PROV_SPECIFIC | 'R' << 8 | 'S',
            .protocol_version = RS_CARD_VERSION,
            .max_msg_size = SIZE_MAX,
            .max_order_raw_size = RS_ATOMIC_SIZE,
            .max_order_war_size = RS_ATOMIC_SIZE,
            .max_order_waw_size = RS_ATOMIC_SIZE,
            /* Sixty-four fields of one bit: any ignore mask works. */
            .mem_tag_format = UINT64_C(0xaaaaaaaaaaaaaaaa),
            .tx_ctx_cnt = 1,
            .rx_ctx_cnt = 1,
        },
    .inject_size = RS_INJECT_SIZE,
    .is_address = is_card,
    .open = open_rdm,
    .enable = enable_rdm,
    .find_peer = find_peer,
    .close = close_rdm,
};
