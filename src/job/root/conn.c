#include "job/root/conn.h"

#include <poll.h>

#include "base/os/clock.h"
#include "base/os/fd.h"
#include "job/net.h"

#define READ_MOST RS_MIB

bool rs_conn_protect(struct rs_conn *conn, const struct rs_key *key, bool is_root)
{
    if (key->size > 0)
        conn->tls = rs_job_tls_new(key, is_root);
    return key->size == 0 || conn->tls;
}

void rs_conn_watch(struct rs_conn *conn, rs_time timeout)
{
    conn->timeout = timeout;
    rs_net_watch(conn->fd, timeout);
}

static int await(const struct rs_conn *conn, short events, rs_time deadline)
{
    for (;;) {
        rs_time look = conn->timeout ? rs_now() + rs_net_look_interval(conn->timeout) : RS_NEVER;
        int result = rs_net_wait(conn->fd, events, rs_min(look, deadline));

        if (result != -ETIME || look >= deadline)
            return result;
        if (rs_net_is_silent(conn->fd, conn->timeout))
            return -ETIMEDOUT;
    }
}

struct rs_conn rs_conn_take(struct rs_conn *conn)
{
    struct rs_conn taken = *conn;

    *conn = rs_conn_of(-1);
    return taken;
}

void rs_conn_close(struct rs_conn *conn)
{
    rs_fd_close(&conn->fd);
    rs_job_tls_free(conn->tls);
    conn->tls = NULL;
    rs_bytes_free(&conn->in);
    conn->delivered = false;
}

static ssize_t read_some(struct rs_conn *conn, void *data, size_t size)
{
    return conn->tls ? rs_job_tls_read(conn->tls, conn->fd, data, size)
                     : rs_net_read(conn->fd, data, size);
}

int rs_conn_poll(struct rs_conn *conn, uint64_t most, struct rs_root_message *message)
{
    int64_t needed;

    if (conn->delivered)
        rs_bytes_free(&conn->in);
    conn->delivered = false;
    /* Never reading past a message keeps the socket readable while another one waits. */
    while ((needed = rs_message_parse(conn->in.data, conn->in.size, most, message)) > 0) {
        size_t size = rs_min((uint64_t)needed, READ_MOST);
        uint8_t *place = rs_bytes_reserve(&conn->in, size);
        ssize_t got = place ? read_some(conn, place, size) : -ENOMEM;

        if (got <= 0)
            return got == 0 ? -EAGAIN : (int)got;
        conn->in.size += (size_t)got;
    }
    conn->delivered = needed == 0;
    return needed == 0 ? 0 : -EPROTO;
}

int rs_conn_receive(struct rs_conn *conn, uint64_t most, rs_time deadline,
                    struct rs_root_message *message)
{
    int result;

    while ((result = rs_conn_poll(conn, most, message)) == -EAGAIN) {
        result = await(conn, POLLIN, deadline);
        if (result)
            break;
    }
    return result;
}

ssize_t rs_conn_write(struct rs_conn *conn, const void *data, size_t size)
{
    return conn->tls ? rs_job_tls_write(conn->tls, conn->fd, data, size)
                     : rs_net_write(conn->fd, data, size);
}

int rs_conn_send(struct rs_conn *conn, struct rs_bytes *bytes, rs_time deadline)
{
    int result = 0;

    for (size_t sent = 0; result == 0 && sent < bytes->size;) {
        ssize_t more = rs_conn_write(conn, bytes->data + sent, bytes->size - sent);

        if (more > 0)
            sent += (size_t)more;
        else
            result = more < 0 ? (int)more : await(conn, POLLOUT, deadline);
    }
    rs_bytes_free(bytes);
    return result;
}
