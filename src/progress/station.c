/* A station: choosing a port, listening on it with every driver, and making cards that lead to it.
 */
#include <errno.h>

#include "base/guard.h"
#include "channel/alias.h"
#include "link/tls/tls.h"
#include "progress/progress.h"

/* When the choice is ours, a clash is a rare accident. */
enum { FREE_PORT_TRIES = 64 };

static struct rs_station *station_of(struct rs_driver_host *host)
{
    return rs_container_of(host, struct rs_station, host);
}

static void accepted(struct rs_driver_host *host, struct rs_link *link)
{
    if (rs_tls_filter_apply(station_of(host)->filter, false, &link) == 0)
        rs_site_accept(&station_of(host)->loop->site, &station_of(host)->dialer, link);
}

static void crowded(struct rs_driver_host *host)
{
    rs_site_make_room(&station_of(host)->loop->site);
}

/* An address of our own leads to this host, where loopback does too, with no firewall in the way
 * and no lease to lose. An endpoint that is named by a card listens for TCP on every address. */
static void prefer_loopback(const struct rs_station *station, struct rs_ip *ip)
{
    const struct rs_ifaces *ifaces = &station->ifaces;

    if (station->placed || !rs_ifaces_find(ifaces, ip))
        return;
    for (size_t i = 0; i < ifaces->count; i++) {
        const struct rs_ip *own = &ifaces->entries[i].ip;
        if (rs_ip_is_loopback(own) && rs_ip_is_v4(own) == rs_ip_is_v4(ip)) {
            *ip = *own;
            return;
        }
    }
}

static int dial(struct rs_dialer *dialer, enum rs_link_kind kind, const struct rs_target *target,
                struct rs_link **link)
{
    struct rs_station *station = rs_container_of(dialer, struct rs_station, dialer);
    struct rs_driver *driver = station->drivers[kind];
    struct rs_target where = *target;

    if (kind == RS_LINK_TCP)
        prefer_loopback(station, &where.ip);
    where.local_name = rs_tls_filter_local_name(station->filter, where.local_name);
    int result = driver->ops->dial(driver, &where, link);
    return result ? result : rs_tls_filter_apply(station->filter, true, link);
}

/* A link that came in clear text must not serve an endpoint that has a key. */
static bool take_over(struct rs_dialer *dialer, struct rs_link *link)
{
    struct rs_station *station = rs_container_of(dialer, struct rs_station, dialer);
    struct rs_driver *driver = station->drivers[link->kind];

    return driver && !station->filter && link->ops->move(link, driver) == 0;
}

static bool listens_on(const struct rs_station *station, const struct rs_ip *ip)
{
    return rs_ip_is_v4(ip) || !rs_ip_is_v4(&station->ip);
}

/* The best address of the family in which it is named, or NULL. */
static const struct rs_ip *naming_ip(const struct rs_station *station)
{
    if (!rs_ip_is_any(&station->ip))
        return &station->ip;
    for (size_t i = 0; i < station->ifaces.count; i++) {
        const struct rs_ip *ip = &station->ifaces.entries[i].ip;
        if (!station->placed || rs_ip_is_v4(ip) == rs_ip_is_v4(&station->ip))
            return ip;
    }
    return NULL;
}

static void make_card(struct rs_station *station, uint16_t port)
{
    static const uint8_t no_secret[RS_SECRET_SIZE];
    const struct rs_ifaces *ifaces = &station->ifaces;
    const struct rs_ip *first = naming_ip(station);

    rs_card_init(&station->card, no_secret, station->loop->settings.links, port);
    if (first)
        rs_card_add_address(&station->card, first);
    if (!first || first == &station->ip)
        return;
    /* Loopback comes last. Any other address serves peers on this host as well. */
    for (size_t i = 0; i < ifaces->count; i++) {
        const struct rs_ip *ip = &ifaces->entries[i].ip;
        if (ip != first && listens_on(station, ip) &&
            (!rs_ip_is_loopback(ip) || rs_ip_is_loopback(&ifaces->entries[0].ip)))
            rs_card_add_address(&station->card, ip);
    }
}

static void close_drivers(struct rs_station *station)
{
    for (enum rs_link_kind kind = 0; kind < RS_LINK_KINDS; kind++) {
        if (station->drivers[kind])
            station->drivers[kind]->ops->close(station->drivers[kind]);
        station->drivers[kind] = NULL;
    }
}

static int open_drivers(struct rs_station *station, bool local, struct rs_target *where,
                        enum rs_link_kind *failed)
{
    for (enum rs_link_kind kind = 0; kind < RS_LINK_KINDS; kind++) {
        if (!(station->loop->settings.links & 1U << kind) || rs_link_kind_is_local(kind) != local ||
            station->drivers[kind])
            continue;

        int result = rs_driver_for(kind)->open(&station->host, where, &station->drivers[kind]);
        if (result) {
            *failed = kind;
            return result;
        }
    }
    return 0;
}

static int listen_on(struct rs_station *station, uint16_t port, enum rs_link_kind *failed)
{
    struct rs_target where = {.ip = station->ip, .port = port};
    int result = open_drivers(station, false, &where, failed);

    /* With local links alone the port is only part of a name. */
    while (!result && where.port == 0)
        rs_random(&where.port, sizeof where.port);
    make_card(station, where.port);
    where.local_name =
        rs_tls_filter_local_name(station->filter, rs_card_local_name(&station->card));
    if (!result)
        result = open_drivers(station, true, &where, failed);
    if (result)
        close_drivers(station);
    return result;
}

