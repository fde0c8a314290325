/* Timed patterns of traffic between two endpoints. One leads: it tells the other what pattern comes
 * next, so only the leader needs to know what is being measured. They may swap roles after
 * rs_pair_release.
 *
 * The first error stays in the pair, and makes all later calls do nothing. */
#ifndef RS_CLI_TOOLS_PAIR_H
#define RS_CLI_TOOLS_PAIR_H

#include "cli/tools/endpoint.h"

struct rs_pair {
    struct rs_tool_endpoint *endpoint;
    uint32_t peer;
    rs_time timeout; /* for any one completion */
    uint64_t conversation;
    size_t pending;
    int error; /* a positive FI_E* code */
};

/* `turns` times: the leader sends `window` messages, and the follower answers with one. */
struct rs_traffic_pattern {
    uint32_t size, answer_size;
    uint32_t window; /* at most RS_WINDOW_MOST */
    uint32_t turns;
};

struct rs_pair rs_pair_begin(struct rs_tool_endpoint *endpoint, uint32_t peer, rs_time timeout);
/* Withdraws the receives that an error has left behind. */
void rs_pair_end(struct rs_pair *pair);

/* Both sides call it, and each dials, so that each learns for itself why no link leads across. */
void rs_pair_greet(struct rs_pair *pair);

/* The leader's side. Returns how long the turns took, which is never 0. */
rs_time rs_pair_lead(struct rs_pair *pair, struct rs_traffic_pattern pattern);
void rs_pair_release(struct rs_pair *pair);

/* The follower's side: takes part in patterns until it is released. */
void rs_pair_follow(struct rs_pair *pair);

#endif
