/* What the files that run groups share. */
#ifndef RS_COLL_GROUP_H
#define RS_COLL_GROUP_H

#include <assert.h>

#include "coll/collective.h"
#include "engine/message/message.h"

/* A message's tag is its group's ID and one of these. The data field of a step's message is the
 * call's signature. Control messages have a call's number there, and two numbers as payload. */
enum rs_coll_kind {
    RS_COLL_EAGER,      /* a small step, which takes its bytes where they lie */
    RS_COLL_RENDEZVOUS, /* a large one, which posts a receive */
    RS_COLL_BROKEN,     /* calls from this one on fail: the failure, and the culprit's rank */
    RS_COLL_ASK,        /* the sender waits for us, and may have missed news of the group; if the
                         * first number is 1, the second is the rank of a member that has gone */
    RS_COLL_GONE,       /* the answer of one that has closed the group; nothing of it follows */
};

enum { RS_COLL_KIND_BITS = 3 };

static inline uint64_t rs_coll_tag(uint64_t group, enum rs_coll_kind kind)
{
    return group << RS_COLL_KIND_BITS | kind;
}

struct rs_coll_control {
    struct rs_peer *peer;
    enum rs_coll_kind kind;
    uint64_t group, sequence;
    uint64_t first, second;
};

static inline struct rs_collectives *rs_collectives_of(const struct rs_engine *engine)
{
    return rs_container_of(engine->upper, struct rs_collectives, upper);
}

/* message.c */

void rs_coll_control_send(const struct rs_coll_control *control);
/* As rs_upper_layer.arrived. */
bool rs_coll_arrived(const struct rs_arrival *arrival);
/* Looks for failure and disagreement in the unexpected messages of a group that begins a call. */
void rs_group_inspect_unexpected(struct rs_collective_group *group);
void rs_group_drop_unexpected(const struct rs_collective_group *group);

/* step.c: the steps of the running call. These may break the group, and the caller advances it. */

/* Whether it has closed the group, or its session has ended since the join began. */
bool rs_member_is_lost(const struct rs_group_member *member);
void rs_step_start(struct rs_collective_group *group, struct rs_step *step);
/* Gives an eager message to the step that waits for it. False if none does. */
bool rs_steps_deliver(struct rs_collective_group *group, const struct rs_arrival *arrival);
/* The oldest step that waits for this peer, or for any if it is NULL; NULL if none does. */
const struct rs_step *rs_steps_awaiting(const struct rs_collective_group *group,
                                        const struct rs_peer *peer);
/* Nothing more will come from the peer. Steps that have not started find out for themselves, since
 * it may have done its part. */
void rs_steps_lose(struct rs_collective_group *group, const struct rs_peer *peer);
/* Gives up those that are under way, and detaches their buffers. */
void rs_steps_stop(struct rs_collective_group *group);
/* For a closing engine, which calls back no more. Its groups are gone. */
void rs_steps_free_requests(struct rs_collectives *collectives);

/* failure.c */

/* Makes calls from a sequence on fail, here and at every other member. */
void rs_group_break(struct rs_collective_group *group, uint64_t from, enum rs_failure failure,
                    uint32_t culprit);
/* Takes a BROKEN message. One from a stranger to the group changes nothing. */
void rs_group_on_broken(struct rs_collective_group *group, const struct rs_coll_control *broken);
void rs_group_on_gone(struct rs_collective_group *group, const struct rs_peer *peer);
/* Asks a member whom a step waits for whether the group still stands, once for each link. */
void rs_group_ask(struct rs_collective_group *group, uint32_t rank);
/* Takes an ASK message. The group is NULL if we have closed it. */
void rs_group_on_ask(const struct rs_collective_group *group, const struct rs_coll_control *ask);
/* Takes an ASK message about a group that we have not begun to join. */
void rs_group_on_early_ask(const struct rs_coll_control *ask);
/* Blames the sender of a message that does not fit the running call. */
void rs_group_disagree(struct rs_collective_group *group, const struct rs_peer *peer);
/* The error with which its calls end, and the reason in words. */
int rs_group_explain(const struct rs_collective_group *group, char text[RS_LINE_SIZE]);

/* group.c */

/* Does all that can be done: starts steps, and ends and begins calls. */
void rs_group_advance(struct rs_collective_group *group);
/* Whether we have ever begun to join the group with this ID. */
bool rs_group_was_joined(const struct rs_engine *engine, uint64_t id);

#endif
