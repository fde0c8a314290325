/* The lane: one ordered stream of frames each way, which outlives the links that carry it.
 * Positions count bytes since the session began. */
#ifndef RS_CHANNEL_LANE_LANE_H
#define RS_CHANNEL_LANE_LANE_H

#include "channel/lane/stream.h"
#include "link/link.h"

struct rs_lane {
    /* The link in which frames are built in place, when nothing is queued ahead of them. */
    struct rs_link *direct;
    struct rs_stream stream; /* outbound */
    uint64_t received;       /* inbound */
    size_t eager_size;
    struct rs_path *path; /* carries the outbound lane */

    uint64_t flushed_round;
    uint64_t burst_start; /* where the lane ended after that round's first frame */
    uint8_t burst_frames, bursts;
    enum rs_link_kind kind; /* of the last path */

    uint64_t acknowledged, exposed;
    uint64_t voided;         /* outbound bytes that were retracted */
    uint64_t close_position; /* of our CLOSE frame; UINT64_MAX before there is one */
    uint64_t reported;       /* of the inbound lane */
    uint64_t assured;        /* as much of that as the peer's kernel is known to have heard of */
};

#endif
