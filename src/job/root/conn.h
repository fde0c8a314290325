/* A connection that carries the root protocol. Failures are those of job/net.h and
 * job/root/tls.h, with no text. */
#ifndef RS_JOB_ROOT_CONN_H
#define RS_JOB_ROOT_CONN_H

#include <sys/types.h>

#include "job/root/message.h"
#include "job/root/tls.h"

struct rs_conn {
    int fd;                 /* -1 when closed */
    struct rs_job_tls *tls; /* NULL without a job key */
    struct rs_bytes in;
    bool delivered;  /* `in` holds a message that the caller has seen */
    rs_time timeout; /* 0 unless it is watched */
};

static inline struct rs_conn rs_conn_of(int fd)
{
    return (struct rs_conn){.fd = fd};
}

/* Puts a new connection under the key, unless that is empty. False without memory. */
bool rs_conn_protect(struct rs_conn *conn, const struct rs_key *key, bool is_root);

/* From now on a wait ends with -ETIMEDOUT once the peer's host has been silent for this long. */
void rs_conn_watch(struct rs_conn *conn, rs_time timeout);

/* Moves the connection out, leaving a closed one. */
struct rs_conn rs_conn_take(struct rs_conn *conn);
void rs_conn_close(struct rs_conn *conn);

/* Returns 0 with the next message, which is valid until the next call, or -EAGAIN if it is not all
 * there yet, or -EPROTO if its body is longer than `most`. Memory grows only as bytes arrive. */
int rs_conn_poll(struct rs_conn *conn, uint64_t most, struct rs_root_message *message);
/* The same, but sleeps instead of returning -EAGAIN. */
int rs_conn_receive(struct rs_conn *conn, uint64_t most, rs_time deadline,
                    struct rs_root_message *message);

/* Writes what fits, and returns how much that was. */
ssize_t rs_conn_write(struct rs_conn *conn, const void *data, size_t size);
/* Writes all the bytes, and frees them whatever happens. */
int rs_conn_send(struct rs_conn *conn, struct rs_bytes *bytes, rs_time deadline);

#endif
