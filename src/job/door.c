#include "job/door.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "base/fd.h"
#include "job/deadline.h"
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

static int prepare(struct rs_door *door, const struct rs_ip *ip, uint16_t first, uint16_t last)
{
    door->callers = calloc(door->room, sizeof *door->callers);
    if (!door->callers)
        return rs_job_no_memory();
    if (getentropy(&door->greeting.root_id, sizeof door->greeting.root_id) != 0)
        return rs_job_fail(EIO, "cannot get random bytes: %s", rs_errno_text(errno));
    door->listener = rs_net_listen(ip, first, last, &door->port);
    return door->listener < 0 ? explain_listening(-door->listener, first, last) : 0;
}

int rs_door_open(const struct rs_ip *ip, uint16_t first, uint16_t last, const char *name,
                 size_t expected, struct rs_door **door)
{
    struct rs_door *opened = malloc(sizeof *opened);

    if (!opened)
        return rs_job_no_memory();
    *opened = (struct rs_door){
        .listener = -1, .greeting.version = RS_JOB_PROTOCOL, .room = expected + STRANGERS_MOST};
    snprintf(opened->greeting.name, sizeof opened->greeting.name, "%s", name);
    int result = prepare(opened, ip, first, last);

    if (result)
        rs_door_close(opened);
    else
        *door = opened;
    return result;
}

void rs_door_close(struct rs_door *door)
{
    if (!door)
        return;
    for (size_t i = 0; i < door->count; i++)
        rs_conn_close(&door->callers[i].conn);
    rs_fd_close(&door->listener);
    free(door->callers);
    free(door);
}

static void forget_closed(struct rs_door *door)
{
    size_t kept = 0;

    for (size_t i = 0; i < door->count; i++)
        if (door->callers[i].conn.fd >= 0)
            door->callers[kept++] = door->callers[i];
    door->count = kept;
}

size_t rs_door_watch(struct rs_door *door, struct pollfd *watches, rs_time *deadline)
{
    bool resting = rs_job_now() < door->resting_until;

    forget_closed(door);
    for (size_t i = 0; i < door->count; i++)
        watches[i] = (struct pollfd){.fd = door->callers[i].conn.fd, .events = POLLIN};
    watches[door->count] = (struct pollfd){.fd = resting ? -1 : door->listener, .events = POLLIN};
    if (door->count > 0)
        *deadline = rs_min(*deadline, door->callers[0].deadline);
    if (resting)
        *deadline = rs_min(*deadline, door->resting_until);
    return door->count + 1;
}

/* In constant time, since the pass is a port's secret. */
static bool is_pass(const struct rs_door *door, const uint8_t pass[RS_PASS_SIZE])
{
    unsigned difference = 0;

    for (size_t i = 0; i < RS_PASS_SIZE; i++)
        difference |= door->pass[i] ^ pass[i];
    return difference == 0;
}

static bool hear(const struct rs_door *door, struct rs_conn *conn, struct rs_hello *hello)
{
    struct rs_message message;
    int result = rs_conn_poll(conn, RS_MESSAGE_SHORT, &message);

    if (result == 0 && rs_hello_read(&message, hello) && is_pass(door, hello->pass))
        return true;
    if (result != -EAGAIN)
        rs_conn_close(conn);
    return false;
}

bool rs_door_next(struct rs_door *door, struct pollfd *watches, struct rs_conn *conn,
                  struct rs_hello *hello)
{
    for (size_t i = 0; i < door->count; i++) {
        bool ready = watches[i].revents != 0;

        watches[i].revents = 0;
        if (ready && hear(door, &door->callers[i].conn, hello)) {
            *conn = rs_conn_take(&door->callers[i].conn);
            return true;
        }
    }
    return false;
}

static void drop_oldest(struct rs_door *door)
{
    if (door->count > 0)
        rs_conn_close(&door->callers[0].conn);
    forget_closed(door);
}

static void greet(struct rs_door *door, int fd, rs_time now)
{
    struct rs_conn conn = rs_conn_of(fd);
    struct rs_bytes bytes = {0};

    /* A new socket always has room for a greeting, so this never waits. */
    if (!rs_conn_protect(&conn, &door->key, true) || !rs_greeting_write(&bytes, &door->greeting) ||
        rs_conn_send(&conn, &bytes, now) != 0) {
        rs_conn_close(&conn);
        return;
    }
    if (door->count == door->room)
        drop_oldest(door);
    door->callers[door->count++] = (struct rs_caller){conn, now + HELLO_TIME};
}

void rs_door_greet(struct rs_door *door)
{
    rs_time now = rs_job_now();

    for (size_t i = 0; i < door->count && door->callers[i].deadline <= now; i++)
        rs_conn_close(&door->callers[i].conn);
    forget_closed(door);
    for (unsigned i = 0; i < ACCEPTS_PER_TURN && now >= door->resting_until; i++) {
        int fd = rs_fd_accept(door->listener);

        if (fd == -EAGAIN)
            break;
        if (fd >= 0)
            greet(door, fd, now);
        else if (fd != -ECONNABORTED)
            door->resting_until = now + REST;
    }
}
