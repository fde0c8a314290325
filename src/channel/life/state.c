#include "channel/session.h"

void (*rs_state_observer)(enum rs_channel_state state, enum rs_channel_event event,
                          const struct rs_state_rule *rule);

void rs_life_init(struct rs_channel *channel)
{
    channel->state = RS_STATE_IDLE;
    channel->alarm_at = channel->dial_at = RS_NEVER;
    rs_lane_reset(channel);
}

static bool open_session(struct rs_channel *channel)
{
    struct rs_session *session = calloc(1, sizeof *session);

    if (!session)
        return false;
    session->channel = channel;
    session->to_self = rs_card_same_endpoint(&channel->card, &channel->node->card);
    if (!rs_connect_open(session)) {
        free(session);
        return false;
    }
    rs_list_init(&session->paths);
    rs_list_init(&session->in_linked);
    rs_bulk_init(&session->bulk);
    channel->session = session;
    channel->node->sessions++;
    return true;
}

bool rs_channel_demand(struct rs_channel *channel)
{
    if (!rs_channel_dormant(channel))
        return true;
    if (!channel->session && !open_session(channel))
        return false;
    rs_channel_raise(channel, RS_EVENT_DEMAND);
    return true;
}

void rs_session_free(struct rs_channel *channel)
{
    struct rs_session *session = channel->session;

    assert(session->bulk.transfers == 0);
    if (rs_scheduler_of(channel)->launcher)
        rs_scheduler_of(channel)->launcher->ending(channel);
    rs_list_each(member, &session->paths)
        rs_path_close(rs_path_entry(member), true);
    rs_list_remove(&session->in_linked);
    rs_connect_close(session);
    free(session->life.rails);
    free(session);
    channel->session = NULL;
    channel->node->sessions--;
    channel->alarm_at = channel->dial_at = RS_NEVER;
    rs_lane_reset(channel);
}

/* Conditions. */

static bool owes_nothing(struct rs_channel *channel)
{
    return !rs_session_owes(channel->session);
}

/* A peer whose links were parked may leave without a word. */
static bool was_free_to_leave(struct rs_channel *channel)
{
    return owes_nothing(channel) && channel->session->retired &&
           !channel->node->user->waiting(channel);
}

static bool peer_may_doubt(struct rs_channel *channel)
{
    return rs_session_peer_may_doubt(channel->session,
                                     channel->lane.received - RS_FRAME_HEADER_SIZE);
}

/* Actions. Each runs in the new state. */

static void tell_user(struct rs_channel *channel, const char *cause)
{
    char line[RS_LINE_SIZE];

    rs_report_trouble(channel, cause, line);
    channel->node->user->ended(channel, 0, line);
}

static void end_session(struct rs_channel *channel)
{
    /* The peer may be waiting for our last acknowledgement. */
    rs_list_each(member, &channel->session->paths)
        rs_output_pump(rs_path_entry(member));
    rs_session_free(channel);
}

static void seek_link(struct rs_channel *channel)
{
    channel->dial_at = RS_NEVER;
    rs_channel_review_soon(channel);
}

static void park(struct rs_channel *channel)
{
    channel->session->life.parked_at = rs_scheduler_now(rs_scheduler_of(channel));
    channel->session->life.lost_at = 0;
    rs_channel_review_soon(channel);
}

static void start_close(struct rs_channel *channel)
{
    if (!rs_lane_close(channel))
        rs_channel_abort(channel, FI_ENOMEM, "we have no memory to close the connection");
    rs_channel_review_soon(channel);
}

static void answer_close(struct rs_channel *channel)
{
    tell_user(channel, "it closed the connection");
    start_close(channel);
}

static void hear_close(struct rs_channel *channel)
{
    tell_user(channel, "it closed the connection");
}

static void forget(struct rs_channel *channel)
{
    channel->error = 0;
    channel->lost_messages = false;
    channel->spoilt_job = false;
    channel->cause = NULL;
    if (channel->node->user->waiting(channel))
        rs_channel_await(channel);
}

static void finish_close(struct rs_channel *channel)
{
    tell_user(channel, "the connection was closed");
    end_session(channel);
    forget(channel);
}

static void take_leave(struct rs_channel *channel)
{
    tell_user(channel, channel->cause);
    end_session(channel);
}

static void see_off(struct rs_channel *channel)
{
    channel->error = FI_ESHUTDOWN;
    channel->cause = "it has closed its endpoint";
    take_leave(channel);
}

