#include "channel/alias.h"

#include <errno.h>

#include "channel/session.h"

struct rs_place rs_card_place(const struct rs_card *card, const struct rs_ip *like)
{
    struct rs_ip ips[RS_CARD_ADDRESSES_MOST] = {0};
    size_t count = rs_card_addresses(card, ips);
    size_t index = 0;

    while (index < count && rs_ip_is_v4(&ips[index]) != rs_ip_is_v4(like))
        index++;
    return (struct rs_place){.ip = ips[index < count ? index : 0], .port = rs_card_port(card)};
}

void rs_node_publish(struct rs_node *node, const struct rs_ip *ip)
{
    node->dialer->resident = node;
    node->public_ip = *ip;
}

struct rs_channel *rs_node_find_alias(const struct rs_node *node, const struct rs_place *place)
{
    uint64_t hash = rs_place_hash(place);

    rs_hash_each(member, &node->aliases, hash) {
        struct rs_alias *alias = rs_hash_entry(member, struct rs_alias, in_node);
        if (rs_place_equal(&alias->place, place))
            return alias->channel;
    }
    return NULL;
}

/* Its secret is random, so that no peer can be taken for it. */
struct rs_card rs_alias_stand_in(const struct rs_node *node, const struct rs_place *place)
{
    uint8_t secret[RS_SECRET_SIZE];
    struct rs_card card;

    node->site->host->random(node->site, secret, sizeof secret);
    rs_card_init(&card, secret, rs_network_links(rs_card_links(&node->card)), place->port);
    rs_card_add_address(&card, &place->ip);
    return card;
}

static bool add_alias(struct rs_channel *channel, const struct rs_place *place, bool bound)
{
    struct rs_alias *alias = malloc(sizeof *alias);

    if (!alias)
        return false;
    *alias = (struct rs_alias){.channel = channel, .place = *place, .bound = bound};
    rs_hash_insert(&channel->node->aliases, &alias->in_node, rs_place_hash(place));
    channel->alias = alias;
    channel->backlog_limit = bound ? RS_BACKLOG_LIMIT : 0;
    return true;
}

bool rs_alias_attach(struct rs_channel *channel, const struct rs_place *place,
                     const struct rs_note *request)
{
    if (!add_alias(channel, place, false))
        return false;
    channel->alias->request = request;
    return !request || rs_channel_demand(channel);
}

void rs_alias_detach(struct rs_channel *channel)
{
    if (!channel->alias)
        return;
    rs_hash_remove(&channel->node->aliases, &channel->alias->in_node);
    free(channel->alias);
    channel->alias = NULL;
}

void rs_channel_vouch(struct rs_channel *channel, const struct rs_ip *ip)
{
    for (unsigned route = RS_ROUTE_LOCAL + 1; route < RS_ROUTES; route++) {
        struct rs_target target;
        if (rs_route_target(channel, route, &target) != RS_LINK_KINDS &&
            (route == RS_ROUTE_LOCAL + 1 || rs_ip_equal(&target.ip, ip)))
            channel->vouched_routes = 1U << route;
    }
}

/* The channel has no session but one that knocks. All that it knew was about the old card's
 * endpoint. */
static void change_card(struct rs_channel *channel, const struct rs_card *card, bool bound)
{
    struct rs_hash *channels = &channel->node->channels;

    rs_hash_remove(channels, &channel->in_node);
    channel->card = *card;
    rs_hash_insert(channels, &channel->in_node, rs_card_hash(card));
    channel->proved_routes = 0;
    channel->last_peer_session = 0;
    channel->alias->bound = bound;
    channel->backlog_limit = bound ? RS_BACKLOG_LIMIT : 0;
    rs_channel_vouch(channel, &channel->alias->place.ip);
}

bool rs_alias_renew(struct rs_channel *channel)
{
    if (!channel->alias || channel->alias->request)
        return false;

    struct rs_card stand_in = rs_alias_stand_in(channel->node, &channel->alias->place);
    if (channel->alias->bound)
        change_card(channel, &stand_in, false);
    rs_channel_raise(channel, RS_EVENT_CLOSE);
    return true;
}

/* A session that only knocked has nobody to take leave of. */
static void stop_knocking(struct rs_channel *channel)
{
    rs_channel_raise(channel, RS_EVENT_CLOSE);
    rs_channel_raise(channel, RS_EVENT_MOOT);
}

