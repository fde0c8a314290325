/* Which of a session's rails are down, for --verbose and `ripstop status`. Nothing else depends on
 * this record. Private to this layer. */
#ifndef RS_CHANNEL_LIFE_RAILS_H
#define RS_CHANNEL_LIFE_RAILS_H

#include "channel/session.h"

struct rs_known_rail {
    uint64_t id;
    struct rs_ip remote_ip; /* of its latest link */
    enum rs_link_kind kind;
    int error; /* that ended its latest link; 0 if the peer dropped that */
    bool down, told;
};

/* The rails that have had a link since the session began to stripe. */
struct rs_known_rails {
    size_t count;
    struct rs_known_rail entries[RS_CARD_ADDRESSES_MOST];
};

/* A path that is up has broken, or with ETIMEDOUT has fallen silent. */
void rs_rails_note_cause(const struct rs_path *path, int error);

/* Brings the record up to date with the paths, and reports what has changed. */
void rs_rails_review(struct rs_session *session);

#endif