/* Whether a rank, this one or the peer, may now wait for ever for a send that has completed. */
static bool spoils_job(const struct rs_channel *channel)
{
    int error = channel->error;

    if (!rs_channel_in_job(channel))
        return false;
    /* What the peer has sent is lost as well. */
    if (error == FI_ENOMEM || error == FI_EIO || error == FI_EFAULT)
        return true;
    /* A rank that has closed or ended waits for nothing. One that has forgotten us as we close has
     * either had it all, or has met an error of its own. */
    return rs_session_owes_messages(channel->session) && error != FI_ESHUTDOWN &&
           error != FI_ECONNREFUSED && !(error == FI_ECONNRESET && channel->node->closing);
}

static void fail(struct rs_channel *channel)
{
    struct rs_scheduler *scheduler = rs_scheduler_of(channel);
    char line[RS_LINE_SIZE];

    rs_report_trouble(channel, channel->cause, line);
    channel->lost_messages = rs_session_owes(channel->session);
    if (channel->lost_messages)
        rs_append(line, sizeof line, "; the last messages to it may not have arrived");
    channel->spoilt_job = spoils_job(channel);
    if (channel->spoilt_job)
        scheduler->job_error = channel->error;
    scheduler->host->say(scheduler, line);
    channel->cause = NULL;
    channel->node->user->ended(channel, channel->error, line);
    rs_session_free(channel);
}

/* A user who has closed the channel may open it again. */
static void fail_close(struct rs_channel *channel)
{
    fail(channel);
    rs_channel_raise(channel, RS_EVENT_CLOSE);
}

#define IN(state) (1 << RS_STATE_##state)
#define ON(event) (1 << RS_EVENT_##event)
#define TO(state) RS_STATE_##state
#define STAY RS_STATES

enum {
    UNLINKED = IN(CONNECTING) | IN(RECOVERING) | IN(PARKED),
    OPEN = IN(ACTIVE) | UNLINKED,
    USER_CLOSED = IN(LOCAL_CLOSE) | IN(CLOSE_ACKED) | IN(BOTH_CLOSE) | IN(BOTH_LEAVING),
    CLOSING = USER_CLOSED | IN(REMOTE_CLOSE),
    ENDING = CLOSING | IN(PEER_LEAVING),

    PEER_ENDED = ON(PEER_SHUT) | ON(PEER_GONE) | ON(PEER_RESET),
    PEER_LOST = PEER_ENDED | ON(UNREACHABLE),
    ANY_ERROR = PEER_LOST | ON(FAULT),
};

const struct rs_state_rule rs_state_rules[] = {
    /* Connecting and reconnecting. */
    {IN(IDLE), ON(DEMAND), NULL, TO(CONNECTING), seek_link},
    {UNLINKED, ON(LINK_UP), NULL, TO(ACTIVE), NULL},
    {IN(ACTIVE), ON(LINKS_LOST), NULL, TO(RECOVERING), seek_link},
    {IN(ACTIVE), ON(RETIRED), NULL, TO(PARKED), park},
    {IN(PARKED), ON(DEMAND), NULL, TO(RECOVERING), seek_link},
    {IN(ACTIVE) | ENDING, ON(LINK_UP), NULL, STAY, NULL},
    {ENDING, ON(LINKS_LOST), NULL, STAY, seek_link},
    {CLOSING & ~IN(BOTH_LEAVING), ON(RETIRED), NULL, STAY, seek_link},

    /* Closing. */
    {OPEN, ON(CLOSE), NULL, TO(LOCAL_CLOSE), start_close},
    {IN(LOCAL_CLOSE), ON(ACKED), NULL, TO(CLOSE_ACKED), rs_channel_review_soon},
    {IN(CLOSE_ACKED), ON(PEER_CLOSE), NULL, TO(IDLE), finish_close},
    {IN(ACTIVE), ON(PEER_CLOSE), NULL, TO(REMOTE_CLOSE), answer_close},
    {IN(LOCAL_CLOSE), ON(PEER_CLOSE), NULL, TO(BOTH_CLOSE), hear_close},
    {IN(REMOTE_CLOSE), ON(CLOSE), NULL, TO(BOTH_CLOSE), NULL},
    {RS_PEER_AWAITS_CLOSE, ON(ACKED), NULL, TO(IDLE), finish_close},
    {CLOSING, ON(MOOT), NULL, TO(IDLE), finish_close},
    {USER_CLOSED, ON(CLOSE), NULL, STAY, NULL},
    {IN(IDLE) | IN(CLOSED) | IN(FAILED), ON(CLOSE), NULL, TO(IDLE), forget},

    /* The peer's endpoint goes away. Once it has our CLOSE, it can no longer doubt. */
    {IN(ACTIVE), ON(GOODBYE), peer_may_doubt, TO(PEER_LEAVING), rs_channel_review_soon},
    {IN(LOCAL_CLOSE), ON(GOODBYE), peer_may_doubt, TO(BOTH_LEAVING), rs_channel_review_soon},
    {IN(ACTIVE) | IN(LOCAL_CLOSE) | IN(CLOSE_ACKED), ON(GOODBYE), NULL, TO(CLOSED), see_off},
    {IN(PEER_LEAVING), ON(CLOSE), NULL, TO(BOTH_LEAVING), start_close},
    {IN(BOTH_LEAVING), ON(ACKED), NULL, TO(CLOSED), see_off},
    {RS_PEER_IS_LEAVING, ON(PEER_LEFT) | PEER_LOST, NULL, TO(CLOSED), see_off},

    /* A lost peer that has wronged nobody. One that closes leaves once it has our CLOSE, and its
     * last acknowledgement can be lost. One that was parked may as well have been killed. */
    {RS_PEER_AWAITS_CLOSE, PEER_ENDED, NULL, TO(IDLE), finish_close},
    {CLOSING & ~IN(BOTH_LEAVING), PEER_LOST, owes_nothing, TO(IDLE), finish_close},
    {OPEN, ON(PEER_SHUT), owes_nothing, TO(CLOSED), see_off},
    {IN(RECOVERING), ON(PEER_GONE), was_free_to_leave, TO(CLOSED), take_leave},

    /* Failures. */
    {USER_CLOSED, ANY_ERROR, NULL, TO(FAILED), fail_close},
    {OPEN | IN(REMOTE_CLOSE) | IN(PEER_LEAVING), ANY_ERROR, NULL, TO(FAILED), fail},
    {0},
};

