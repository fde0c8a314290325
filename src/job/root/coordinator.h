/* The root's side of the protocol, without I/O: messages and the time come in, and bytes for each
 * member and a deadline go out. Members move in lockstep, so all share one copy of a result. */
#ifndef RS_JOB_ROOT_COORDINATOR_H
#define RS_JOB_ROOT_COORDINATOR_H

#include "job/root/message.h"

enum rs_rank_state {
    RS_RANK_ABSENT,
    RS_RANK_BUSY,    /* between calls */
    RS_RANK_WAITING, /* has entered the current round */
    RS_RANK_LEFT,
    RS_RANK_GONE, /* lost, or turned away by a job that had failed */
};

struct rs_rank_entry {
    enum rs_rank_state state;
    size_t sent; /* of the result and then the failure */
    char label[RS_LABEL_SIZE];
};

struct rs_coordinator {
    uint32_t size;
    struct rs_rank_entry *ranks;
    struct rs_bytes *blobs;
    bool started;
    rs_time deadline; /* when rs_coordinator_tick is next due */

    uint32_t waiting;
    uint32_t first_waiting; /* it decided the call */
    enum rs_call call;
    uint32_t first_left; /* `size` while nobody has */

    struct rs_bytes result;
    struct rs_bytes failure; /* empty until the job fails; the first cause stands */
};

/* False without memory; destroy it either way. */
bool rs_coordinator_init(struct rs_coordinator *coordinator, uint32_t size);
void rs_coordinator_destroy(struct rs_coordinator *coordinator);

/* True if the caller is now the member of its rank. If not, it is to be sent the refusal. */
bool rs_coordinator_admit(struct rs_coordinator *coordinator, const struct rs_hello *hello,
                          rs_time now, struct rs_job_failure *refusal);
void rs_coordinator_receive(struct rs_coordinator *coordinator, uint32_t rank,
                            const struct rs_root_message *message);
/* The member's connection has ended with this errno: EPIPE for a plain end of stream. */
void rs_coordinator_lose(struct rs_coordinator *coordinator, uint32_t rank, int error);
void rs_coordinator_tick(struct rs_coordinator *coordinator, rs_time now);
void rs_coordinator_fail(struct rs_coordinator *coordinator, int error, const char *format, ...)
    RS_PRINTF(3, 4);

/* The next bytes for a member, of size 0 if there are none, and how many of them went out. */
struct ripstop_blob rs_coordinator_output(const struct rs_coordinator *coordinator, uint32_t rank);
void rs_coordinator_sent(struct rs_coordinator *coordinator, uint32_t rank, size_t size);

/* Whether the member's connection should stay open. */
bool rs_coordinator_is_connected(const struct rs_coordinator *coordinator, uint32_t rank);
/* True once rank 0 has gone and everybody has been told all there is to tell. */
bool rs_coordinator_is_over(const struct rs_coordinator *coordinator);

#endif
