#include "job/root/acceptor.h"

#include <openssl/crypto.h>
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

static int prepare(struct rs_job_acceptor *acceptor, const struct rs_ip *ip, uint16_t first,
                   uint16_t last)
{
    acceptor->clients = calloc(acceptor->room, sizeof *acceptor->clients);
    if (!acceptor->clients)
        return rs_job_no_memory();
    if (getentropy(&acceptor->greeting.root_id, sizeof acceptor->greeting.root_id) != 0)
        return rs_job_fail(EIO, "cannot get random bytes: %s", rs_errno_text(errno));
    acceptor->listener = rs_net_listen(ip, first, last, &acceptor->port);
    return acceptor->listener < 0 ? explain_listening(-acceptor->listener, first, last) : 0;
}

int rs_job_acceptor_open(const struct rs_ip *ip, uint16_t first, uint16_t last, const char *name,
                         size_t expected, struct rs_job_acceptor **acceptor)
{
    struct rs_job_acceptor *opened = malloc(sizeof *opened);

    if (!opened)
        return rs_job_no_memory();
    *opened = (struct rs_job_acceptor){
        .listener = -1, .greeting.version = RS_JOB_PROTOCOL, .room = expected + STRANGERS_MOST};
    snprintf(opened->greeting.name, sizeof opened->greeting.name, "%s", name);
    int result = prepare(opened, ip, first, last);

    if (result)
        rs_job_acceptor_close(opened);
    else
        *acceptor = opened;
    return result;
}

void rs_job_acceptor_close(struct rs_job_acceptor *acceptor)
{
    if (!acceptor)
        return;
    for (size_t i = 0; i < acceptor->count; i++)
        rs_conn_close(&acceptor->clients[i].conn);
    rs_fd_close(&acceptor->listener);
    free(acceptor->clients);
    free(acceptor);
}

static void forget_closed(struct rs_job_acceptor *acceptor)
{
    size_t kept = 0;

    for (size_t i = 0; i < acceptor->count; i++)
        if (acceptor->clients[i].conn.fd >= 0)
            acceptor->clients[kept++] = acceptor->clients[i];
    acceptor->count = kept;
}

size_t rs_job_acceptor_watch(struct rs_job_acceptor *acceptor, struct pollfd *watches,
                             rs_time *deadline)
{
    bool resting = rs_now() < acceptor->resting_until;

    forget_closed(acceptor);
    for (size_t i = 0; i < acceptor->count; i++)
        watches[i] = (struct pollfd){.fd = acceptor->clients[i].conn.fd, .events = POLLIN};
    watches[acceptor->count] =
        (struct pollfd){.fd = resting ? -1 : acceptor->listener, .events = POLLIN};
    if (acceptor->count > 0)
        *deadline = rs_min(*deadline, acceptor->clients[0].deadline);
    if (resting)
        *deadline = rs_min(*deadline, acceptor->resting_until);
    return acceptor->count + 1;
}

static bool hear(const struct rs_job_acceptor *acceptor, struct rs_conn *conn,
                 struct rs_hello *hello)
{
    struct rs_root_message message;
    int result = rs_conn_poll(conn, RS_MESSAGE_SHORT, &message);

    /* In constant time, since the pass is a port's secret. */
    if (result == 0 && rs_hello_read(&message, hello) &&
        CRYPTO_memcmp(acceptor->pass, hello->pass, RS_PASS_SIZE) == 0)
        return true;
    if (result != -EAGAIN)
        rs_conn_close(conn);
    return false;
}

bool rs_job_acceptor_next(struct rs_job_acceptor *acceptor, struct pollfd *watches,
                          struct rs_conn *conn, struct rs_hello *hello)
{
    for (size_t i = 0; i < acceptor->count; i++) {
        bool ready = watches[i].revents != 0;

        watches[i].revents = 0;
        if (ready && hear(acceptor, &acceptor->clients[i].conn, hello)) {
            *conn = rs_conn_take(&acceptor->clients[i].conn);
            return true;
        }
    }
    return false;
}

static void drop_oldest(struct rs_job_acceptor *acceptor)
{
    if (acceptor->count > 0)
        rs_conn_close(&acceptor->clients[0].conn);
    forget_closed(acceptor);
}

static void greet(struct rs_job_acceptor *acceptor, int fd, rs_time now)
{
    struct rs_conn conn = rs_conn_of(fd);
    struct rs_bytes bytes = {0};

    /* A new socket always has room for a greeting, so this never waits. */
    if (!rs_conn_protect(&conn, &acceptor->key, true) ||
        !rs_greeting_write(&bytes, &acceptor->greeting) || rs_conn_send(&conn, &bytes, now) != 0) {
        rs_conn_close(&conn);
        return;
    }
    if (acceptor->count == acceptor->room)
        drop_oldest(acceptor);
    acceptor->clients[acceptor->count++] = (struct rs_pending_client){conn, now + HELLO_TIME};
}

void rs_job_acceptor_greet(struct rs_job_acceptor *acceptor)
{
    rs_time now = rs_now();

    for (size_t i = 0; i < acceptor->count && acceptor->clients[i].deadline <= now; i++)
        rs_conn_close(&acceptor->clients[i].conn);
    forget_closed(acceptor);
    for (unsigned i = 0; i < ACCEPTS_PER_TURN && now >= acceptor->resting_until; i++) {
        int fd = rs_fd_accept(acceptor->listener);

        if (fd == -EAGAIN)
            break;
        if (fd >= 0)
            greet(acceptor, fd, now);
        else if (fd != -ECONNABORTED)
            acceptor->resting_until = now + REST;
    }
}
