/* The ordered lane: where its frames are built, which link carries them, and when they can be
 * forgotten. */
#include "channel/bulk/grant.h"
#include "channel/session.h"

enum {
    /* With one more small frame, about the most that the kernel passes down as one packet. */
    GATHER_MOST = 59 * RS_KIB,
    /* A peer with this much of a burst to work on loses nothing by waiting for as much again. */
    LONG_GATHER_MOST = 4 * GATHER_MOST,
    /* So many frames with no poll between are a burst, and so many bursts in a row a habit. */
    BURST = 3,
    HABIT = 2,
    /* New operations stop long before. Only answers to a peer that never acknowledges get here. */
    KEPT_MOST = 512 * RS_MIB,
};

void rs_lane_leave_direct(struct rs_channel *channel)
{
    struct rs_session *session = channel->session;

    if (!channel->lane.direct)
        return;
    channel->lane.direct = NULL;
    session->channel->lane.acknowledged = channel->lane.stream.end;
    session->channel->lane.exposed = channel->lane.stream.end;
    session->channel->lane.path->out.lane_position = channel->lane.stream.end;
}

void rs_lane_try_direct(struct rs_session *session)
{
    struct rs_channel *channel = session->channel;
    struct rs_path *lane = session->channel->lane.path;

    if (!lane || !rs_path_has(lane, RS_LINK_IN_PLACE) || channel->state != RS_STATE_ACTIVE ||
        lane->retirement != RS_RETIRE_NONE || lane->out.lane_due || !rs_output_idle(lane) ||
        lane->out.lane_position != channel->lane.stream.end)
        return;
    rs_stream_clear(&channel->lane.stream, &lane->scheduler->blocks);
    channel->lane.direct = lane->link;
}

static RS_NOINLINE void *reserve_in_stream(struct rs_channel *channel, size_t size)
{
    struct rs_stream *stream = &channel->lane.stream;

    rs_lane_leave_direct(channel);
    if (stream->end - stream->start > KEPT_MOST || !rs_channel_demand(channel))
        return NULL;
    return rs_stream_reserve(stream, &rs_scheduler_of(channel)->blocks, size);
}

void *rs_channel_reserve(struct rs_channel *channel, size_t size)
{
    if (channel->lane.direct) {
        void *room = channel->lane.direct->ops->reserve(channel->lane.direct, size);
        if (rs_likely(room))
            return room;
    }
    return reserve_in_stream(channel, size);
}

/* Whether more is likely to follow at once: it is not the first frame of this round, or the
 * application's last rounds with this peer were all bursts. */
static bool note_frame(struct rs_channel *channel, const struct rs_scheduler *scheduler)
{
    bool first = channel->lane.flushed_round != scheduler->round;

    channel->lane.flushed_round = scheduler->round;
    if (first)
        channel->lane.burst_start = channel->lane.stream.end;
    if (scheduler->polling)
        return !first;
    if (first) {
        channel->lane.bursts = channel->lane.burst_frames < BURST
                                   ? 0
                                   : (uint8_t)rs_min(channel->lane.bursts + 1U, HABIT);
        channel->lane.burst_frames = 0;
    }
    if (channel->lane.burst_frames < BURST)
        channel->lane.burst_frames++;
    return !first || channel->lane.bursts == HABIT;
}

static bool gathered_enough(const struct rs_channel *channel, uint64_t written)
{
    bool is_long = written >= channel->lane.burst_start + LONG_GATHER_MOST;

    return channel->lane.stream.end - written >= (is_long ? LONG_GATHER_MOST : GATHER_MOST);
}

static void schedule_output(struct rs_channel *channel)
{
    struct rs_scheduler *scheduler = rs_scheduler_of(channel);
    const struct rs_path *lane = channel->lane.path;
    bool in_burst = note_frame(channel, scheduler);

    if (!scheduler->gathering || !in_burst || !lane || rs_path_has(lane, RS_LINK_IN_PLACE) ||
        lane->out.blocked || gathered_enough(channel, lane->out.lane_position)) {
        rs_channel_touch(channel);
    } else if (rs_list_empty(&channel->in_dirty)) {
        channel->is_held = true;
        rs_list_append(&scheduler->held, &channel->in_dirty);
    }
}

