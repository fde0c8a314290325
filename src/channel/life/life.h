/* A channel's state, the health of its links, reconnecting and closing. Private to this layer. */
#ifndef RS_CHANNEL_LIFE_LIFE_H
#define RS_CHANNEL_LIFE_LIFE_H

#include "channel/path.h"

struct rs_known_rail;

struct rs_life {
    rs_time parked_at;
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

    rs_time linger_until; /* 0 until the endpoint closes */
    bool closed_by_user, peer_closed;
    bool peer_leaving; /* its CLOSE was final, and it has yet to hear that its messages came */

    uint64_t resumptions;
    struct rs_known_rails *rails; /* see channel/life/rails.h; NULL while there is one link */
};

#endif
