/* The exchange by which a socket address becomes a card: one KNOCK, one ANSWER.
 * A public node answers by itself. For a passive endpoint the application does, in its own time.
 * Then the link ends, unless both ends of a connection keep it as the first of their session. */
#ifndef RS_CHANNEL_KNOCK_H
#define RS_CHANNEL_KNOCK_H

#include "channel/alias.h"

enum rs_verdict {
    RS_VERDICT_ACCEPTED,
    RS_VERDICT_REJECTED,
    RS_VERDICT_BUSY,   /* the dialler tries again */
    RS_VERDICT_NOBODY, /* nothing here takes a knock of that sort */
    RS_VERDICT_VERSION,
};

/* What each end says of itself in order to keep the link. */
struct rs_opening {
    uint64_t session; /* 0 if it does not want to */
    uint32_t interface;
    uint8_t streams;
    char label[RS_LABEL_SIZE];
};

/* A request for a connection that waits for its answer. It may be copied until it is seated. */
struct rs_visitor {
    struct rs_link *link; /* NULL once it has been answered, or has hung up */
    struct rs_card card;
    struct rs_ip ip; /* where it came from, whatever its card says */
    struct rs_opening opening;
};

/* Whoever takes the requests that come through a dialer's listeners. */
struct rs_porter {
    /* Seats a copy of the visitor or answers it, before returning. */
    void (*knocked)(struct rs_porter *porter, struct rs_visitor *visitor,
                    const struct rs_note *note);
};

void rs_visitor_seat(struct rs_visitor *visitor);
/* Ends its link, if it still has one. `note` may be NULL. */
void rs_visitor_refuse(struct rs_visitor *visitor, enum rs_verdict verdict,
                       const struct rs_note *note);
/* `channel` is a new one for the visitor's card. It may be of another site, and then both locks are
 * held. It is active on return if it has kept the link, and otherwise awaits the visitor's dial.
 * False if the visitor has gone. */
bool rs_visitor_accept(struct rs_visitor *visitor, struct rs_channel *channel,
                       const struct rs_note *note);

/* Private to this layer: each takes a frame that is legal in the path's state. */

struct rs_path;

void rs_knock_begin(struct rs_path *path);
void rs_knock_heard(struct rs_path *path, unsigned flags, struct rs_reader *body);
void rs_knock_answered(struct rs_path *path, unsigned flags, struct rs_reader *body);

#endif
