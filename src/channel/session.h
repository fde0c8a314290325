/* What a channel holds while it is open. Private to this layer. */
#ifndef RS_CHANNEL_SESSION_H
#define RS_CHANNEL_SESSION_H

#include <rdma/fi_errno.h>

#include "channel/bulk/copy_tuner.h"
#include "channel/channel.h"
#include "channel/path.h"

/* Route 0 is the peer's local listener, and the rest are the addresses of its card. */
enum { RS_ROUTE_LOCAL, RS_ROUTES = 1 + RS_CARD_ADDRESSES_MOST, RS_ROUTE_NONE = RS_ROUTES };

enum {
    RS_DROPS_MOST = 4,
    RS_PATHS_MOST = 2 * RS_ROUTES * RS_STREAMS_MOST,
    RS_BACKLOG_LIMIT = 4 * RS_MIB,
};

struct rs_known_rail;

struct rs_route {
    rs_time next_try;
    rs_time refused_since; /* 0 unless every try since then was refused */
    uint64_t rail;
    bool rail_known;
    uint8_t failures; /* in a row */
    int error;        /* of the last try; 0 if there was none */
};

/* A session that began on the link of a request has yet to look for its peer on this host. */
enum rs_local_search { RS_LOCAL_UNWANTED, RS_LOCAL_AT_FIRST_SEND, RS_LOCAL_WANTED };

struct rs_session {
    struct rs_channel *channel;
    /* Each side numbers its sessions upward. `theirs` is 0 until a handshake tells it, and may
     * still change until `confirmed`, before which nothing of the lane is sent or received. */
    uint64_t ours, theirs;
    bool confirmed;
    bool to_self;
    char peer_label[RS_LABEL_SIZE];

    struct rs_list paths;
    struct rs_path *lane;        /* carries the outbound lane */
    enum rs_link_kind lane_kind; /* of the last that did */
    unsigned paths_up;
    uint64_t link_clock;           /* above the number of every link so far */
    unsigned streams;              /* links per rail */
    uint64_t drops[RS_DROPS_MOST]; /* links whose end the peer may not have seen */
    unsigned drop_count;
    struct rs_list in_linked;

    uint64_t acknowledged; /* of the outbound lane */
    uint64_t exposed;      /* how much of it any link may have seen */
    uint64_t voided;       /* bytes of it that were retracted */
    uint64_t reported;     /* of the inbound lane */
    uint64_t assured;      /* as much of that as the peer's kernel is known to have heard of */

    struct rs_list sources;  /* transfers with bytes not yet given to a link */
    struct rs_list resend;   /* chunks of links that broke */
    size_t unassigned;       /* the bytes of both */
    struct rs_list granters; /* transfers that wait for a grant to come back */
    struct rs_copy_tuner copy_tuner;
    bool crossed; /* the scheduler was receiving too during our last transfer to it */
    size_t transfers;
    uint64_t followed; /* no chunk may arrive before this much of the outbound lane has */

    struct rs_route routes[RS_ROUTES];
    rs_time next_dial;
    rs_time parked_at;
    enum rs_local_search local_search;
    bool requested;   /* it began on the link of our request, which shows no way to a listener */
    bool dialled;     /* we have reached the peer, so we can again */
    bool called;      /* the peer has reached us */
    bool wants_rails; /* a transfer has passed, so more links are worth their descriptors */
    bool pinned;      /* only one side can dial, so it must not be parked */
    bool retired;     /* the last link to go was closed by agreement */
    bool interrupted; /* the lane's link broke, and no other has taken over yet */
    bool watching;    /* a review is due that looks at acknowledgements and silence */
    bool announced;
    bool warned_of_outage; /* and not of links that deliver nothing */
    rs_time lost_at;       /* since when there has been no healthy link; 0 if there is one */
    rs_time alive_at;      /* the last sign of life since then */
    rs_time needed_since;  /* since when the peer has been needed in this outage; else 0 */
    rs_time needed_at;     /* when it last was */
    rs_time reminder;      /* at what age trouble is told of again; 0 until it has been told of */
    rs_time reviewed_at, set_back_at;
    rs_time broken_since; /* when a link came up that has broken since the last review; else 0 */
    rs_time stalled_at;   /* since when links have been lost with no progress between */

    uint64_t close_position; /* of our CLOSE frame; UINT64_MAX before there is one */
    rs_time linger_until;    /* 0 until the endpoint closes */
    bool closed_by_user, peer_closed;
    bool peer_leaving; /* its CLOSE was final, and it has yet to hear that its messages came */

    uint64_t bulk_sent, bulk_received, resumptions; /* for `ripstop status` */
    struct rs_known_rails *rails; /* see channel/life/rails.h; NULL while there is one link */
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
/* The one that has joined or is joining, or NULL. */
struct rs_path *rs_session_lossless_path(const struct rs_session *session);

/* How many links like this one a rail should have. */
static inline unsigned rs_session_links_per_rail(const struct rs_session *session,
                                                 const struct rs_path *like)
{
    return session->streams + like->link->ops->lane_apart;
}

static inline bool rs_channel_closing(const struct rs_channel *channel)
{
    return channel->state >= RS_STATE_LOCAL_CLOSE && channel->state <= RS_STATE_CLOSE_ACKED;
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
    if (rs_unlikely(!session->watching))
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

/* dial.c */

/* Dials what is due: any route while there is no healthy link, and then the missing rails. */
void rs_dial_review(struct rs_session *session, rs_time now);
/* A dialled path has met the right peer. Returns whether it should go on to join. */
bool rs_dial_proved(struct rs_path *path);
/* An inbound path has joined, which also says where the peer can be found. */
void rs_dial_note_inbound(struct rs_path *path);
void rs_dial_failed(struct rs_session *session, unsigned index, int error);
/* Since when every route that once led to the peer has refused, or 0. */
rs_time rs_dial_refused_since(const struct rs_session *session);
/* The kind of link that a route uses, or RS_LINK_KINDS if it cannot be used. */
enum rs_link_kind rs_route_target(const struct rs_channel *channel, unsigned route,
                                  struct rs_target *target);

/* transfer.c */

/* Has what is left of it sent in chunks. */
void rs_source_enqueue(struct rs_transfer *source);
struct rs_transfer *rs_sink_find(struct rs_channel *channel, uint64_t id);
/* Those bytes are in place. This may complete the transfer. */
void rs_sink_filled(struct rs_transfer *sink, size_t start, size_t end);
/* Gives a path its next chunk, if it should have one. */
struct rs_chunk *rs_chunk_assign(struct rs_path *path);
/* The peer has the oldest chunks of a path. */
void rs_chunks_release(struct rs_path *path, uint64_t count);
/* A path is closing, and its chunks must go another way. */
void rs_chunks_take_back(struct rs_path *path);

/* stripe.c */

/* Whether it is idle, and its speed is unknown or out of date. */
bool rs_stripe_needs_trial(const struct rs_path *path);
/* How large the path's next chunk may be. 0 if other paths would deliver it sooner. */
size_t rs_stripe_allowance(struct rs_path *path);
void rs_stripe_sent(struct rs_path *path, size_t size);
void rs_stripe_acknowledged(struct rs_path *path, size_t size);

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
