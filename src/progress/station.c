/* A station: choosing a port, listening on it with every driver, and making cards that lead to it.
 */
#include <errno.h>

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

static int dial(struct rs_dialer *dialer, enum rs_link_kind kind, const struct rs_target *target,
                struct rs_link **link)
{
    struct rs_station *station = rs_container_of(dialer, struct rs_station, dialer);
    struct rs_driver *driver = station->drivers[kind];
    struct rs_target where = *target;

    where.local_name = rs_tls_filter_local_name(station->filter, where.local_name);
    int result = driver->ops->dial(driver, &where, link);
    return result ? result : rs_tls_filter_apply(station->filter, true, link);
}

static void make_card(struct rs_station *station, uint16_t port)
{
    static const uint8_t no_secret[RS_SECRET_SIZE];
    const struct rs_ifaces *ifaces = &station->ifaces;

    rs_card_init(&station->card, no_secret, station->loop->settings.links, port);
    /* Loopback comes last. Any other address serves peers on this host as well. */
    for (size_t i = 0; i < ifaces->count; i++)
        if (!rs_ip_is_loopback(&ifaces->entries[i].ip) || rs_ip_is_loopback(&ifaces->entries[0].ip))
            rs_card_add_address(&station->card, &ifaces->entries[i].ip);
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
        if (!(station->loop->settings.links & 1U << kind) || rs_link_kind_is_local(kind) != local)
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
    struct rs_target where = {.port = port};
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

static int find_port(struct rs_station *station)
{
    const struct rs_settings *settings = &station->loop->settings;
    unsigned first = settings->first_port;
    unsigned tries = first ? settings->last_port - first + 1 : FREE_PORT_TRIES;
    enum rs_link_kind failed = 0;
    int result = -EADDRINUSE;

    for (unsigned i = 0; i < tries && result == -EADDRINUSE; i++)
        result = listen_on(station, (uint16_t)(first ? first + i : 0), &failed);
    if (result == -EADDRINUSE && first)
        rs_say("every port of FI_RIPSTOP_PORTS=%u-%u is taken; each endpoint needs one", first,
               settings->last_port);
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

int rs_station_open(struct rs_station *station, struct rs_loop *loop)
{
    *station = (struct rs_station){
        .dialer.dial = dial,
        .host = {&loop->reactor, &loop->settings, &station->ifaces, accepted, crowded},
        .loop = loop,
    };

    int result = list_interfaces(station);
    if (!result)
        result = rs_tls_filter_open(&loop->reactor, &loop->settings.key, &station->filter);
    if (!result)
        result = find_port(station);
    if (result)
        rs_tls_filter_close(station->filter);
    loop->key_fixed |= !result;
    return result;
}

void rs_station_close(struct rs_station *station)
{
    rs_site_dismiss(&station->loop->site, &station->dialer);
    rs_tls_filter_close(station->filter);
    close_drivers(station);
}

void rs_station_new_card(const struct rs_station *station, struct rs_card *card)
{
    *card = station->card;
    rs_random(card->secret, sizeof card->secret);
}
