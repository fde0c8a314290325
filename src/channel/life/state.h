/* The life of a channel, as one table of state and event. */
#ifndef RS_CHANNEL_LIFE_STATE_H
#define RS_CHANNEL_LIFE_STATE_H

#include "base/util.h"

enum rs_channel_state {
    /* In this order each predicate of channel.h compiles to one comparison. */
    RS_STATE_ACTIVE,
    RS_STATE_CONNECTING, /* has never had a link in this session */
    RS_STATE_RECOVERING, /* has lost its links, or needs one again after parking */
    RS_STATE_IDLE,
    RS_STATE_PARKED,       /* alive; its link was closed by agreement */
    RS_STATE_LOCAL_CLOSE,  /* our CLOSE is not yet acknowledged, and the peer's not yet here */
    RS_STATE_REMOTE_CLOSE, /* the peer's CLOSE is here, and ours not yet acknowledged */
    RS_STATE_CLOSE_ACKED,  /* our CLOSE is acknowledged, and the peer's not yet here */
    RS_STATE_CLOSED,       /* the peer's endpoint has gone away in order */
    RS_STATE_FAILED,
    RS_STATES
};

enum rs_channel_event {
    RS_EVENT_DEMAND,     /* there is something to send, or someone waits to receive */
    RS_EVENT_LINK_UP,    /* a link has joined */
    RS_EVENT_LINKS_LOST, /* the last link has broken */
    RS_EVENT_RETIRED,    /* the last link was closed by agreement */
    RS_EVENT_CLOSE,      /* the user closes */
    RS_EVENT_PEER_CLOSE, /* the peer's CLOSE has arrived */
    RS_EVENT_PEER_LEFT,  /* the peer's endpoint is closing for good */
    RS_EVENT_ACKED,      /* our CLOSE is acknowledged */
    RS_EVENT_MOOT,       /* a close has nothing left to deliver, and need not be answered */
    RS_EVENT_FAULT,      /* the session cannot go on; the channel holds the cause */
    RS_EVENTS
};

struct rs_channel;

/* Whether an event can happen in a state. The table ignores those that cannot. */
bool rs_state_expects(enum rs_channel_state state, enum rs_channel_event event);
void rs_channel_raise(struct rs_channel *channel, enum rs_channel_event event);

/* For tests: when set, it sees each cell of the table as it is used. */
extern void (*rs_state_observer)(enum rs_channel_state state, enum rs_channel_event event);

#endif
