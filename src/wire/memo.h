/* Memos pass between a rank and `ripstop launch` on its host, one to a packet of a Unix socket, and
 * from there to the other hosts. The first byte is the type. */
#ifndef RS_WIRE_MEMO_H
#define RS_WIRE_MEMO_H

#include "base/log.h"
#include "wire/card.h"
#include "wire/codec.h"

/* Follows the desk's name, in that of the socket for memos. */
#define RS_MEMO_SUFFIX "+"
/* Set if every channel's tally is wanted, and not only those with a fault in them. */
#define RS_MEMO_ALL_TALLIES "RIPSTOP_LAUNCH_REPORT"

enum { RS_MEMO_MOST = 2048 };

enum rs_memo_type {
    RS_MEMO_PROCESS,  /* a process has begun to use Ripstop */
    RS_MEMO_ENDPOINT, /* the key of an endpoint that takes hails here */
    RS_MEMO_HAIL,     /* starts with the key of the endpoint that it is for */
    RS_MEMO_TALLY,
};

/* "I cannot reach you: here are all my addresses as they are now, so call me." */
struct rs_hail {
    struct rs_card to, from;
    bool is_reply; /* which gets none */
    size_t address_count;
    struct rs_ip addresses[RS_IFACES_MOST];
};

enum rs_tally_count {
    RS_TALLY_SENT,
    RS_TALLY_RECEIVED,
    RS_TALLY_RECONNECTS,
    RS_TALLY_RETRANSMISSIONS,
    RS_TALLY_RESETS,
    RS_TALLY_OUTAGES,
    RS_TALLY_RAILS_LOST,
    RS_TALLY_STALLED_MS,
    RS_TALLY_COUNTS,
};

/* What one end of a channel has seen in a session. */
struct rs_tally {
    char self[RS_LABEL_SIZE], peer[RS_LABEL_SIZE];
    bool is_first; /* true at exactly one of the ends */
    uint64_t counts[RS_TALLY_COUNTS];
};

static inline bool rs_tally_has_faults(const struct rs_tally *tally)
{
    return tally->counts[RS_TALLY_RESETS] || tally->counts[RS_TALLY_OUTAGES] ||
           tally->counts[RS_TALLY_RAILS_LOST];
}

/* The same on every host, unlike rs_card_hash. */
uint64_t rs_memo_key(const struct rs_card *card);

/* These write the type too. Reading starts after it, and is false for a bad memo. */
void rs_hail_put(struct rs_writer *writer, const struct rs_hail *hail);
bool rs_hail_get(struct rs_reader *reader, struct rs_hail *hail);
void rs_tally_put(struct rs_writer *writer, const struct rs_tally *tally);
bool rs_tally_get(struct rs_reader *reader, struct rs_tally *tally);

#endif
