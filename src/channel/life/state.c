#include "channel/session.h"

void (*rs_state_observer)(enum rs_channel_state state, enum rs_channel_event event);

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

static void stay(RS_UNUSED struct rs_channel *channel)
{
}

static void seek_link(struct rs_channel *channel)
{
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
    rs_lane_close(channel);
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

static void see_off(struct rs_channel *channel)
{
    /* A parked peer that is found gone may as well have been killed. */
    if (channel->error != FI_ECONNREFUSED || channel->session->life.peer_leaving) {
        channel->error = FI_ESHUTDOWN;
        channel->cause = "it has closed its endpoint";
    }
    tell_user(channel, channel->cause);
    end_session(channel);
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

struct cell {
    enum rs_channel_state next;
    void (*action)(struct rs_channel *channel);
};

/* A cell that is left out cannot happen, and changes nothing. */
static const struct cell table[RS_STATES][RS_EVENTS] =
    {
        [RS_STATE_IDLE] =
            {
                [RS_EVENT_DEMAND] = {RS_STATE_CONNECTING, seek_link},
                [RS_EVENT_CLOSE] = {RS_STATE_IDLE, forget},
            },
        [RS_STATE_CONNECTING] =
            {
                [RS_EVENT_LINK_UP] = {RS_STATE_ACTIVE, stay},
                [RS_EVENT_CLOSE] = {RS_STATE_LOCAL_CLOSE, start_close},
                [RS_EVENT_PEER_LEFT] = {RS_STATE_CLOSED, see_off},
                [RS_EVENT_FAULT] = {RS_STATE_FAILED, fail},
            },
        [RS_STATE_ACTIVE] =
            {
                [RS_EVENT_LINK_UP] = {RS_STATE_ACTIVE, stay},
                [RS_EVENT_LINKS_LOST] = {RS_STATE_RECOVERING, seek_link},
                [RS_EVENT_RETIRED] = {RS_STATE_PARKED, park},
                [RS_EVENT_CLOSE] = {RS_STATE_LOCAL_CLOSE, start_close},
                [RS_EVENT_PEER_CLOSE] = {RS_STATE_REMOTE_CLOSE, answer_close},
                [RS_EVENT_PEER_LEFT] = {RS_STATE_CLOSED, see_off},
                [RS_EVENT_FAULT] = {RS_STATE_FAILED, fail},
            },
        [RS_STATE_RECOVERING] =
            {
                [RS_EVENT_LINK_UP] = {RS_STATE_ACTIVE, stay},
                [RS_EVENT_CLOSE] = {RS_STATE_LOCAL_CLOSE, start_close},
                [RS_EVENT_PEER_LEFT] = {RS_STATE_CLOSED, see_off},
                [RS_EVENT_FAULT] = {RS_STATE_FAILED, fail},
            },
        [RS_STATE_PARKED] =
            {
                [RS_EVENT_DEMAND] = {RS_STATE_RECOVERING, seek_link},
                [RS_EVENT_LINK_UP] = {RS_STATE_ACTIVE, stay},
                [RS_EVENT_CLOSE] = {RS_STATE_LOCAL_CLOSE, start_close},
            },
        [RS_STATE_LOCAL_CLOSE] =
            {
                [RS_EVENT_LINK_UP] = {RS_STATE_LOCAL_CLOSE, stay},
                [RS_EVENT_LINKS_LOST] = {RS_STATE_LOCAL_CLOSE, seek_link},
                [RS_EVENT_RETIRED] = {RS_STATE_LOCAL_CLOSE, seek_link},
                [RS_EVENT_CLOSE] = {RS_STATE_LOCAL_CLOSE, stay},
                [RS_EVENT_PEER_CLOSE] = {RS_STATE_REMOTE_CLOSE, hear_close},
                [RS_EVENT_PEER_LEFT] = {RS_STATE_CLOSED, see_off},
                [RS_EVENT_ACKED] = {RS_STATE_CLOSE_ACKED, seek_link},
                [RS_EVENT_MOOT] = {RS_STATE_IDLE, finish_close},
                [RS_EVENT_FAULT] = {RS_STATE_FAILED, fail},
            },
        [RS_STATE_REMOTE_CLOSE] =
            {
                [RS_EVENT_LINK_UP] = {RS_STATE_REMOTE_CLOSE, stay},
                [RS_EVENT_LINKS_LOST] = {RS_STATE_REMOTE_CLOSE, seek_link},
                [RS_EVENT_RETIRED] = {RS_STATE_REMOTE_CLOSE, seek_link},
                [RS_EVENT_CLOSE] = {RS_STATE_REMOTE_CLOSE, stay},
                [RS_EVENT_ACKED] = {RS_STATE_IDLE, finish_close},
                [RS_EVENT_MOOT] = {RS_STATE_IDLE, finish_close},
                [RS_EVENT_FAULT] = {RS_STATE_FAILED, fail},
            },
        [RS_STATE_CLOSE_ACKED] =
            {
                [RS_EVENT_LINK_UP] = {RS_STATE_CLOSE_ACKED, stay},
                [RS_EVENT_LINKS_LOST] = {RS_STATE_CLOSE_ACKED, seek_link},
                [RS_EVENT_RETIRED] = {RS_STATE_CLOSE_ACKED, seek_link},
                [RS_EVENT_CLOSE] = {RS_STATE_CLOSE_ACKED, stay},
                [RS_EVENT_PEER_CLOSE] = {RS_STATE_IDLE, finish_close},
                [RS_EVENT_PEER_LEFT] = {RS_STATE_CLOSED, see_off},
                [RS_EVENT_MOOT] = {RS_STATE_IDLE, finish_close},
                [RS_EVENT_FAULT] = {RS_STATE_FAILED, fail},
            },
        [RS_STATE_CLOSED] =
            {
                [RS_EVENT_CLOSE] = {RS_STATE_IDLE, forget},
            },
        [RS_STATE_FAILED] =
            {
                [RS_EVENT_CLOSE] = {RS_STATE_IDLE, forget},
            },
};

bool rs_state_expects(enum rs_channel_state state, enum rs_channel_event event)
{
    return table[state][event].action != NULL;
}

void rs_channel_raise(struct rs_channel *channel, enum rs_channel_event event)
{
    const struct cell *cell = &table[channel->state][event];

    if (rs_state_observer)
        rs_state_observer(channel->state, event);
    if (!cell->action)
        return;
    rs_lane_leave_direct(channel);
    channel->state = cell->next;
    rs_channel_touch(channel);
    cell->action(channel);
}
