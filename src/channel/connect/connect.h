/* Dialling and the handshake. Private to this layer. */
#ifndef RS_CHANNEL_CONNECT_CONNECT_H
#define RS_CHANNEL_CONNECT_CONNECT_H

#include "channel/path.h"

/* Route 0 is the peer's local listener, and the rest are the addresses of its card. */
enum { RS_ROUTE_LOCAL, RS_ROUTES = 1 + RS_CARD_ADDRESSES_MOST, RS_ROUTE_NONE = RS_ROUTES };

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

struct rs_connect {
    /* Each side numbers its sessions upward. `theirs` is 0 until a handshake tells it, and may
     * still change until the session is confirmed, before which nothing of the lane passes. */
    uint64_t ours, theirs;
    char peer_label[RS_LABEL_SIZE];
    uint64_t link_clock; /* above the number of every link so far */
    unsigned streams;    /* links per rail */

    struct rs_route routes[RS_ROUTES];
    rs_time next_dial;
    enum rs_local_search local_search;
    bool requested; /* it began on the link of our request, which shows no way to a listener */
    bool dialled;   /* we have reached the peer, so we can again */
    bool called;    /* the peer has reached us */
    bool pinned;    /* only one side can dial, so it must not be parked */
};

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

#endif
