#include "job/root/entrance.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "base/os/clock.h"
#include "base/os/fd.h"
#include "job/net.h"

#define HELLO_TIME (30 * RS_SECOND)
#define REST (50 * RS_MILLISECOND)

enum { STRANGERS_MOST = 64, ACCEPTS_PER_TURN = 32 };

static int explain_listening(int error, uint16_t first, uint16_t last)
{
    if (first == 0)
        return rs_job_fail(error, "cannot listen on a TCP port: %s", rs_errno_text(error));
    return rs_job_fail(error, "cannot listen on any TCP port from %u to %u: %s", first, last,
                       rs_errno_text(error));
}

static int prepare(struct rs_entrance *entrance, const struct rs_ip *ip, uint16_t first,
                   uint16_t last)
{
    entrance->callers = calloc(entrance->room, sizeof *entrance->callers);
    if (!entrance->callers)
        return rs_job_no_memory();
    if (getentropy(&entrance->greeting.root_id, sizeof entrance->greeting.root_id) != 0)
        return rs_job_fail(EIO, "cannot get random bytes: %s", rs_errno_text(errno));
    entrance->listener = rs_net_listen(ip, first, last, &entrance->port);
    return entrance->listener < 0 ? explain_listening(-entrance->listener, first, last) : 0;
}

int rs_entrance_open(const struct rs_ip *ip, uint16_t first, uint16_t last, const char *name,
                     size_t expected, struct rs_entrance **entrance)
{
    struct rs_entrance *opened = malloc(sizeof *opened);

    if (!opened)
        return rs_job_no_memory();
    *opened = (struct rs_entrance){
        .listener = -1, .greeting.version = RS_JOB_PROTOCOL, .room = expected + STRANGERS_MOST};
    snprintf(opened->greeting.name, sizeof opened->greeting.name, "%s", name);
    int result = prepare(opened, ip, first, last);

    if (result)
        rs_entrance_close(opened);
    else
        *entrance = opened;
    return result;
}

void rs_entrance_close(struct rs_entrance *entrance)
{
    if (!entrance)
        return;
    for (size_t i = 0; i < entrance->count; i++)
        rs_conn_close(&entrance->callers[i].conn);
    rs_fd_close(&entrance->listener);
    free(entrance->callers);
    free(entrance);
}

static void forget_closed(struct rs_entrance *entrance)
{
    size_t kept = 0;

    for (size_t i = 0; i < entrance->count; i++)
        if (entrance->callers[i].conn.fd >= 0)
            entrance->callers[kept++] = entrance->callers[i];
    entrance->count = kept;
}

size_t rs_entrance_watch(struct rs_entrance *entrance, struct pollfd *watches, rs_time *deadline)
{
    bool resting = rs_now() < entrance->resting_until;

    forget_closed(entrance);
    for (size_t i = 0; i < entrance->count; i++)
        watches[i] = (struct pollfd){.fd = entrance->callers[i].conn.fd, .events = POLLIN};
    watches[entrance->count] =
        (struct pollfd){.fd = resting ? -1 : entrance->listener, .events = POLLIN};
    if (entrance->count > 0)
        *deadline = rs_min(*deadline, entrance->callers[0].deadline);
    if (resting)
        *deadline = rs_min(*deadline, entrance->resting_until);
    return entrance->count + 1;
}

/* In constant time, since the pass is a port's secret. */
static bool is_pass(const struct rs_entrance *entrance, const uint8_t pass[RS_PASS_SIZE])
{
    unsigned difference = 0;

    for (size_t i = 0; i < RS_PASS_SIZE; i++)
        difference |= entrance->pass[i] ^ pass[i];
    return difference == 0;
}

static bool hear(const struct rs_entrance *entrance, struct rs_conn *conn, struct rs_hello *hello)
{
    struct rs_root_message message;
    int result = rs_conn_poll(conn, RS_MESSAGE_SHORT, &message);

    if (result == 0 && rs_hello_read(&message, hello) && is_pass(entrance, hello->pass))
        return true;
    if (result != -EAGAIN)
        rs_conn_close(conn);
    return false;
}

bool rs_entrance_next(struct rs_entrance *entrance, struct pollfd *watches, struct rs_conn *conn,
                      struct rs_hello *hello)
{
    for (size_t i = 0; i < entrance->count; i++) {
        bool ready = watches[i].revents != 0;

        watches[i].revents = 0;
        if (ready && hear(entrance, &entrance->callers[i].conn, hello)) {
            *conn = rs_conn_take(&entrance->callers[i].conn);
            return true;
        }
    }
    return false;
}

static void drop_oldest(struct rs_entrance *entrance)
{
    if (entrance->count > 0)
        rs_conn_close(&entrance->callers[0].conn);
    forget_closed(entrance);
}

static void greet(struct rs_entrance *entrance, int fd, rs_time now)
{
    struct rs_conn conn = rs_conn_of(fd);
    struct rs_bytes bytes = {0};

    /* A new socket always has room for a greeting, so this never waits. */
    if (!rs_conn_protect(&conn, &entrance->key, true) ||
        !rs_greeting_write(&bytes, &entrance->greeting) || rs_conn_send(&conn, &bytes, now) != 0) {
        rs_conn_close(&conn);
        return;
    }
    if (entrance->count == entrance->room)
        drop_oldest(entrance);
    entrance->callers[entrance->count++] = (struct rs_caller){conn, now + HELLO_TIME};
}

void rs_entrance_greet(struct rs_entrance *entrance)
{
    rs_time now = rs_now();

    for (size_t i = 0; i < entrance->count && entrance->callers[i].deadline <= now; i++)
        rs_conn_close(&entrance->callers[i].conn);
    forget_closed(entrance);
    for (unsigned i = 0; i < ACCEPTS_PER_TURN && now >= entrance->resting_until; i++) {
        int fd = rs_fd_accept(entrance->listener);

        if (fd == -EAGAIN)
            break;
        if (fd >= 0)
            greet(entrance, fd, now);
        else if (fd != -ECONNABORTED)
            entrance->resting_until = now + REST;
    }
}
