/* Channels and their sessions: making, opening, closing and freeing them. */
#include "channel/session.h"

#include "channel/connect/lookup.h"

enum { DEFAULT_EAGER_SIZE = 32 * RS_KIB };

/* A peer that is about to send will dial first, and save both sides a crossed dial. */
#define AWAIT_DELAY (100 * RS_MILLISECOND)
/* A parked channel gave up its descriptor because others needed it. */
#define PARKED_AWAIT_DELAY RS_SECOND

void rs_channel_init(struct rs_channel *channel, struct rs_node *node, const struct rs_card *card)
{
    *channel = (struct rs_channel){
        .lane = {.eager_size = DEFAULT_EAGER_SIZE, .close_position = UINT64_MAX},
        .backlog_limit = RS_BACKLOG_LIMIT,
        .state = RS_STATE_IDLE,
        .node = node,
        .card = *card,
        .deadline = RS_NEVER,
        .alarm_at = RS_NEVER,
        .dial_at = RS_NEVER,
    };
    rs_list_init(&channel->in_dirty);
    rs_list_init(&channel->in_timed);
    rs_list_append(&node->all, &channel->in_all);
    rs_hash_insert(&node->channels, &channel->in_node, rs_card_hash(card));
}

void rs_channel_destroy(struct rs_channel *channel)
{
    if (channel->session)
        rs_session_free(channel);
    rs_stream_clear(&channel->lane.stream, &rs_scheduler_of(channel)->blocks);
    rs_list_remove(&channel->in_dirty);
    rs_list_remove(&channel->in_timed);
    rs_list_remove(&channel->in_all);
    rs_lookup_detach(channel);
    rs_hash_remove(&channel->node->channels, &channel->in_node);
}

static bool open_session(struct rs_channel *channel)
{
    struct rs_session *session = malloc(sizeof *session);
    struct rs_node *node = channel->node;

    if (!session)
        return false;
    *session = (struct rs_session){
        .channel = channel,
        .to_self = rs_card_same_endpoint(&channel->card, &node->card),
    };
    if (!rs_connect_open(session)) {
        free(session);
        return false;
    }
    rs_list_init(&session->paths);
    rs_list_init(&session->in_linked);
    rs_list_init(&session->bulk.sources);
    rs_list_init(&session->bulk.resend);
    rs_list_init(&session->bulk.granters);
    channel->session = session;
    node->sessions++;
    return true;
}

bool rs_channel_demand(struct rs_channel *channel)
{
    if (channel->state != RS_STATE_IDLE && channel->state != RS_STATE_PARKED)
        return true;
    if (!channel->session && !open_session(channel))
        return false;
    channel->dial_at = RS_NEVER;
    rs_channel_raise(channel, RS_EVENT_DEMAND);
    return true;
}

void rs_session_free(struct rs_channel *channel)
{
    struct rs_session *session = channel->session;

    assert(session->bulk.transfers == 0);
    rs_list_each(member, &session->paths)
        rs_path_close(rs_path_entry(member), true);
    rs_list_remove(&session->in_linked);
    rs_connect_close(session);
    free(session->life.rails);
    free(session);
    channel->session = NULL;
    channel->node->sessions--;

    rs_stream_clear(&channel->lane.stream, &rs_scheduler_of(channel)->blocks);
    channel->lane =
        (struct rs_lane){.eager_size = channel->lane.eager_size, .close_position = UINT64_MAX};
    channel->alarm_at = RS_NEVER;
    channel->dial_at = RS_NEVER;
}

bool rs_session_owes(const struct rs_session *session)
{
    const struct rs_channel *channel = session->channel;
    uint64_t end = rs_min(session->channel->lane.close_position, channel->lane.stream.end);

    if (channel->held_back)
        return true;
    /* The session's positions stand still while frames are built in the link. */
    if (channel->lane.direct)
        return false;
    return (session->channel->lane.exposed == 0 ? session->channel->lane.voided
                                                : session->channel->lane.acknowledged) < end;
}

bool rs_session_owes_messages(const struct rs_session *session)
{
    return session->channel->held_back ||
           (rs_session_owes(session) && rs_lane_holds_messages(session));
}

bool rs_session_peer_may_doubt(const struct rs_session *session, uint64_t position)
{
    return rs_channel_in_job(session->channel) && !session->to_self &&
           !rs_link_kind_is_local(session->channel->lane.kind) &&
           session->channel->lane.assured < position;
}

struct rs_path *rs_session_path_with(const struct rs_session *session, enum rs_link_flag flag)
{
    rs_list_each(member, &session->paths) {
        struct rs_path *path = rs_path_entry(member);
        if (rs_path_joined(path) && rs_path_has(path, flag))
            return path;
    }
    return NULL;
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

static RS_COLD void dial_soon(struct rs_channel *channel)
{
    rs_time delay = channel->state == RS_STATE_IDLE ? AWAIT_DELAY : PARKED_AWAIT_DELAY;

    if (channel->node->closing || channel->dial_at != RS_NEVER)
        return;
    channel->dial_at = rs_scheduler_now(rs_scheduler_of(channel)) + delay;
    /* By way of a settle, so that the host learns of the new deadline. */
    rs_channel_review_soon(channel);
}

void rs_channel_await(struct rs_channel *channel)
{
    if (rs_unlikely(channel->state == RS_STATE_IDLE || channel->state == RS_STATE_PARKED))
        dial_soon(channel);
}

void rs_channel_set_alarm(struct rs_channel *channel, rs_time delay)
{
    channel->alarm_at = rs_scheduler_now(rs_scheduler_of(channel)) + delay;
    rs_channel_review_soon(channel);
}

void rs_channel_close(struct rs_channel *channel)
{
    if (channel->session)
        channel->session->life.closed_by_user = true;
    channel->dial_at = RS_NEVER;
    rs_channel_raise(channel, RS_EVENT_CLOSE);
    rs_channel_review_soon(channel);
}

void rs_channel_abort(struct rs_channel *channel, int error, const char *cause)
{
    if (!channel->session || channel->error)
        return;
    channel->error = error;
    channel->cause = cause;
    /* At once, so that no later frame is taken after one that was not. */
    rs_list_each(member, &channel->session->paths)
        rs_path_close(rs_path_entry(member), true);
    rs_channel_review_soon(channel);
}