static struct rs_channel *take_in_by_place(struct rs_node *node, const struct rs_card *card)
{
    struct rs_place place = rs_card_place(card, &node->public_ip);
    struct rs_channel *holder = rs_node_find_alias(node, &place);

    /* A claim alone takes no address from a peer that is in touch. */
    if (!holder || (holder->state == RS_STATE_ACTIVE && !holder->error)) {
        struct rs_channel *channel = node->user->adopt(node, card);
        if (channel && !holder)
            add_alias(channel, &place, true);
        return channel;
    }
    if (holder->session && holder->alias->bound) {
        rs_channel_abort(holder, FI_ECONNRESET, "another endpoint has taken its address");
        return NULL;
    }
    if (holder->session)
        stop_knocking(holder);
    change_card(holder, card, true);
    return holder;
}

bool rs_node_admits_nobody(const struct rs_node *node)
{
    if (!node->exclusive)
        return false;
    /* The card of the end that accepted may still be on its way, in the answer. */
    rs_list_each(member, &node->all) {
        const struct rs_channel *channel = rs_container_of(member, struct rs_channel, in_all);
        if (channel->session && rs_channel_unbound(channel))
            return false;
    }
    return true;
}

struct rs_channel *rs_node_take_in(struct rs_node *node, const struct rs_card *card)
{
    return node->dialer->resident == node ? take_in_by_place(node, card)
                                          : node->user->adopt(node, card);
}

/* Behind a forwarded port or a translated address, an endpoint does not know where it is reached.
 */
static struct rs_card card_as_reached(const struct rs_card *card, const struct rs_alias *alias)
{
    struct rs_ip ips[RS_CARD_ADDRESSES_MOST];
    size_t count = rs_card_addresses(card, ips);
    uint16_t port = alias->request ? rs_card_port(card) : alias->place.port;
    bool listed = rs_ip_is_loopback(&alias->place.ip);
    struct rs_card reached;

    for (size_t i = 0; i < count; i++)
        listed = listed || rs_ip_equal(&ips[i], &alias->place.ip);
    if (listed && port == rs_card_port(card))
        return *card;
    rs_card_init(&reached, card->secret, rs_card_links(card), port);
    rs_card_add_address(&reached, &alias->place.ip);
    return reached;
}

void rs_alias_bind(struct rs_channel *channel, const struct rs_card *card)
{
    struct rs_card reached = card_as_reached(card, channel->alias);

    change_card(channel, &reached, true);
}

void rs_alias_answered(struct rs_channel *channel, const struct rs_card *card,
                       const struct rs_note *note)
{
    struct rs_node *node = channel->node;
    struct rs_channel *known = card ? rs_node_find(node, card) : NULL;

    stop_knocking(channel);
    if (known) {
        if (!known->alias && add_alias(known, &channel->alias->place, true))
            rs_alias_detach(channel);
        node->user->merged(channel, known);
        return;
    }
    if (card) {
        rs_alias_bind(channel, card);
        if (!rs_channel_demand(channel))
            rs_channel_await(channel);
    }
    if (channel->alias->request)
        node->user->answered(channel, card != NULL, note);
}

/* A peer that is wanted for a message may yet start. A request is refused as TCP's would be, and is
 * not repeated after a reset: the application at the other end may have seen it. */
void rs_alias_unanswered(struct rs_channel *channel, int error)
{
    if (!channel->alias->request)
        return;
    switch (error) {
    case ECONNREFUSED:
    case EIDRM:
    case EPROTO:
    case EPROTONOSUPPORT:
        rs_channel_abort(channel, FI_ECONNREFUSED, "no passive endpoint takes requests there");
        break;
    case ECONNRESET:
    case EPIPE:
        rs_channel_abort(channel, FI_ECONNRESET, "our request for a connection got no answer");
        break;
    case EKEYREJECTED:
    case ENOKEY:
        rs_channel_abort(channel, FI_EKEYREJECTED, "we share no job key (FI_RIPSTOP_KEY_FILE)");
        break;
    case ENETUNREACH:
        rs_channel_abort(channel, FI_ENETUNREACH, "there is no route to it");
        break;
    default:
        break;
    }
}