const char *const rs_state_names[RS_STATES] = {
    [RS_STATE_ACTIVE] = "active",
    [RS_STATE_CONNECTING] = "connecting",
    [RS_STATE_RECOVERING] = "recovering",
    [RS_STATE_PEER_LEAVING] = "peer leaving",
    [RS_STATE_IDLE] = "idle",
    [RS_STATE_PARKED] = "parked",
    [RS_STATE_LOCAL_CLOSE] = "closing",
    [RS_STATE_CLOSE_ACKED] = "closed on our side",
    [RS_STATE_REMOTE_CLOSE] = "peer closing",
    [RS_STATE_BOTH_CLOSE] = "both closing",
    [RS_STATE_BOTH_LEAVING] = "closing, peer leaving",
    [RS_STATE_CLOSED] = "closed",
    [RS_STATE_FAILED] = "failed",
};

const char *const rs_event_names[RS_EVENTS] = {
    [RS_EVENT_DEMAND] = "we send to it or wait for it",
    [RS_EVENT_LINK_UP] = "a link is up",
    [RS_EVENT_LINKS_LOST] = "the last link is lost",
    [RS_EVENT_RETIRED] = "the last link was closed by agreement",
    [RS_EVENT_CLOSE] = "we close or start afresh",
    [RS_EVENT_PEER_CLOSE] = "it has closed",
    [RS_EVENT_GOODBYE] = "it is closing its endpoint",
    [RS_EVENT_PEER_LEFT] = "it has left",
    [RS_EVENT_ACKED] = "it has acknowledged our close",
    [RS_EVENT_MOOT] = "nothing is left to deliver",
    [RS_EVENT_PEER_SHUT] = "turned away",
    [RS_EVENT_PEER_GONE] = "refused",
    [RS_EVENT_PEER_RESET] = "reset",
    [RS_EVENT_UNREACHABLE] = "given up",
    [RS_EVENT_FAULT] = "error",
};

static bool fits(const struct rs_state_rule *rule, struct rs_channel *channel,
                 enum rs_channel_event event)
{
    return rs_channel_in(channel, rule->states) && rule->events & 1U << event &&
           (!rule->condition || rule->condition(channel));
}

void rs_channel_raise(struct rs_channel *channel, enum rs_channel_event event)
{
    const struct rs_state_rule *rule = rs_state_rules;
    bool has_cause = ANY_ERROR & 1U << event;

    assert(!has_cause || channel->cause);
    while (rule->states && !fits(rule, channel, event))
        rule++;
    if (rs_state_observer)
        rs_state_observer(channel->state, event, rule);
    if (!rule->states)
        return;
    rs_lane_leave_direct(channel);
    if (rule->next != STAY && rule->next != channel->state) {
        rs_record(channel, "%s -> %s (%s%s%s)", rs_state_names[channel->state],
                  rs_state_names[rule->next], rs_event_names[event], has_cause ? ": " : "",
                  has_cause ? channel->cause : "");
        channel->state = rule->next;
    }
    rs_channel_touch(channel);
    if (rule->action)
        rule->action(channel);
}
