#include "job/root/server.h"

#include <stdlib.h>

#include "base/os/clock.h"
#include "base/os/thread.h"
#include "job/net.h"
#include "job/root/coordinator.h"

struct rs_server {
    struct rs_coordinator coordinator;
    rs_time timeout, next_look;
    struct rs_conn *conns; /* by rank */
    struct rs_job_acceptor *acceptor;
    /* The open connections, whose ranks are in `watched`, and then the acceptor's. poll refuses
     * more entries than the process may have descriptors, so there is none for an absent rank. */
    struct pollfd *watches;
    uint32_t *watched;
    pthread_t thread;
    bool running;
};

int rs_server_create(uint32_t size, rs_time timeout, struct rs_server **server)
{
    struct rs_server *made = calloc(1, sizeof *made);

    if (!made)
        return rs_job_no_memory();
    made->timeout = timeout;
    made->conns = calloc(size, sizeof *made->conns);
    made->watched = calloc(size, sizeof *made->watched);
    for (uint32_t rank = 0; made->conns && rank < size; rank++)
        made->conns[rank] = rs_conn_of(-1);
    if (!rs_coordinator_init(&made->coordinator, size) || !made->conns || !made->watched) {
        rs_server_destroy(made);
        return rs_job_no_memory();
    }
    *server = made;
    return 0;
}

static void close_all(struct rs_server *server)
{
    for (uint32_t rank = 0; server->conns && rank < server->coordinator.size; rank++)
        rs_conn_close(&server->conns[rank]);
    rs_job_acceptor_close(server->acceptor);
    server->acceptor = NULL;
}

void rs_server_destroy(struct rs_server *server)
{
    if (!server)
        return;
    if (server->running)
        pthread_join(server->thread, NULL);
    close_all(server);
    rs_coordinator_destroy(&server->coordinator);
    free(server->conns);
    free(server->watches);
    free(server->watched);
    free(server);
}

void rs_server_admit(struct rs_server *server, struct rs_conn conn, const struct rs_hello *hello)
{
    rs_time now = rs_now();
    struct rs_job_failure refusal;
    struct rs_bytes bytes = {0};

    if (rs_coordinator_admit(&server->coordinator, hello, now, &refusal)) {
        rs_net_watch(conn.fd, server->timeout);
        server->conns[hello->rank] = conn;
        return;
    }
    if (rs_job_failure_write(&bytes, &refusal))
        rs_conn_send(&conn, &bytes, now);
    rs_conn_close(&conn);
}

static void read_from(struct rs_server *server, uint32_t rank)
{
    struct rs_root_message message;
    int result = rs_conn_poll(&server->conns[rank], RS_ENTRY_MOST, &message);

    if (result == 0)
        rs_coordinator_receive(&server->coordinator, rank, &message);
    else if (result != -EAGAIN)
        rs_coordinator_lose(&server->coordinator, rank, -result);
}

static void write_to(struct rs_server *server, uint32_t rank)
{
    struct ripstop_blob output = rs_coordinator_output(&server->coordinator, rank);
    ssize_t sent = output.size ? rs_conn_write(&server->conns[rank], output.data, output.size) : 0;

    if (sent >= 0)
        rs_coordinator_sent(&server->coordinator, rank, (size_t)sent);
    else
        rs_coordinator_lose(&server->coordinator, rank, (int)-sent);
}

static size_t watch_members(struct rs_server *server)
{
    size_t count = 0;

    for (uint32_t rank = 0; rank < server->coordinator.size; rank++) {
        if (!rs_coordinator_is_connected(&server->coordinator, rank)) {
            rs_conn_close(&server->conns[rank]);
            continue;
        }
        short events =
            rs_coordinator_output(&server->coordinator, rank).size ? POLLIN | POLLOUT : POLLIN;

        server->watches[count] = (struct pollfd){.fd = server->conns[rank].fd, .events = events};
        server->watched[count++] = rank;
    }
    return count;
}

static void serve_acceptor(struct rs_server *server, struct pollfd *watches)
{
    struct rs_hello hello;
    struct rs_conn conn;

    while (rs_job_acceptor_next(server->acceptor, watches, &conn, &hello))
        rs_server_admit(server, conn, &hello);
    server->acceptor->greeting.started = server->coordinator.started;
    rs_job_acceptor_greet(server->acceptor);
}

static void lose_the_silent(struct rs_server *server)
{
    if (rs_now() < server->next_look)
        return;
    for (uint32_t rank = 1; rank < server->coordinator.size; rank++)
        if (rs_coordinator_is_connected(&server->coordinator, rank) &&
            rs_net_is_silent(server->conns[rank].fd, server->timeout))
            rs_coordinator_lose(&server->coordinator, rank, ETIMEDOUT);
    server->next_look = rs_now() + rs_net_look_interval(server->timeout);
}

/* False if it cannot go on. */
static bool turn(struct rs_server *server)
{
    rs_time deadline = rs_min(server->coordinator.deadline, server->next_look);
    size_t members = watch_members(server);
    struct pollfd *at_acceptor = server->watches + members;
    size_t count =
        members +
        (server->acceptor ? rs_job_acceptor_watch(server->acceptor, at_acceptor, &deadline) : 0);

    if (poll(server->watches, count, rs_poll_timeout(deadline)) < 0)
        return errno == EINTR;
    /* Rank 0 last: once its call returns it may end the process, and this thread with it. */
    for (size_t i = members; i-- > 0;) {
        if (server->watches[i].revents & ~POLLOUT)
            read_from(server, server->watched[i]);
        if (server->watches[i].revents & POLLOUT)
            write_to(server, server->watched[i]);
    }
    if (server->acceptor)
        serve_acceptor(server, at_acceptor);
    lose_the_silent(server);
    rs_coordinator_tick(&server->coordinator, rs_now());
    return true;
}

static void *serve(void *argument)
{
    struct rs_server *server = argument;

    while (!rs_coordinator_is_over(&server->coordinator) && turn(server))
        continue;
    close_all(server);
    return NULL;
}

int rs_server_start(struct rs_server *server, struct rs_job_acceptor *acceptor)
{
    server->acceptor = acceptor;
    server->watches = calloc(server->coordinator.size + (acceptor ? acceptor->room + 1 : 0),
                             sizeof *server->watches);
    if (!server->watches)
        return rs_job_no_memory();
    int result = rs_thread_start(&server->thread, serve, server);

    if (result)
        return rs_job_fail(-result, "cannot start the root's thread: %s", rs_errno_text(-result));
    server->running = true;
    return 0;
}
