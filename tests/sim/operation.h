/* The record of every operation, against which its completion is judged. */
#ifndef SIM_OPERATION_H
#define SIM_OPERATION_H

#include "buffer.h"
#include "process.h"

enum sim_kind { SIM_SEND, SIM_RECEIVE, SIM_PEEK, SIM_WRITE, SIM_READ, SIM_ATOMIC };

struct sim_operation {
    struct fi_context2 context;
    unsigned name; /* rises in order of posting */
    enum sim_kind kind;
    enum { SIM_PENDING, SIM_CLAIMED, SIM_DONE, SIM_FAILED, SIM_DISCARDED } state;
    struct sim_process *process;
    struct sim_process *other; /* NULL in a receive from any source */
    uint64_t flags, tag, ignore;
    size_t size;
    struct sim_buffer buffer;

    rs_time posted_at;
    unsigned closes;  /* those between the two that had ended when it was posted */
    bool had_reached; /* the other had been heard from by then */
    bool cancelled;
    bool takes_any; /* by sim_receive_any */

    struct rs_callback callback; /* with RS_CALLBACK */
    struct rs_packer packer;     /* with RS_PACKED, as the front of `buffer` */
    struct iovec packed;
    size_t packed_so_far;
    struct rs_message *claimed; /* by a matched probe */

    /* A send's: the receive that took it, and where. A claim's: the send. */
    struct sim_operation *match;
    size_t offset;
    bool arrived; /* a send was received, or a write's data was reported */

    /* RMA and atomics: each has a region of its own at the target. */
    struct rs_region region;
    struct sim_buffer target, compare, result;
    enum fi_op op;
    bool registered, forbidden, revoked;
};

extern struct sim_operation *sim_operations[SIM_NAMES];
extern unsigned sim_operation_count;

#define sim_each_operation(operation)                                                            \
    for (struct sim_operation **operation##_at = sim_operations, *operation;                     \
         operation##_at < sim_operations + sim_operation_count && (operation = *operation##_at); \
         operation##_at++)

/* operation.c: what all kinds have in common. */
struct sim_operation *sim_operation_new(enum sim_kind kind, struct sim_process *process,
                                        struct sim_process *other, uint64_t flags, size_t size);
/* The context to post it with. */
void *sim_operation_context(struct sim_operation *operation);
/* Judges what posting returned, and settles. Returns whether the operation was taken. */
bool sim_operation_posted(struct sim_operation *operation, int result);
void sim_operation_completed(struct sim_process *process, const struct rs_completion *completion);
void sim_operation_end(struct sim_operation *operation, int error);
/* Fails the run unless something has happened that accounts for this error. */
void sim_operation_excuse(const struct sim_operation *operation, int error);
void sim_operation_cancel(struct sim_operation *operation);
/* The endpoint is closed: all its buffers and regions are the application's again. */
void sim_operations_discard(struct sim_process *process);
/* Whether the channel between two processes has failed for a reason that the plan allows. */
bool sim_may_have_failed(const struct sim_process *a, const struct sim_process *b);
size_t sim_any_size(void);
/* FI_COMPLETION or RS_CALLBACK. */
uint64_t sim_any_completion(void);

/* message.c */
bool sim_send(struct sim_process *process, struct sim_process *to, size_t size);
void sim_receive(struct sim_process *process, struct sim_process *from);
/* Posts a receive that takes any message of a space. */
void sim_receive_any(struct sim_process *process, uint64_t kind);
void sim_peek(struct sim_process *process, struct sim_process *from);
/* What a callback may do next. */
void sim_follow_up(const struct sim_operation *operation);
void sim_claim(struct sim_operation *peek);
bool sim_matches(const struct sim_operation *receive, const struct sim_operation *send);

/* delivery.c */
void sim_receive_completed(struct sim_operation *receive, const struct rs_completion *completion);
void sim_peek_completed(struct sim_operation *peek, const struct rs_completion *completion);
void sim_check_order(const struct sim_operation *send);

/* remote.c */
void sim_access(struct sim_process *process, struct sim_process *target, enum sim_kind kind);
void sim_access_completed(struct sim_operation *operation, int error);
void sim_access_reported(struct sim_process *target, const struct rs_completion *completion);
/* Removes its region, whether or not that is in use. */
void sim_access_revoke(struct sim_operation *operation);

#endif
