/* Runs that begin as connected endpoints do: one process asks another for a connection. */
#ifndef SIM_REQUEST_H
#define SIM_REQUEST_H

#include "process.h"

/* Before any process starts. */
void sim_request_reset(void);
/* Neither has a channel to the other yet. */
void sim_request_start(struct sim_process *caller, struct sim_process *server);
/* Whether its request has had no answer, or has failed. */
bool sim_is_asking(const struct sim_process *process);
/* Whether the application of `process` cannot name the other yet. */
bool sim_is_stranger(const struct sim_process *process, const struct sim_process *other);
/* True once, for a caller that must now close its endpoint. */
bool sim_request_failed(const struct sim_process *process);
/* The process is closing its endpoint, or dying. */
void sim_request_forget(const struct sim_process *process);

/* As in rs_peer_events. */
void sim_request_answered(struct rs_peer *peer, bool accepted, const struct rs_conn_data *data);
void sim_request_ended(struct rs_peer *peer, int error, const char *text);

#endif
