/* A member's side of the root protocol, for jobs started by hand and those made through a port. */
#ifndef RS_JOB_ROOT_MEMBER_H
#define RS_JOB_ROOT_MEMBER_H

#include "job/job.h"
#include "job/root/server.h"

struct rs_member {
    struct ripstop_job job;
    struct rs_conn conn;
    struct rs_server *server; /* rank 0 only */
};

/* This process's hello, with no pass. */
struct rs_hello rs_member_hello(uint32_t rank, uint32_t size, rs_time deadline);

/* Rank 0, with a server that has admitted it and is yet to be started. */
int rs_member_of_server(const struct rs_hello *hello, rs_time timeout, struct rs_member **member);
/* Any rank: takes a connection that has been greeted, and says hello. */
int rs_member_of_conn(struct rs_conn conn, const struct rs_hello *hello, rs_time timeout,
                      struct rs_member **member);

/* Waits until all have joined, and gives the job. On failure, destroys the member. */
int rs_member_await_start(struct rs_member *member, rs_time deadline, struct ripstop_job **job);

/* Without a word to the others, for whom it has died. */
void rs_member_destroy(struct rs_member *member);

#endif