static RS_NOINLINE void commit_to_stream(struct rs_channel *channel, size_t size)
{
    if (!rs_channel_usable(channel))
        return;
    rs_stream_commit(&channel->lane.stream, size);
    schedule_output(channel);
}

void rs_channel_commit(struct rs_channel *channel, size_t size)
{
    if (channel->lane.direct)
        rs_channel_commit_in_place(channel, channel->lane.direct, size);
    else
        commit_to_stream(channel, size);
}

bool rs_channel_retract(struct rs_channel *channel, uint64_t position)
{
    struct iovec frame;

    if (!channel->session || channel->lane.direct || position < channel->lane.exposed ||
        rs_stream_view(&channel->lane.stream, position, RS_FRAME_HEADER_SIZE, &frame, 1) == 0)
        return false;

    struct rs_reader reader = rs_reader_of(frame.iov_base, frame.iov_len);
    struct rs_writer writer = rs_writer_of(frame.iov_base, frame.iov_len);
    size_t size = rs_get_header(&reader).size;
    rs_put_header(&writer, RS_FRAME_VOID, 0, size);
    memset(writer.next, 0, size - RS_FRAME_HEADER_SIZE);
    channel->lane.voided += size;
    return true;
}

static bool is_bookkeeping(unsigned type)
{
    return type == RS_FRAME_CREDIT || type == RS_FRAME_STARVED || type == RS_FRAME_CLOSE ||
           type == RS_FRAME_VOID;
}

bool rs_lane_holds_messages(const struct rs_session *session)
{
    const struct rs_stream *stream = &session->channel->lane.stream;
    struct iovec frame;

    for (uint64_t position = rs_max(session->channel->lane.acknowledged, stream->start);
         position < stream->end;) {
        if (rs_stream_view(stream, position, RS_FRAME_HEADER_SIZE, &frame, 1) == 0)
            return true;

        struct rs_reader reader = rs_reader_of(frame.iov_base, frame.iov_len);
        struct rs_frame_header header = rs_get_header(&reader);
        /* A bad peer may have acknowledged half a frame. */
        if (header.size < RS_FRAME_HEADER_SIZE || !is_bookkeeping(header.type))
            return true;
        position += header.size;
    }
    return false;
}

void rs_lane_close(struct rs_channel *channel)
{
    struct rs_session *session = channel->session;
    void *frame = rs_stream_reserve(&channel->lane.stream, &rs_scheduler_of(channel)->blocks,
                                    RS_FRAME_HEADER_SIZE);

    if (!frame) {
        rs_channel_abort(channel, FI_ENOMEM, "we have no memory to close the connection");
        return;
    }

    struct rs_writer writer = rs_writer_of(frame, RS_FRAME_HEADER_SIZE);
    rs_put_header(&writer, RS_FRAME_CLOSE, channel->node->closing ? RS_FLAG_FINAL : 0,
                  RS_FRAME_HEADER_SIZE);
    session->channel->lane.close_position = channel->lane.stream.end;
    rs_stream_commit(&channel->lane.stream, RS_FRAME_HEADER_SIZE);
    /* The peer should not be left wondering whether its last messages came. */
    if (session->channel->lane.path)
        session->channel->lane.path->out.status_due = true;
}

/* Both ends rank alike, so both directions share a link and its TCP acknowledgements. */
static bool better_for_lane(const struct rs_path *a, const struct rs_path *b)
{
    if (rs_path_has(a, RS_LINK_EXCLUSIVE) != rs_path_has(b, RS_LINK_EXCLUSIVE))
        return rs_path_has(a, RS_LINK_EXCLUSIVE);
    if (a->silent != b->silent)
        return b->silent;
    if (rs_path_rank(a) != rs_path_rank(b))
        return rs_path_rank(a) > rs_path_rank(b);
    return a->number < b->number;
}

