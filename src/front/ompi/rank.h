/* This process as a rank: its engine, the other processes that it has met, and its communicators.
 *
 * Unless it is `threaded`, only one thread is in MPI at a time, and Open MPI's objects have no
 * protection. So the progress thread never touches them: it leaves completions in the queue or on
 * the list of finished requests, and the application's next poll takes them from there. */
#ifndef RS_FRONT_OMPI_RANK_H
#define RS_FRONT_OMPI_RANK_H

#include "core/core.h"
#include "openmpi/object.h"

/* The worker's lock covers all that changes, except where noted. */
struct rs_rank {
    struct rs_worker *worker; /* NULL while it is closed */
    bool threaded;
    bool has_sent;     /* since the last poll, so output may be held back */
    unsigned failures; /* counts failed requests */
    unsigned polls; /* counts those of our own waits; it has no lock, and threads do not use it */
    /* A call after which the next test may well succeed sets `empty` to 0. */
    struct rs_testing {
        unsigned empty; /* calls of Open MPI's loop in a row that have found nothing */
        bool tight;     /* they come faster than messages could */
        rs_time timed_at;
    } testing;
    struct rs_queue queue;   /* of receives into plain memory */
    struct rs_list finished; /* requests that are yet to be completed for Open MPI */
    struct rs_pool requests; /* unused if `threaded` */
    struct rs_engine engine;
    struct rs_bell bell;
    struct rs_waker *waker;
    struct rs_hash members;
};

extern struct rs_rank rs_rank;

/* A communicator, as far as messages need it. */
struct rs_comm {
    uint64_t context; /* in its place in a tag */
    int rank, size;
    const struct rs_ompi_group *others; /* whom its ranks name: itself, or the other side */
    struct rs_team *team;               /* the collectives'; may be NULL */
    _Atomic(struct rs_peer *) peers[];  /* NULL until first used */
};

/* rank.c. These take the lock themselves. */

/* Opens the engine. False if it cannot, having told the user why. */
bool rs_rank_open(void);
/* Becomes `threaded` if Open MPI has, as a later session can make it. */
void rs_rank_follow_thread_level(void);
/* Blocks until all completed sends are delivered. Harmless if it is closed. */
void rs_rank_close(void);
/* Tells the job whether this rank takes part, and its card if it is open. */
void rs_rank_publish(void);
/* Whether that process takes part. */
bool rs_rank_is_joined_by(struct rs_ompi_name name);
/* It lasts until the close. NULL, having told the user why, if it cannot be had. */
struct rs_peer *rs_rank_meet(struct rs_ompi_name name);

/* With the lock: the MPI error for an FI_E* code. It names the peer, which may be NULL. */
int rs_rank_error(struct rs_peer *peer, int error);
/* The peer that a completion names as its source, or NULL. */
struct rs_peer *rs_rank_peer_at(fi_addr_t source);

/* comm.c */

int rs_comm_add(struct rs_ompi_comm *handle);
int rs_comm_remove(struct rs_ompi_comm *handle);
struct rs_peer *rs_comm_meet(struct rs_comm *comm, int rank);

RS_INLINE struct rs_comm *rs_comm_of(const struct rs_ompi_comm *handle)
{
    return RS_OMPI_FIELD(struct rs_comm *, handle, pml);
}

/* NULL if it has not been met yet. */
RS_INLINE struct rs_peer *rs_comm_known_peer(struct rs_comm *comm, int rank)
{
    return atomic_load_explicit(&comm->peers[rank], memory_order_acquire);
}

/* Without the lock. NULL as for rs_rank_meet. */
RS_INLINE struct rs_peer *rs_comm_peer(struct rs_comm *comm, int rank)
{
    struct rs_peer *peer = rs_comm_known_peer(comm, rank);

    return rs_likely(peer) ? peer : rs_comm_meet(comm, rank);
}

/* The engine's tag is the context and MPI's tag, and its data the sender's rank. Negative tags are
 * the library's own, so MPI_ANY_TAG does not ignore the sign. */
RS_INLINE uint64_t rs_comm_tag(const struct rs_comm *comm, int tag)
{
    return comm->context | (uint32_t)tag;
}

RS_INLINE struct rs_receive rs_comm_pattern(const struct rs_comm *comm, int tag)
{
    return (struct rs_receive){.tag = rs_comm_tag(comm, tag == RS_MPI_ANY ? 0 : tag),
                               .ignore = tag == RS_MPI_ANY ? INT32_MAX : 0,
                               .flags = FI_TAGGED};
}

#endif
