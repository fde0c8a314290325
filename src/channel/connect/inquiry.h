/* The exchange by which a socket address becomes a card: one INQUIRY, one ANSWER.
 * A public node answers by itself. For a passive endpoint the application does, in its own time.
 * Then the link ends, unless both ends of a connection keep it as the first of their session. */
#ifndef RS_CHANNEL_CONNECT_INQUIRY_H
#define RS_CHANNEL_CONNECT_INQUIRY_H

#include "channel/connect/lookup.h"

enum rs_verdict {
    RS_VERDICT_ACCEPTED,
    RS_VERDICT_REJECTED,
    RS_VERDICT_BUSY,   /* the dialler tries again */
    RS_VERDICT_NOBODY, /* nothing here takes an inquiry of that sort */
    RS_VERDICT_VERSION,
};

/* What each end says of itself in order to keep the link. */
struct rs_opening {
    uint64_t session; /* 0 if it does not want to */
    uint32_t interface;
    uint8_t streams;
    char label[RS_LABEL_SIZE];
    uint32_t features;
};

/* A request for a connection that waits for its answer. It may be copied until it is held. */
struct rs_incoming {
    struct rs_link *link; /* NULL once it has been answered, or has hung up */
    struct rs_card card;
    struct rs_ip ip; /* where it came from, whatever its card says */
    struct rs_opening opening;
};

/* Whoever takes the requests that come through a dialer's listeners. */
struct rs_request_handler {
    /* Holds a copy of the incoming request or answers it, before returning. */
    void (*inquired)(struct rs_request_handler *request_handler, struct rs_incoming *incoming,
                     const struct rs_conn_data *data);
};

/* Watches its link until it is answered. It must not move from now on. */
void rs_incoming_hold(struct rs_incoming *incoming);
/* Ends its link, if it still has one. `data` may be NULL. */
void rs_incoming_refuse(struct rs_incoming *incoming, enum rs_verdict verdict,
                        const struct rs_conn_data *data);
/* `channel` is a new one for the incoming request's card. It may be of another scheduler, and then
 * both locks are held. It is active on return if it has kept the link, and otherwise awaits the
 * incoming request's dial. False if the incoming request has gone. */
bool rs_incoming_accept(struct rs_incoming *incoming, struct rs_channel *channel,
                        const struct rs_conn_data *data);

/* Private to this layer: each takes a frame that is legal in the path's state. */

struct rs_path;

void rs_inquiry_begin(struct rs_path *path);
void rs_inquiry_heard(struct rs_path *path, unsigned flags, struct rs_reader *body);
void rs_inquiry_answered(struct rs_path *path, unsigned flags, struct rs_reader *body);

#endif
