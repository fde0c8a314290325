#include "job/root/server.h"

#include <stdlib.h>

#include "base/os/clock.h"
#include "base/os/thread.h"
#include "job/net.h"
#include "job/root/hub.h"

struct rs_server {
    struct rs_hub hub;
    rs_time timeout, next_look;
    struct rs_conn *conns; /* by rank */
    struct rs_entrance *entrance;
    /* The open connections, whose ranks are in `watched`, and then the entrance's. poll refuses
     * more entries than the process may have descriptors, so there is none for an empty seat. */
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
    if (!rs_hub_init(&made->hub, size) || !made->conns || !made->watched) {
        rs_server_destroy(made);
        return rs_job_no_memory();
    }
    *server = made;
    return 0;
}

static void close_all(struct rs_server *server)
{
    for (uint32_t rank = 0; server->conns && rank < server->hub.size; rank++)
        rs_conn_close(&server->conns[rank]);
    rs_entrance_close(server->entrance);
    server->entrance = NULL;
}

void rs_server_destroy(struct rs_server *server)
{
    if (!server)
        return;
    if (server->running)
        pthread_join(server->thread, NULL);
    close_all(server);
    rs_hub_destroy(&server->hub);
    free(server->conns);
    free(server->watches);
    free(server->watched);
    free(server);
}

void rs_server_admit(struct rs_server *server, struct rs_conn conn, const struct rs_hello *hello)
{
    rs_time now = rs_now();
    struct rs_failure refusal;
    struct rs_bytes bytes = {0};

    if (rs_hub_admit(&server->hub, hello, now, &refusal)) {
        rs_net_watch(conn.fd, server->timeout);
        server->conns[hello->rank] = conn;
        return;
    }
    if (rs_failure_write(&bytes, &refusal))
        rs_conn_send(&conn, &bytes, now);
    rs_conn_close(&conn);
}

static void read_from(struct rs_server *server, uint32_t rank)
{
    struct rs_root_message message;
    int result = rs_conn_poll(&server->conns[rank], RS_ENTRY_MOST, &message);

    if (result == 0)
        rs_hub_receive(&server->hub, rank, &message);
    else if (result != -EAGAIN)
        rs_hub_lose(&server->hub, rank, -result);
}

static void write_to(struct rs_server *server, uint32_t rank)
{
    struct ripstop_blob output = rs_hub_output(&server->hub, rank);
    ssize_t sent = output.size ? rs_conn_write(&server->conns[rank], output.data, output.size) : 0;

    if (sent >= 0)
        rs_hub_sent(&server->hub, rank, (size_t)sent);
    else
        rs_hub_lose(&server->hub, rank, (int)-sent);
}

static size_t watch_members(struct rs_server *server)
{
    size_t count = 0;

    for (uint32_t rank = 0; rank < server->hub.size; rank++) {
        if (!rs_hub_is_seated(&server->hub, rank)) {
            rs_conn_close(&server->conns[rank]);
            continue;
        }
        short events = rs_hub_output(&server->hub, rank).size ? POLLIN | POLLOUT : POLLIN;

        server->watches[count] = (struct pollfd){.fd = server->conns[rank].fd, .events = events};
        server->watched[count++] = rank;
    }
    return count;
}

static void serve_entrance(struct rs_server *server, struct pollfd *watches)
{
    struct rs_hello hello;
    struct rs_conn conn;

    while (rs_entrance_next(server->entrance, watches, &conn, &hello))
        rs_server_admit(server, conn, &hello);
    server->entrance->greeting.started = server->hub.started;
    rs_entrance_greet(server->entrance);
}

static void lose_the_silent(struct rs_server *server)
{
    if (rs_now() < server->next_look)
        return;
    for (uint32_t rank = 1; rank < server->hub.size; rank++)
        if (rs_hub_is_seated(&server->hub, rank) &&
            rs_net_is_silent(server->conns[rank].fd, server->timeout))
            rs_hub_lose(&server->hub, rank, ETIMEDOUT);
    server->next_look = rs_now() + rs_net_look_interval(server->timeout);
}

/* False if it cannot go on. */
static bool turn(struct rs_server *server)
{
    rs_time deadline = rs_min(server->hub.deadline, server->next_look);
    size_t members = watch_members(server);
    struct pollfd *at_entrance = server->watches + members;
    size_t count =
        members +
        (server->entrance ? rs_entrance_watch(server->entrance, at_entrance, &deadline) : 0);

    if (poll(server->watches, count, rs_poll_timeout(deadline)) < 0)
        return errno == EINTR;
    /* Rank 0 last: once its call returns it may end the process, and this thread with it. */
    for (size_t i = members; i-- > 0;) {
        if (server->watches[i].revents & ~POLLOUT)
            read_from(server, server->watched[i]);
        if (server->watches[i].revents & POLLOUT)
            write_to(server, server->watched[i]);
    }
    if (server->entrance)
        serve_entrance(server, at_entrance);
    lose_the_silent(server);
    rs_hub_tick(&server->hub, rs_now());
    return true;
}

static void *serve(void *argument)
{
    struct rs_server *server = argument;

    while (!rs_hub_is_over(&server->hub) && turn(server))
        continue;
    close_all(server);
    return NULL;
}

int rs_server_start(struct rs_server *server, struct rs_entrance *entrance)
{
    server->entrance = entrance;
    server->watches =
        calloc(server->hub.size + (entrance ? entrance->room + 1 : 0), sizeof *server->watches);
    if (!server->watches)
        return rs_job_no_memory();
    int result = rs_thread_start(&server->thread, serve, server);

    if (result)
        return rs_job_fail(-result, "cannot start the root's thread: %s", rs_errno_text(-result));
    server->running = true;
    return 0;
}
