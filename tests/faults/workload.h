/* Traffic in both directions in which any loss, repeat or change of order is caught: messages of
 * every size, RMA and fetching atomics. */
#ifndef FAULTS_WORKLOAD_H
#define FAULTS_WORKLOAD_H

#include "suite.h"

struct workload {
    struct duo duo;
    struct member *saboteur;
    uint64_t rounds;
    double longest_round;
};

/* Connects to a peer on REMOTE and runs a first round. */
struct workload workload_open(void);
/* The same between connected endpoints. */
struct workload workload_open_connected(void);

void workload_round(struct workload *workload);

/* Runs rounds for as long as another process takes over the task, and one more. */
void workload_endure(struct workload *workload, member_task *sabotage, uint64_t number);

#endif
