/* A simulated process: one scheduler with one endpoint, and the poll loop that serves them. */
#ifndef SIM_PROCESS_H
#define SIM_PROCESS_H

#include "core/core.h"
#include "network.h"

enum { SIM_PROCESSES_MOST = 6 };

/* What one process has to do with another. */
struct sim_contact {
    struct rs_peer *peer; /* NULL unless held */
    unsigned closes;      /* calls of rs_peer_close by either of the two */
    bool reached;         /* the other has been heard from */
    bool has_last_word;
};

/* A restarted process is a new one on the same port. */
struct sim_process {
    unsigned number;
    enum { SIM_RUNNING, SIM_CLOSING, SIM_GONE } life;
    rs_time left_at; /* when it ceased to run */
    bool killed, departed, complained;
    unsigned lines, dials; /* that it has said and tried */
    struct sim_host *host;
    struct rs_card card;
    struct sim_contact contacts[SIM_PROCESSES_MOST];

    struct rs_scheduler scheduler;
    struct rs_dialer dialer;
    struct rs_engine engine;
    struct rs_regions regions;
    struct rs_queue queue;
    struct rs_counter started; /* counts sends, reads, writes and atomics */

    struct sim_timer poll;
    struct rs_list ready; /* link ends to serve */
    rs_time stopped_until, crowded_until;
    rs_time backlogged_until; /* its local listener takes no call */
    bool wants_room;
    bool in_callback;
    bool settling; /* only then may the engine call back */
};

extern struct sim_process *sim_processes;
extern unsigned sim_process_count;
/* The process whose code runs, for the trace. */
extern struct sim_process *sim_current;

#define sim_each_process(process)                                                                  \
    for (struct sim_process *process = sim_processes; process < sim_processes + sim_process_count; \
         process++)

void sim_processes_reset(void);
void sim_process_start(struct sim_host *host, uint16_t port);
struct sim_process *sim_any_process(void);
/* Whether its application can make calls now. */
bool sim_process_can_act(const struct sim_process *process);
/* Has it poll soon. */
void sim_process_wake(struct sim_process *process);
/* Follows every call by its application. */
void sim_process_settle(struct sim_process *process);

/* NULL without memory, or while the other is a stranger. */
struct rs_peer *sim_peer(struct sim_process *process, const struct sim_process *other);
/* Closes the endpoint, and exits once that is over. */
void sim_process_leave(struct sim_process *process);
void sim_process_kill(struct sim_process *process);

#endif