static struct rs_path *best_path(const struct rs_session *session)
{
    struct rs_path *best = session->channel->lane.path;

    rs_list_each(member, &session->paths) {
        struct rs_path *path = rs_path_entry(member);
        /* One that is still writing an old stretch of the lane cannot start a new one yet. */
        if (path->state == RS_PATH_UP && path->retirement == RS_RETIRE_NONE &&
            path->out.lane_left == 0 && (!best || better_for_lane(path, best)))
            best = path;
    }
    return best;
}

void rs_lane_choose_path(struct rs_session *session)
{
    struct rs_path *best = best_path(session);

    if (!best || best == session->channel->lane.path)
        return;

    bool changes_kind = session->life.announced && session->channel->lane.kind != best->link->kind;
    rs_lane_leave_direct(session->channel);
    session->channel->lane.path = best;
    session->channel->lane.kind = best->link->kind;
    session->channel->lane.eager_size = best->link->ops->eager_size;
    best->out.lane_position = session->channel->lane.acknowledged;
    best->out.lane_due = true;
    if (!session->life.announced || changes_kind || session->life.interrupted)
        rs_report_link(session, session->life.announced && session->life.interrupted);
    session->life.announced = true;
    session->life.resumptions += session->life.interrupted;
    session->life.interrupted = false;
}

void rs_lane_trim(struct rs_session *session)
{
    uint64_t needed = session->channel->lane.acknowledged;

    /* A link may be behind the acknowledgements, when the same frames got through by another. */
    rs_list_each(member, &session->paths) {
        const struct rs_path *path = rs_path_entry(member);
        if (path == session->channel->lane.path || path->out.lane_left > 0)
            needed = rs_min(needed, path->out.lane_position);
    }
    rs_stream_trim(&session->channel->lane.stream, &rs_scheduler_of(session->channel)->blocks,
                   needed);
}

bool rs_lane_acknowledge(struct rs_session *session, uint64_t position)
{
    rs_lane_leave_direct(session->channel);
    if (position > session->channel->lane.exposed)
        return false;
    if (position > session->channel->lane.acknowledged) {
        session->channel->lane.acknowledged = position;
        session->life.stalled_at = 0;
    }
    rs_lane_trim(session);
    return true;
}

static void deliver_close(struct rs_channel *channel, struct rs_frame_header header)
{
    struct rs_session *session = channel->session;

    session->life.peer_closed = true;
    if (!(header.flags & RS_FLAG_FINAL)) {
        rs_channel_raise(channel, RS_EVENT_PEER_CLOSE);
    } else if (rs_session_peer_may_doubt(session, channel->lane.received - header.size)) {
        session->life.peer_leaving = true;
        rs_channel_review_soon(channel);
    } else {
        rs_channel_raise(channel, RS_EVENT_PEER_LEFT);
    }
}

static RS_NOINLINE void deliver_own_frame(struct rs_channel *channel, struct rs_frame_header header,
                                          const void *body)
{
    if (channel->session->life.peer_closed) {
        rs_channel_abort(channel, FI_EIO, "it went on sending after its close");
    } else if (header.type == RS_FRAME_CLOSE) {
        deliver_close(channel, header);
    } else if (header.type != RS_FRAME_VOID) {
        rs_grant_receive(channel, header, body);
    }
}

void rs_lane_deliver(struct rs_channel *channel, struct rs_frame_header header, const void *body)
{
    channel->lane.received += header.size;
    if (rs_unlikely(header.type <= RS_FRAME_VOID || channel->state == RS_STATE_REMOTE_CLOSE))
        deliver_own_frame(channel, header, body);
    else
        channel->node->user->frame(channel, header.type, header.flags, body,
                                   header.size - RS_FRAME_HEADER_SIZE);
}
