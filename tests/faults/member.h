/* The other processes of a fault test. The test itself runs on h1 and gives them tasks, so that it
 * reads from top to bottom. Between tasks a member polls, as a rank does that waits inside MPI. */
#ifndef FAULTS_MEMBER_H
#define FAULTS_MEMBER_H

#include <sys/types.h>

#include "support/support.h"

/* Runs in the member, with its node if it has one. send_pattern and receive_pattern are tasks. */
typedef void member_task(struct node *self, size_t size, uint64_t number);

struct member {
    const char *host;
    pid_t pid;     /* 0 once it has ended */
    char name[32]; /* HOST:PID, as the provider calls it */
    int line;
    bool busy;
    struct card card;
    double answer; /* what its last task gave to member_answer */
};

/* Forks a member, with the settings as they now are. Start all before the test opens a node. */
struct member *member_start(const char *host);

/* Gives it a new node in place of any it had. */
void member_open(struct member *member);
void member_insert(struct member *member, const struct card *card);

/* A task is started, waited for, or both. The test's own nodes are polled meanwhile. */
void member_begin(struct member *member, member_task *task, size_t size, uint64_t number);
bool member_is_idle(struct member *member);
void member_finish(struct member *member);
void member_do(struct member *member, member_task *task, size_t size, uint64_t number);

/* For a task to report one figure. */
void member_answer(double answer);

/* Each returns once the signal has taken effect. */
void member_kill(struct member *member);
void member_stop(struct member *member);
void member_continue(struct member *member);

/* Runs a task that ends the process, whose status must be 0. */
void member_exit_by(struct member *member, member_task *task);

/* It closes its nodes and exits. */
void member_end(struct member *member);
void members_end_all(void);

#endif
