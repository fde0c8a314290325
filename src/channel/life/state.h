/* The life of a channel, as one table of states and events. */
#ifndef RS_CHANNEL_LIFE_STATE_H
#define RS_CHANNEL_LIFE_STATE_H

#include "base/util.h"

/* In this order each predicate of channel.h compiles to one comparison. */
enum rs_channel_state {
    RS_STATE_ACTIVE,
    RS_STATE_CONNECTING,   /* has never had a link in this session */
    RS_STATE_RECOVERING,   /* has lost its links, or needs one again after parking */
    RS_STATE_PEER_LEAVING, /* it has said goodbye, and has yet to hear that its messages came */
    RS_STATE_IDLE,
    RS_STATE_PARKED,       /* alive; its link was closed by agreement */
    RS_STATE_LOCAL_CLOSE,  /* the user has closed: TCP's FIN-WAIT-1 */
    RS_STATE_CLOSE_ACKED,  /* and our CLOSE is acknowledged: FIN-WAIT-2 */
    RS_STATE_REMOTE_CLOSE, /* the peer has closed, and our answer is not acknowledged: LAST-ACK */
    RS_STATE_BOTH_CLOSE,   /* the same, and the user has closed too: CLOSING */
    RS_STATE_BOTH_LEAVING, /* the user has closed, and the peer is leaving */
    RS_STATE_CLOSED,       /* the peer's endpoint has gone away in order */
    RS_STATE_FAILED,
    RS_STATES
};

/* Sets of states. */
enum {
    RS_PEER_AWAITS_CLOSE = 1 << RS_STATE_REMOTE_CLOSE | 1 << RS_STATE_BOTH_CLOSE,
    RS_PEER_IS_LEAVING = 1 << RS_STATE_PEER_LEAVING | 1 << RS_STATE_BOTH_LEAVING,
    RS_PEER_HAS_CLOSED = RS_PEER_AWAITS_CLOSE | RS_PEER_IS_LEAVING,
};

enum rs_channel_event {
    RS_EVENT_DEMAND,     /* there is something to send, or someone waits to receive */
    RS_EVENT_LINK_UP,    /* a link has joined */
    RS_EVENT_LINKS_LOST, /* the last link has broken */
    RS_EVENT_RETIRED,    /* the last link was closed by agreement */
    RS_EVENT_CLOSE,      /* the user closes */
    RS_EVENT_PEER_CLOSE, /* the peer's CLOSE has arrived */
    RS_EVENT_GOODBYE,    /* its final CLOSE has: its endpoint is going away */
    RS_EVENT_PEER_LEFT,  /* after that, it needs no more from us */
    RS_EVENT_ACKED,      /* our CLOSE is acknowledged */
    RS_EVENT_MOOT,       /* a close has nothing left to deliver, and need not be answered */
    /* With these the session cannot go on, and the channel holds an error and its cause. */
    RS_EVENT_PEER_SHUT,   /* the peer turns us away, because its endpoint is closing */
    RS_EVENT_PEER_GONE,   /* nobody listens where it did */
    RS_EVENT_PEER_RESET,  /* it has given the session up */
    RS_EVENT_UNREACHABLE, /* we have, for want of a way to it */
    RS_EVENT_FAULT,       /* it broke the protocol, or we lack memory */
    RS_EVENTS
};

/* In the states of one set, an event of another leads to `next`, if the condition holds or there is
 * none. The first rule that fits counts, and an event that none fits cannot happen. */
struct rs_channel;
struct rs_state_rule {
    unsigned states, events;
    bool (*condition)(struct rs_channel *channel);
    enum rs_channel_state next; /* RS_STATES to stay */
    void (*action)(struct rs_channel *channel);
};

/* The table ends with a rule that has no states. */
extern const struct rs_state_rule rs_state_rules[];
extern const char *const rs_state_names[RS_STATES], *const rs_event_names[RS_EVENTS];

void rs_channel_raise(struct rs_channel *channel, enum rs_channel_event event);

/* For tests: when set, it sees each rule as it is used. */
extern void (*rs_state_observer)(enum rs_channel_state state, enum rs_channel_event event,
                                 const struct rs_state_rule *rule);

#endif
