/* Finding a peer through the launcher, when its card is not enough: it has more addresses than fit,
 * or other ones by now, or only it can dial and it does not know that we want it. */
#include "channel/session.h"

/* Most connections are made, and most resets mended, well before this. */
#define FIRST_HAIL (500 * RS_MILLISECOND)
#define FIRST_HAIL_IF_INCOMPLETE (20 * RS_MILLISECOND)
#define PAUSE_LEAST RS_SECOND
#define PAUSE_MOST (10 * RS_SECOND)

void rs_hail_review(struct rs_session *session, rs_time now)
{
    struct rs_channel *channel = session->channel;
    const struct rs_launcher_ops *launcher = rs_scheduler_of(channel)->launcher;
    rs_time lost_at = session->life.lost_at;

    if (!launcher || !lost_at || channel->lookup || rs_channel_is_local(channel))
        return;

    bool doubtful = !channel->proved_routes && rs_card_incomplete(&channel->card);
    rs_time first = lost_at + (doubtful ? FIRST_HAIL_IF_INCOMPLETE : FIRST_HAIL);
    if (!rs_channel_due(channel, rs_max(first, session->connect.next_hail), now))
        return;
    session->connect.next_hail = now + rs_clamp((now - lost_at) / 4, PAUSE_LEAST, PAUSE_MOST);
    launcher->hail(channel);
}

static bool has_address(const struct rs_card *card, const struct rs_ip *ip)
{
    struct rs_ip ips[RS_CARD_ADDRESSES_MOST];

    for (size_t i = rs_card_addresses(card, ips); i-- > 0;)
        if (rs_ip_equal(&ips[i], ip))
            return true;
    return false;
}

static bool adds_an_address(const struct rs_card *old, const struct rs_card *fresh)
{
    struct rs_ip ips[RS_CARD_ADDRESSES_MOST];

    for (size_t i = rs_card_addresses(fresh, ips); i-- > 0;)
        if (!has_address(old, &ips[i]))
            return true;
    return false;
}

/* Routes go by their place in the card, so all that is known of them is void. */
static void change_card(struct rs_channel *channel, const struct rs_card *card)
{
    struct rs_session *session = channel->session;

    channel->card = *card;
    channel->proved_routes = channel->vouched_routes = 0;
    if (!session)
        return;
    rs_record(channel, "the launcher has brought new addresses");
    rs_list_each(member, &session->paths) {
        struct rs_path *path = rs_path_entry(member);

        if (path->route && path->state != RS_PATH_UP)
            rs_path_close(path, false);
        else
            path->route = NULL;
    }
    rs_routes_list(session);
}

void rs_node_take_hail(struct rs_node *node, const struct rs_card *card,
                       const struct rs_card *nearest)
{
    struct rs_channel *channel = rs_node_find(node, card);

    if (!channel && !node->closing && !node->exclusive && node->dialer->resident != node)
        channel = node->user->adopt(node, card);
    if (!channel || channel->lookup || channel->error || rs_channel_is_local(channel) ||
        !(rs_channel_in_outage(channel) || (rs_channel_dormant(channel) && !node->closing)))
        return;
    if (adds_an_address(&channel->card, nearest))
        change_card(channel, nearest);
    if (!rs_channel_demand(channel))
        return;
    rs_routes_try_afresh(channel->session);
    rs_channel_review_soon(channel);
}
