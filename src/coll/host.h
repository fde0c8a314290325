/* The part of a collective that passes through a segment which the members of one host share.
 *
 * They go through the same rounds. In each, a member may write to a slot of its own, and then
 * stamps that slot with the round's number. A stamp also says that the member has read all that it
 * wanted of earlier rounds, so it is the only signal, and every line has one writer. Members have a
 * few slots each, so a writer can be some rounds ahead. */
#ifndef RS_COLL_HOST_H
#define RS_COLL_HOST_H

#include "engine/rma/arithmetic.h"

enum { RS_HOST_MEMBERS_MOST = 512, RS_SLOT_BYTES = 128 * RS_KIB };

#define RS_EVERYONE UINT32_MAX

/* A range of a buffer. MPI lets it start before the buffer's address. */
struct rs_extent {
    ptrdiff_t start;
    size_t size;
};

enum rs_host_kind {
    RS_HOST_SPREAD,  /* the root's source, to everyone */
    RS_HOST_COLLECT, /* everyone's source, side by side, to the root or to everyone */
    RS_HOST_REDUCE,  /* the same, but reduced in order of rank; with no bytes, a barrier */
};

/* Members agree on the kind, the root and all sizes. But as with a message, the root of a spread
 * may have fewer bytes than the others expect. */
struct rs_host_op {
    enum rs_host_kind kind;
    uint32_t root;
    size_t size; /* of a source, or of the longest */
    /* Only for collecting, and may be NULL: each member's size, and its place in the target. */
    const struct rs_extent *blocks;
    rs_reducer *reducer;

    const char *source;
    char *target;            /* if it overlaps the source, it does not start after what it takes */
    struct rs_extent wanted; /* what a reader takes of a source, or of the reduction */
    size_t period;           /* unless 0, it takes that of every so many bytes */
    bool by_shares;          /* it takes its equal share of the source, however short that is */
};

enum rs_host_outcome {
    RS_HOST_OVER,
    RS_HOST_WAITING,
    RS_HOST_TRUNCATED, /* it is over, and there were more bytes than we expected */
    RS_HOST_DISAGREED, /* members differ in the size, and are now out of step */
};

/* One member's view. */
struct rs_host {
    uint32_t members, index;
    struct rs_host_shared *shared;
    struct rs_host_cell *cells;
    char *slots;
    void (*wake)(uint64_t name);

    uint64_t round;       /* the last that we have stamped */
    uint64_t all_reached; /* a round that every member is known to have stamped */
    size_t turn;          /* how many rounds of the running operation are over */
    size_t turns;         /* and how many it has */
    bool truncated;
    bool stamped;     /* in the next of them */
    uint32_t awaited; /* the member that it waits for, having passed those before */
    uint64_t awaited_round;
};

size_t rs_host_segment_size(uint32_t members);
/* `wake` gets the name that a napping member has given here. */
void rs_host_init(struct rs_host *host, void *segment, uint32_t members, uint32_t index,
                  uint64_t name, void (*wake)(uint64_t name));

/* Goes on with the operation as far as it can, and never blocks. */
enum rs_host_outcome rs_host_advance(struct rs_host *host, const struct rs_host_op *op);

/* Looks so many times at most for the stamp that it waits for, and says whether that has come. */
bool rs_host_watch(const struct rs_host *host, unsigned looks);

/* Asks the awaited member to wake us with its next stamp. There is no fence on its side, so ask
 * long before the first nap, and keep naps short. */
void rs_host_ask_to_be_woken(const struct rs_host *host);

/* A member that gives up says so, or the others would wait for it. */
void rs_host_break(const struct rs_host *host);
bool rs_host_is_broken(const struct rs_host *host);

#endif
