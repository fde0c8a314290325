/* Making channels, and letting operations into them. */
#include "channel/connect/lookup.h"
#include "channel/session.h"

void rs_channel_init(struct rs_channel *channel, struct rs_node *node, const struct rs_card *card)
{
    memset(channel, 0, sizeof *channel);
    channel->backlog_limit = RS_BACKLOG_LIMIT;
    channel->node = node;
    channel->card = *card;
    channel->deadline = RS_NEVER;
    rs_life_init(channel);
    rs_list_init(&channel->in_dirty);
    rs_list_init(&channel->in_timed);
    rs_list_append(&node->all, &channel->in_all);
    rs_hash_insert(&node->channels, &channel->in_node, rs_card_hash(card));
}

void rs_channel_destroy(struct rs_channel *channel)
{
    if (channel->session)
        rs_session_free(channel);
    rs_lane_reset(channel);
    rs_list_remove(&channel->in_dirty);
    rs_list_remove(&channel->in_timed);
    rs_list_remove(&channel->in_all);
    rs_lookup_detach(channel);
    rs_hash_remove(&channel->node->channels, &channel->in_node);
}

static RS_COLD int put_off(struct rs_channel *channel)
{
    return !rs_channel_unbound(channel) || rs_channel_demand(channel) ? -FI_EAGAIN : -FI_ENOMEM;
}

/* Another endpoint may come to have a lookup, so a failure there is reported only once. */
static RS_COLD int explain_refusal(struct rs_channel *channel)
{
    int error = channel->error;

    if (!rs_channel_over(channel))
        return -FI_EAGAIN;
    if (channel->state == RS_STATE_CLOSED && rs_lookup_renew(channel))
        return put_off(channel);
    if (channel->cause)
        rs_channel_say(channel, channel->cause);
    channel->cause = NULL;
    rs_lookup_renew(channel);
    return -error;
}

int rs_channel_admit(struct rs_channel *channel)
{
    if (rs_unlikely(!rs_channel_usable(channel)))
        return explain_refusal(channel);
    return channel->lane.stream.end - channel->lane.stream.start < channel->backlog_limit
               ? 0
               : put_off(channel);
}

static RS_COLD void *open_and_reserve(struct rs_channel *channel, size_t size)
{
    return rs_channel_demand(channel) ? rs_lane_reserve(channel, size) : NULL;
}

void *rs_channel_reserve(struct rs_channel *channel, size_t size)
{
    if (!channel->lane.direct && rs_unlikely(rs_channel_dormant(channel)))
        return open_and_reserve(channel, size);
    return rs_lane_reserve(channel, size);
}
