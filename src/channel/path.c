/* How paths come and go. */
#include <errno.h>

#include "channel/life/rails.h"
#include "channel/session.h"

struct rs_path *rs_path_new(struct rs_scheduler *scheduler, struct rs_link *link,
                            enum rs_path_state state)
{
    struct rs_path *path = malloc(sizeof *path);

    if (!path) {
        link->ops->close(link, false);
        return NULL;
    }
    *path = (struct rs_path){
        .state = state,
        .link = link,
        .scheduler = scheduler,
        .since = rs_scheduler_now(scheduler),
    };
    path->in.frame = path->in.small_frame;
    rs_list_init(&path->out.unwritten);
    rs_list_init(&path->out.unacknowledged);
    link->events = &rs_path_events;
    link->owner = path;
    return path;
}

static void come_up(struct rs_path *path)
{
    struct rs_channel *channel = path->channel;
    struct rs_session *session = channel->session;

    path->state = RS_PATH_UP;
    path->since = rs_scheduler_now(path->scheduler);
    session->confirmed = true;
    session->paths_up++;
    session->retired = false;
    if (rs_list_empty(&session->in_linked))
        rs_list_append(&path->scheduler->linked, &session->in_linked);
    /* Striping starts from what each link really has in flight. */
    rs_list_each(member, &session->paths)
        rs_path_entry(member)->out.status_due = true;
    rs_channel_raise(channel, RS_EVENT_LINK_UP);
    /* Now, and not in the review: the frames that follow may already end the session. */
    rs_lane_choose_path(session);
    rs_channel_review_soon(channel);
}

void rs_path_set_up(struct rs_path *path)
{
    come_up(path);
    path->channel->node->user->linked(path->channel);
}

void rs_path_set_up_first(struct rs_path *path)
{
    come_up(path);
    path->in.has_lane = true;
    path->out.lane_due = false;
    path->out.status_due = false;
}

static void leave_session(struct rs_path *path)
{
    struct rs_session *session = path->channel->session;

    if (path->state == RS_PATH_UP) {
        rs_chunks_take_back(path);
        session->paths_up--;
        session->retired = path->peer_retired;
    }
    if (session->channel->lane.path == path) {
        rs_lane_leave_direct(path->channel);
        session->channel->lane.path = NULL;
    }
    rs_channel_review_soon(path->channel);
}

struct rs_link *rs_path_give_up_link(struct rs_path *path)
{
    struct rs_link *link = path->link;

    if (path->channel)
        leave_session(path);
    else
        path->scheduler->stranger_count--;
    path->link = NULL;
    path->channel = NULL;
    path->state = RS_PATH_CLOSED;
    rs_list_move(&path->scheduler->spent, &path->in_owner);
    return link;
}

void rs_path_close(struct rs_path *path, bool graceful)
{
    if (path->state == RS_PATH_CLOSED)
        return;

    struct rs_link *link = rs_path_give_up_link(path);
    link->ops->close(link, graceful);
}

void rs_path_drop(struct rs_path *path)
{
    struct rs_session *session = path->channel->session;

    /* A peer that is not told finds out by itself, only later. */
    if (session->paths_up > 1 && session->drop_count < RS_DROPS_MOST)
        session->drops[session->drop_count++] = path->number;
    rs_path_close(path, false);
}

/* When both sides dial at once, or move to a better kind, the peer may drop the older link before
 * the newer is up here. */
static bool has_successor(const struct rs_path *path)
{
    const struct rs_session *session = path->channel->session;
    unsigned newer = 0;

    rs_list_each(member, &session->paths) {
        const struct rs_path *other = rs_path_entry(member);
        if (!rs_path_joined(other))
            continue;
        if (rs_path_has(other, RS_LINK_EXCLUSIVE) || rs_path_rank(other) > rs_path_rank(path))
            return true;
        newer += rs_path_succeeds(other, path);
    }
    return newer >= rs_session_links_per_rail(session, path);
}

void rs_path_break(struct rs_path *path, int error)
{
    struct rs_channel *channel = path->channel;

    if (path->state != RS_PATH_UP) {
        if (path->route)
            rs_dial_failed(channel->session, path->route, error);
        rs_path_close(path, false);
    } else if (path->peer_retired) {
        /* The end of the stream can come in the same poll as the last RETIRE. */
        rs_path_close(path, false);
    } else if (rs_path_has(path, RS_LINK_BREAK_IS_DEATH)) {
        /* Nothing but the peer itself can break such a link. */
        if (error == EPROTO)
            rs_channel_abort(channel, FI_EIO, "it damaged the shared memory");
        else
            rs_channel_abort(channel, FI_ECONNRESET, "its process ended or dropped the connection");
    } else if (error == EFAULT) {
        rs_channel_abort(channel, FI_EFAULT, "a buffer of ours is not memory that we can use");
    } else if (error == EPIPE && channel->session->life.peer_leaving) {
        channel->lane.assured = channel->lane.received;
        rs_path_close(path, false);
    } else {
        channel->session->life.broken_since = path->since;
        /* A peer that has finished closing ends its links one by one. */
        channel->session->life.interrupted |=
            path == channel->lane.path && !rs_channel_closing(channel) && !has_successor(path);
        rs_rails_note_cause(path, error);
        rs_path_drop(path);
    }
}

void rs_path_violation(struct rs_path *path, const char *cause)
{
    if (path->state == RS_PATH_UP)
        rs_channel_abort(path->channel, FI_EIO, cause);
    else
        rs_path_break(path, EPROTO);
}

void rs_path_retire(struct rs_path *path)
{
    if (path->state != RS_PATH_UP || path->retirement != RS_RETIRE_NONE)
        return;
    rs_lane_leave_direct(path->channel);
    path->retirement = RS_RETIRE_FLUSH;
    rs_channel_touch(path->channel);
}