static int find_port(struct rs_station *station, uint16_t wanted)
{
    const struct rs_settings *settings = &station->loop->settings;
    unsigned first = wanted ? wanted : settings->first_port;
    unsigned last = wanted ? wanted : settings->last_port;
    unsigned tries = first ? last - first + 1 : FREE_PORT_TRIES;
    char address[RS_ADDRESS_TEXT_SIZE];
    enum rs_link_kind failed = 0;
    int result = -EADDRINUSE;

    for (unsigned i = 0; i < tries && result == -EADDRINUSE; i++)
        result = listen_on(station, (uint16_t)(first ? first + i : 0), &failed);
    if (result == -EADDRINUSE && first && !wanted)
        rs_say("every port of FI_RIPSTOP_PORTS=%u-%u is taken; each endpoint needs one", first,
               last);
    else if (result && station->placed)
        rs_say("cannot listen at %s: %s", rs_ip_text(&station->ip, wanted, address),
               rs_errno_text(-result));
    else if (result)
        rs_say("cannot listen for %s links: %s", rs_link_kind_name(failed), rs_errno_text(-result));
    return result;
}

static int list_interfaces(struct rs_station *station)
{
    const char *filter = station->loop->settings.ifaces;
    int result = rs_ifaces_list(filter, &station->ifaces);

    if (result) {
        rs_say("cannot list the network interfaces: %s", rs_errno_text(-result));
    } else if (station->ifaces.count == 0 && filter[0]) {
        rs_say("FI_RIPSTOP_IFACES=%s matches no running interface that has an address", filter);
        result = -ENODEV;
    }
    return result;
}

static int prepare(struct rs_station *station, struct rs_loop *loop)
{
    *station = (struct rs_station){
        .dialer = {.dial = dial, .take_over = take_over},
        .host = {&loop->reactor, &loop->settings, &station->ifaces, accepted, crowded},
        .loop = loop,
    };
    return list_interfaces(station);
}

static void tell_guard(const struct rs_station *station)
{
    if (!&ripstop_guard)
        return;
    atomic_fetch_add(&ripstop_guard.listeners, 1);
    atomic_fetch_add(&ripstop_guard.clear_listeners, !station->filter);
}

static int start(struct rs_station *station, uint16_t port)
{
    struct rs_loop *loop = station->loop;
    int result = rs_tls_filter_open(&loop->reactor, &loop->settings.key, &station->filter);

    if (!result)
        result = find_port(station, port);
    if (result)
        rs_tls_filter_close(station->filter);
    else
        tell_guard(station);
    loop->key_fixed |= !result;
    return result;
}

int rs_station_open(struct rs_station *station, struct rs_loop *loop)
{
    int result = prepare(station, loop);

    return result ? result : start(station, 0);
}

static int check_place(const struct rs_station *station)
{
    const struct rs_settings *settings = &station->loop->settings;
    const struct rs_ip *ip = naming_ip(station);
    char address[RS_ADDRESS_TEXT_SIZE];

    if (!rs_network_links(settings->links)) {
        rs_say("a socket address cannot be reached by shared memory alone (FI_RIPSTOP_LINKS)");
        return -EPROTONOSUPPORT;
    }
    if (ip &&
        (!settings->ifaces[0] || rs_ip_is_loopback(ip) || rs_ifaces_find(&station->ifaces, ip)))
        return 0;
    rs_say("cannot listen at %s: no usable interface has such an address%s",
           rs_ip_text(&station->ip, 0, address), settings->ifaces[0] ? " (FI_RIPSTOP_IFACES)" : "");
    return -EADDRNOTAVAIL;
}

static int prepare_at(struct rs_station *station, struct rs_loop *loop, const struct rs_ip *ip)
{
    int result = prepare(station, loop);

    station->ip = *ip;
    station->placed = true;
    return result ? result : check_place(station);
}

int rs_station_open_at(struct rs_station *station, struct rs_loop *loop,
                       const struct rs_place *place)
{
    int result = prepare_at(station, loop, &place->ip);

    return result ? result : start(station, place->port);
}

static void close_links(struct rs_station *station)
{
    rs_site_dismiss(&station->loop->site, &station->dialer);
    rs_tls_filter_close(station->filter);
    station->filter = NULL;
}

static void take_drivers(struct rs_station *station, struct rs_station *old)
{
    for (enum rs_link_kind kind = 0; kind < RS_LINK_KINDS; kind++) {
        struct rs_driver *driver = old->drivers[kind];
        if (driver && station->loop->settings.links & 1U << kind && driver->ops->move &&
            driver->ops->move(driver, &station->host) == 0) {
            station->drivers[kind] = driver;
            old->drivers[kind] = NULL;
        }
    }
}

int rs_station_succeed(struct rs_station *station, struct rs_loop *loop, struct rs_station *old)
{
    int result = prepare_at(station, loop, &old->ip);

    close_links(old);
    if (!result)
        take_drivers(station, old);
    close_drivers(old);
    if (!result)
        result = start(station, rs_card_port(&old->card));
    if (result)
        close_drivers(station);
    return result;
}

struct rs_place rs_station_name(const struct rs_station *station)
{
    return rs_card_place(&station->card, &station->ip);
}

void rs_station_take_node(struct rs_station *station, struct rs_node *node)
{
    struct rs_card card = station->card;

    memcpy(card.secret, node->card.secret, sizeof card.secret);
    node->card = card;
    node->dialer = &station->dialer;
}

void rs_station_close(struct rs_station *station)
{
    close_links(station);
    close_drivers(station);
}

void rs_station_new_card(const struct rs_station *station, struct rs_card *card)
{
    *card = station->card;
    rs_random(card->secret, sizeof card->secret);
}
