/* The thread of rank 0 that joins a coordinator to its sockets. Being a thread, it tells the
 * members of a death even while rank 0 computes. Rank 0 talks to it as any member does. */
#ifndef RS_JOB_ROOT_SERVER_H
#define RS_JOB_ROOT_SERVER_H

#include "job/root/acceptor.h"

struct rs_server;

/* Members are dropped after `timeout` of silence from their kernel. */
int rs_server_create(uint32_t size, rs_time timeout, struct rs_server **server);

/* Before the start only: takes the connection of a member whose hello is known. */
void rs_server_admit(struct rs_server *server, struct rs_conn conn, const struct rs_hello *hello);

/* Takes the acceptor, which is NULL if all members have been admitted. */
int rs_server_start(struct rs_server *server, struct rs_job_acceptor *acceptor);

/* Waits for the thread to end, so rank 0's connection must be closed by now. May be NULL. */
void rs_server_destroy(struct rs_server *server);

#endif
