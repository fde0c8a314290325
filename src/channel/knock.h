/* The exchange by which a socket address becomes a card: one KNOCK, one ANSWER, and the link ends.
 * A public node answers by itself. For a passive endpoint the application does, in its own time. */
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

/* A request for a connection that waits for its answer. It may be copied until it is seated. */
struct rs_visitor {
    struct rs_link *link; /* NULL once it has been answered, or has hung up */
    struct rs_card card;
    struct rs_ip ip; /* where it came from, whatever its card says */
};

/* Whoever takes the requests that come through a dialer's listeners. */
struct rs_porter {
    /* Seats a copy of the visitor or answers it, before returning. */
    void (*knocked)(struct rs_porter *porter, struct rs_visitor *visitor,
                    const struct rs_note *note);
};

void rs_visitor_seat(struct rs_visitor *visitor);
/* Ends its link. `card` is for an acceptance, and either pointer may be NULL. False if the visitor
 * has gone. */
bool rs_visitor_answer(struct rs_visitor *visitor, enum rs_verdict verdict,
                       const struct rs_card *card, const struct rs_note *note);

/* Private to this layer: each takes a frame that is legal in the path's state. */

struct rs_path;

void rs_knock_begin(struct rs_path *path);
void rs_knock_heard(struct rs_path *path, unsigned flags, struct rs_reader *body);
void rs_knock_answered(struct rs_path *path, unsigned flags, struct rs_reader *body);

#endif
