/* What a channel holds while it is open. Private to this layer. */
#ifndef RS_CHANNEL_SESSION_H
#define RS_CHANNEL_SESSION_H

#include <rdma/fi_errno.h>

#include "channel/bulk/bulk.h"
#include "channel/channel.h"
#include "channel/connect/connect.h"
#include "channel/life/life.h"
#include "channel/path.h"

enum {
    RS_DROPS_MOST = 4,
    RS_PATHS_MOST = 2 * (1 + RS_CARD_ADDRESSES_MOST) * RS_STREAMS_MOST,
    RS_BACKLOG_LIMIT = 4 * RS_MIB,
};

struct rs_session {
    struct rs_channel *channel;
    bool to_self;

    /* Its links. */
    struct rs_list paths;
    unsigned paths_up;
    bool confirmed;                /* one has been up, so the peer's session number is settled */
    bool retired;                  /* the last to go was closed by agreement */
    uint64_t drops[RS_DROPS_MOST]; /* those whose end the peer may not have seen */
    unsigned drop_count;
    struct rs_list in_linked;

    /* Each is written only in the folder of its name, as is the channel's `lane`. */
    struct rs_bulk bulk;
    struct rs_life life;
    struct rs_connect connect;
};

/* session.c */

/* Makes an idle channel connect, or a parked one reconnect. False without memory. */
bool rs_channel_demand(struct rs_channel *channel);
/* Closes its paths and frees it, with no word to the user or the peer. */
void rs_session_free(struct rs_channel *channel);
/* Whether completed sends or answers may not have reached the peer. */
bool rs_session_owes(const struct rs_session *session);
/* The same without credit, whose loss harms nobody who has left. */
bool rs_session_owes_messages(const struct rs_session *session);
/* Whether a rank may not have heard that so much of its lane has arrived. If we left now, it could
 * not tell our exit from a firewall, and would wait for the whole time-out. */
bool rs_session_peer_may_doubt(const struct rs_session *session, uint64_t position);
/* One that has joined or is joining, or NULL. */
struct rs_path *rs_session_path_with(const struct rs_session *session, enum rs_link_flag flag);

/* How many links like this one a rail should have. */
static inline unsigned rs_session_links_per_rail(const struct rs_session *session,
                                                 const struct rs_path *like)
{
    return session->connect.streams + rs_path_has(like, RS_LINK_LANE_APART);
}

/* True at exactly one end. */
static inline bool rs_channel_ranks_first(const struct rs_channel *channel)
{
    return memcmp(channel->node->card.secret, channel->card.secret, RS_SECRET_SIZE) < 0;
}

static inline struct rs_scheduler *rs_scheduler_of(const struct rs_channel *channel)
{
    return channel->node->scheduler;
}

/* Whether the peer is a rank of our MPI job. One that is known by socket address may be anybody. */
static inline bool rs_channel_in_job(const struct rs_channel *channel)
{
    return rs_scheduler_of(channel)->settings->mpi_job && !channel->lookup &&
           !channel->node->exclusive;
}

static inline rs_time rs_scheduler_now(struct rs_scheduler *scheduler)
{
    return scheduler->host->now(scheduler);
}

/* scheduler.c */

/* Asks for output at the next settle. */
static inline void rs_channel_touch(struct rs_channel *channel)
{
    channel->is_held = false;
    rs_list_move(&rs_scheduler_of(channel)->dirty, &channel->in_dirty);
}

/* Asks for rs_channel_review at the next settle, or at a time. A review asks anew for every time
 * that still matters. */
void rs_channel_review_soon(struct rs_channel *channel);
void rs_channel_review_at(struct rs_channel *channel, rs_time when);

/* Whether a time has come. If not, it asks for a review then. */
static inline bool rs_channel_due(struct rs_channel *channel, rs_time when, rs_time now)
{
    if (now < when)
        rs_channel_review_at(channel, when);
    return now >= when;
}

/* review.c */

void rs_channel_review(struct rs_channel *channel);

/* outage.c */

/* A channel with no link is reviewed this often, so a longer gap is our own absence. */
#define RS_PULSE RS_SECOND

/* While this process was stopped it could not try, so that time is not held against the peer. */
void rs_outage_discount_absence(struct rs_session *session, rs_time now);
/* Notes whether an outage has begun or ended, and whether the peer is needed in it. */
void rs_outage_note(struct rs_session *session, rs_time now);
/* Warns of an outage, or gives the peer up. */
void rs_outage_judge(struct rs_session *session, rs_time now);

/* How long trouble must have lasted for the next warning. */
rs_time rs_session_warning_age(const struct rs_session *session);
void rs_session_warn(struct rs_session *session, const char *what, rs_time age, bool of_outage);

/* health.c */

void rs_paths_review(struct rs_session *session, rs_time now);
/* Drops the links that others have superseded. */
void rs_paths_prune(struct rs_session *session);
void rs_session_start_watching(struct rs_session *session);

/* There is traffic on a lossy link: acknowledge it in time, and notice if the link falls silent. */
static inline void rs_session_watch(struct rs_session *session)
{
    if (rs_unlikely(!session->life.watching))
        rs_session_start_watching(session);
}

/* lane.c */

/* Stops building frames in the link, and brings the session's positions up to date. */
void rs_lane_leave_direct(struct rs_channel *channel);
void rs_lane_try_direct(struct rs_session *session);
/* Puts the outbound lane on the best path, if that is not where it is. */
void rs_lane_choose_path(struct rs_session *session);
/* The peer has this much. False if it cannot have. */
bool rs_lane_acknowledge(struct rs_session *session, uint64_t position);
void rs_lane_trim(struct rs_session *session);
/* Whether a frame that is not yet acknowledged is anything but credit, our CLOSE or void. */
bool rs_lane_holds_messages(const struct rs_session *session);
/* Appends our CLOSE frame. */
void rs_lane_close(struct rs_channel *channel);
/* Takes the next frame of the inbound lane. The session may be gone afterwards. */
void rs_lane_deliver(struct rs_channel *channel, struct rs_frame_header header, const void *body);

/* self.c: a channel to its own node needs no link. */
void rs_self_serve(struct rs_channel *channel);

/* report.c */

/* "peer NAME: CAUSE", with the addresses tried and what came of each. */
void rs_report_trouble(const struct rs_channel *channel, const char *cause,
                       char line[RS_LINE_SIZE]);
/* Tells a user who asked for it which link the lane is on. */
void rs_report_link(const struct rs_session *session, bool resumed);
/* The same for a rail that has gone down or come back. */
void rs_report_rail(const struct rs_session *session, const struct rs_known_rail *rail);
/* Tells the user that the trouble which was warned of is over. `lost_at` is not yet cleared. */
void rs_report_relief(const struct rs_session *session, rs_time now);

#endif
