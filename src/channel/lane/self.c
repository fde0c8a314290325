/* A channel from a node to itself: frames and transfers go straight from one side to the other. */
#include "channel/session.h"

static void deliver_frame(struct rs_channel *channel)
{
    struct rs_session *session = channel->session;
    struct iovec start;

    rs_stream_trim(&channel->lane.stream, &rs_scheduler_of(channel)->blocks,
                   session->channel->lane.acknowledged);
    rs_stream_view(&channel->lane.stream, session->channel->lane.acknowledged, RS_FRAME_HEADER_SIZE,
                   &start, 1);

    struct rs_reader reader = rs_reader_of(start.iov_base, RS_FRAME_HEADER_SIZE);
    struct rs_frame_header header = rs_get_header(&reader);
    session->channel->lane.acknowledged += header.size;
    session->channel->lane.exposed = session->channel->lane.acknowledged;
    rs_lane_deliver(channel, header, reader.next);
}

static void copy_transfer(struct rs_session *session)
{
    struct rs_transfer *source =
        rs_container_of(rs_list_pop(&session->bulk.sources), struct rs_transfer, source.in_queue);
    struct rs_transfer *sink = rs_sink_find(session->channel, source->id);
    struct iovec parts[RS_IOV_MOST];
    size_t count = rs_buffer_slice(&source->buffer, 0, source->size, parts);
    size_t offset = 0;

    source->source.assigned = source->size;
    session->bulk.unassigned -= source->size;
    if (!sink)
        return;
    for (size_t i = 0; i < count; offset += parts[i++].iov_len)
        rs_buffer_write(&sink->buffer, offset, parts[i].iov_base, parts[i].iov_len);
    rs_sink_filled(sink, 0, offset);
}

void rs_self_serve(struct rs_channel *channel)
{
    if (channel->state == RS_STATE_CONNECTING)
        rs_channel_raise(channel, RS_EVENT_LINK_UP);
    while (channel->session && !channel->error) {
        struct rs_session *session = channel->session;
        if (session->channel->lane.acknowledged < channel->lane.stream.end) {
            deliver_frame(channel);
        } else if (!rs_list_empty(&session->bulk.sources)) {
            copy_transfer(session);
        } else {
            rs_lane_trim(session);
            return;
        }
    }
}
