/* Polling, and waiting for conditions and completions under a deadline. */
#ifndef SUPPORT_WAIT_H
#define SUPPORT_WAIT_H

#include <stdatomic.h>

#include "support/node.h"

/* Seconds after which a wait counts as a hang. It says nothing about speed. */
#define PATIENCE 20.0

enum op_state { OP_UNUSED, OP_PENDING = 0x70656e64, OP_REPEATING, OP_DONE };

/* An operation's context, which receives its completion. A second completion fails the test. */
struct op {
    struct fi_context2 reserved;
    _Atomic enum op_state state;
    struct fi_cq_err_entry entry;
    fi_addr_t source;
    const char *error_text;
};

/* Each returns the context to post: for one completion, or for any number in the node's journal. */
void *expect(struct op *op);
void *expect_many(struct op *op);

bool is_done(const struct op *op);

/* Monotonic seconds, comparable between processes. */
double now(void);

/* Adds a node to, or takes it off, those that this thread polls. */
void poll_start(struct node *node);
void poll_stop(struct node *node);

/* Reads each polled node's queue once, and returns how many completions there were. */
size_t poll_all(void);

/* Makes long waits nap between polls, so that tests of time-outs can share a core. */
void poll_gently(void);

struct wait {
    struct place place;
    const char *condition;
    double limit, start, last_event;
};

struct wait wait_begin(struct place place, const char *condition, double limit);
void wait_step(struct wait *wait);

#define WAIT_WITHIN(seconds, condition)                                            \
    for (struct wait wait_ = wait_begin(HERE, #condition, seconds); !(condition);) \
    wait_step(&wait_)
#define WAIT_UNTIL(condition) WAIT_WITHIN(PATIENCE, condition)

/* Repeats a post for as long as it says -FI_EAGAIN. */
#define ATTEMPT(result, call) WAIT_UNTIL(((result) = (call)) != -FI_EAGAIN)

#define POST(call)                               \
    do {                                         \
        ssize_t posted_;                         \
        ATTEMPT(posted_, call);                  \
        check_equal_at(HERE, #call, posted_, 0); \
    } while (0)

/* Waits for the completion, which must be a success or the given positive error. */
#define FINISH(op) finish_at(HERE, #op, op, 0)
#define FINISH_WITH(op, error) finish_at(HERE, #op, op, error)

void finish_at(struct place place, const char *name, const struct op *op, int error);

/* Waits for a completion with any error but cancellation, at most the given seconds. */
#define FINISH_FAILED(op, seconds) finish_failed_at(HERE, #op, op, seconds)

void finish_failed_at(struct place place, const char *name, const struct op *op, double seconds);

#endif
