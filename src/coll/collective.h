/* Collective operations. An algorithm writes a schedule of steps, and a group walks through it as
 * messages arrive, so nothing polls. They are the engine's, in its collective matching space.
 *
 * A group runs its calls one after another, and none succeeds before every member has made it.
 * Hence a dead member fails a call everywhere, and no member gets more than one call ahead, which
 * is all the flow control that there is. The rules of engine.h hold here too. */
#ifndef RS_COLL_COLLECTIVE_H
#define RS_COLL_COLLECTIVE_H

#include "coll/schedule.h"

enum { RS_MEMBERS_MOST = 1 << 20 };

/* The groups of one engine. */
struct rs_collectives {
    struct rs_upper_layer upper;
    struct rs_list groups;
    struct rs_hash by_id;
    struct rs_list histories; /* one for every list of members that it has joined */
    struct rs_list requests;  /* of large steps, until they call back */
    struct rs_pool calls;
};

/* Why a group takes no more calls. The numbers are part of the protocol. */
enum rs_failure {
    RS_FAILURE_LOST,
    RS_FAILURE_LEFT,      /* between calls */
    RS_FAILURE_ABANDONED, /* during one */
    RS_FAILURE_DISAGREED,
    RS_FAILURE_NO_MEMORY,
    RS_FAILURES
};

struct rs_group_member {
    struct rs_peer *peer;
    uint32_t era;      /* the peer's at the join: messages may have been lost with a session */
    uint32_t asked_at; /* the peer's count of links when we last asked it about the group */
    bool gone;         /* it has answered that it has closed the group */
    bool doubted;      /* we have asked it whether it has begun the join */
};

struct rs_collective_group {
    /* The caller sets these. The callback runs deep inside the engine, and must not call it. */
    struct rs_group_member *members; /* in order of rank, with `peer` set; they outlast the group */
    uint32_t size, rank;
    void (*joined)(struct rs_collective_group *group, int error);
    bool by_ip_port; /* a member can begin the join only once every other has told it its card */

    struct rs_engine *engine; /* NULL once the group is left, or the engine closed */
    uint64_t id;              /* the same at every member, and never FI_ADDR_NOTAVAIL */
    struct rs_list in_engine;
    struct rs_hashed by_id;

    struct rs_list calls;
    uint64_t sequence; /* of the first of those; the join is 0 */
    bool running;
    uint64_t signature; /* of the running call: its number, and what members must agree on */
    struct rs_schedule schedule;
    size_t started, finished; /* how many steps have begun, and how many in a row are over */

    uint64_t broken_from; /* the first call that cannot succeed */
    enum rs_failure failure;
    uint32_t culprit;
    bool announced;
};

/* Lets a new engine join groups. Members may send before it joins, so this precedes any poll. As
 * the engine closes, it leaves its groups without a word and frees what they took. */
void rs_collectives_attach(struct rs_collectives *collectives, struct rs_engine *engine);

/* Starts the join, and holds the peers. All members must join groups with the same list of members
 * in the same order. Returns 0 or -FI_ENOMEM. */
int rs_collective_join(struct rs_engine *engine, struct rs_collective_group *group);
/* Ends its calls with FI_ECANCELED; an unfinished join is not reported. Harmless a second time. */
void rs_collective_leave(struct rs_collective_group *group);
/* For an unfinished join `by_ip_port`, after each poll. It fails the join if a member has gone, and
 * the one that we wait for has not begun: that one may never learn the group's ID. */
void rs_collective_check_members(struct rs_collective_group *group);
/* NULL if the engine is in no such group. */
struct rs_collective_group *rs_collective_find(const struct rs_engine *engine, uint64_t id);

/* The call is valid, and FI_COMPLETION is the only flag. It reports to the send queue and counter.
 */
int rs_collective_post(struct rs_collective_group *group, const struct rs_collective *collective,
                       uint64_t flags, void *context);

#endif
