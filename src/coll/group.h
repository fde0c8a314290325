/* What the files that run groups share. */
#ifndef RS_COLL_GROUP_H
#define RS_COLL_GROUP_H

#include "engine/operation.h"

/* The flags byte of a COLLECTIVE frame. */
enum rs_coll_frame_kind {
    RS_COLL_FRAME_DATA,   /* the bytes of a small step */
    RS_COLL_FRAME_READY,  /* a large receive has started: its transfer's ID and size */
    RS_COLL_FRAME_DONE,   /* it has all: that ID, and 0 */
    RS_COLL_FRAME_BROKEN, /* calls from this sequence on fail: the failure, and the culprit's rank
                           */
    RS_COLL_FRAME_ASK,    /* the sender waits for us, and may have missed news of the group; if
                           * the first number is 1, the second is the rank of a member that has gone */
    RS_COLL_FRAME_GONE,   /* the answer of one that has closed it; no frame of the group follows */
    RS_COLL_FRAME_KINDS
};

/* A COLLECTIVE frame, as it arrives or as it was kept. */
struct rs_coll_frame {
    struct rs_peer *peer;
    enum rs_coll_frame_kind kind;
    uint64_t group, sequence, signature;
    uint64_t first, second; /* unless it is DATA */
    const void *payload;
    size_t size;
};

/* frame.c */

/* Without memory it aborts the channel. */
void rs_coll_frame_send(const struct rs_coll_frame *coll_frame);
/* False if the frame is malformed. */
bool rs_coll_frame_parse(struct rs_coll_frame *coll_frame, unsigned flags, struct rs_reader *body);

struct rs_early {
    struct rs_coll_frame coll_frame;
    struct rs_list in_peer, in_engine;
    _Alignas(16) char payload[];
};

#define rs_early_entry(member) rs_container_of(member, struct rs_early, in_engine)

/* Returns NULL, or how the peer broke the protocol. Without memory it aborts the channel. */
const char *rs_early_keep(const struct rs_coll_frame *coll_frame);
/* The oldest from a peer for a group's running call, or NULL. */
struct rs_early *rs_early_find(const struct rs_collective_group *group, struct rs_peer *peer,
                               enum rs_coll_frame_kind kind);
void rs_early_free(struct rs_early *early);

/* step.c: the steps of the running call. These may break the group, and the caller advances it. */

/* Whether it has closed the group, or its session has ended since the join began. */
bool rs_member_is_lost(const struct rs_group_member *member);
void rs_step_start(struct rs_collective_group *group, struct rs_step *step);
/* Gives a frame to the step that waits for it. False if none does. */
bool rs_steps_offer(struct rs_collective_group *group, const struct rs_coll_frame *coll_frame);
/* The oldest step that waits for this peer, or for any if it is NULL; NULL if none does. */
const struct rs_step *rs_steps_awaiting(const struct rs_collective_group *group,
                                        const struct rs_peer *peer);
/* Gives up those that are under way, and detaches their buffers. */
void rs_steps_stop(struct rs_collective_group *group);

/* failure.c */

/* Makes calls from a sequence on fail, here and at every other member. */
void rs_group_break(struct rs_collective_group *group, uint64_t from, enum rs_failure failure,
                    uint32_t culprit);
/* Takes a BROKEN frame. One from a stranger to the group changes nothing. */
void rs_group_hear_failure(struct rs_collective_group *group,
                           const struct rs_coll_frame *coll_frame);
/* Asks a member whom a step waits for whether the group still stands, once for each link. */
void rs_group_ask(struct rs_collective_group *group, uint32_t rank);
/* Takes an ASK frame. The group is NULL if we have closed it. */
void rs_group_answer(const struct rs_collective_group *group, const struct rs_coll_frame *ask);
/* Takes an ASK frame about a group that we have not begun to join. */
void rs_group_disown(const struct rs_coll_frame *ask);
/* Takes a GONE frame. */
void rs_group_hear_gone(struct rs_collective_group *group, const struct rs_peer *peer);
/* Blames the sender of a frame that does not fit the running call. */
void rs_group_disagree(struct rs_collective_group *group, const struct rs_peer *peer);
/* The error with which its calls end, and the reason in words. */
int rs_group_explain(const struct rs_collective_group *group, char text[RS_LINE_SIZE]);

/* group.c */

/* Does all that can be done: starts steps, and ends and begins calls. */
void rs_group_advance(struct rs_collective_group *group);

#endif
