#include "job/root/discovery.h"

#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/os/clock.h"
#include "job/net.h"

#define PAUSE_LEAST (10 * RS_MILLISECOND)
#define PAUSE_MOST (500 * RS_MILLISECOND)
/* A port may change hands, so even one that another program holds is tried again, but seldom. */
#define PAUSE_FOR_STRANGER (2 * RS_SECOND)
#define ATTEMPT_TIME (10 * RS_SECOND)

enum { ATTEMPTS_MOST = RS_SEARCH_ADDRESSES_MOST * RS_ROOT_PORTS };

/* From least to most telling. */
enum clue { CLUE_NONE, CLUE_SILENCE, CLUE_ERROR, CLUE_REFUSED, CLUE_OTHER_JOB, CLUE_THIS_JOB };

struct attempt {
    const struct rs_ip *ip;
    uint16_t port;
    struct rs_conn conn;
    bool connected;
    rs_time due; /* to dial if closed, and to give up if open */
    rs_time pause;
};

struct discovery {
    const struct rs_search *search;
    size_t count;
    struct attempt attempts[ATTEMPTS_MOST];
    enum clue clue;
    char clue_text[RS_JOB_ERROR_SIZE / 2];
};

RS_PRINTF(3, 4)
static void note(struct discovery *discovery, enum clue clue, const char *format, ...)
{
    va_list arguments;

    if (clue <= discovery->clue)
        return;
    discovery->clue = clue;
    va_start(arguments, format);
    vsnprintf(discovery->clue_text, sizeof discovery->clue_text, format, arguments);
    va_end(arguments);
}

static void give_up(struct attempt *attempt, rs_time pause)
{
    rs_conn_close(&attempt->conn);
    attempt->connected = false;
    attempt->due = rs_now() + pause;
}

static void back_off(struct attempt *attempt)
{
    attempt->pause = rs_clamp(attempt->pause * 3 / 2, PAUSE_LEAST, PAUSE_MOST);
    give_up(attempt, attempt->pause);
}

static void dial_failed(struct discovery *discovery, struct attempt *attempt, int error)
{
    if (error == ECONNREFUSED)
        note(discovery, CLUE_REFUSED, "the host is up, but nothing of this job listens there");
    else
        note(discovery, CLUE_ERROR, "%s", rs_errno_text(error));
    back_off(attempt);
}

static void dial(struct discovery *discovery, struct attempt *attempt)
{
    int fd = rs_net_dial(attempt->ip, attempt->port);

    if (fd < 0) {
        dial_failed(discovery, attempt, -fd);
        return;
    }
    attempt->conn = rs_conn_of(fd);
    attempt->due = rs_now() + ATTEMPT_TIME;
}

static bool is_wanted(struct discovery *discovery, uint16_t port,
                      const struct rs_greeting *greeting)
{
    const struct rs_search *search = discovery->search;

    if (greeting->version != RS_JOB_PROTOCOL)
        note(discovery, CLUE_THIS_JOB,
             "the root on port %u speaks protocol %u, and this library %u", port, greeting->version,
             RS_JOB_PROTOCOL);
    else if (strcmp(greeting->name, search->name) != 0)
        note(discovery, CLUE_OTHER_JOB, "port %u has the job named \"%s\", not \"%s\"", port,
             greeting->name, search->name);
    else if (greeting->started)
        note(discovery, CLUE_THIS_JOB,
             "the job on port %u has all its members; was this rank started twice?", port);
    else
        return !search->own || search->own->root_id != greeting->root_id;
    return false;
}

static void note_key_trouble(struct discovery *discovery, const struct attempt *attempt, int error)
{
    const struct rs_bytes *heard = &attempt->conn.in;
    const char *trouble = NULL;

    if (error == EKEYREJECTED)
        trouble = "another job key";
    else if (error == ENOKEY)
        trouble = "no job key, and this rank has one";
    else if (heard->size > 0 && rs_job_tls_starts_with(heard->data[0]))
        trouble = "a job key, and this rank has none";
    if (trouble)
        note(discovery, CLUE_OTHER_JOB, "the root on port %u has %s (FI_RIPSTOP_KEY_FILE)",
             attempt->port, trouble);
}

/* True if this is the root. */
static bool advance(struct discovery *discovery, struct attempt *attempt)
{
    struct rs_greeting greeting;
    struct rs_root_message message;
    int result = attempt->connected ? 0 : rs_net_dial_result(attempt->conn.fd);

    if (!result && !attempt->connected &&
        !rs_conn_protect(&attempt->conn, &discovery->search->key, false))
        result = -ENOMEM;
    if (result) {
        dial_failed(discovery, attempt, -result);
        return false;
    }
    attempt->connected = true;
    note(discovery, CLUE_REFUSED, "the host is up, but nothing of this job answers there");
    result = rs_conn_poll(&attempt->conn, RS_MESSAGE_SHORT, &message);
    if (result == -EAGAIN)
        return false;
    if (result == 0 && rs_greeting_read(&message, &greeting)) {
        if (is_wanted(discovery, attempt->port, &greeting))
            return true;
        /* Often the previous run of the same job, about to end. */
        back_off(attempt);
    } else {
        note_key_trouble(discovery, attempt, -result);
        give_up(attempt, PAUSE_FOR_STRANGER);
    }
    return false;
}

/* Returns when the next attempt is due. */
static rs_time watch(struct discovery *discovery, struct pollfd *watches)
{
    rs_time next = discovery->search->deadline;
    rs_time now = rs_now();

    for (size_t i = 0; i < discovery->count; i++) {
        struct attempt *attempt = &discovery->attempts[i];

        if (attempt->due <= now) {
            give_up(attempt, 0);
            dial(discovery, attempt);
        }
        watches[i] = (struct pollfd){attempt->conn.fd, attempt->connected ? POLLIN : POLLOUT, 0};
        next = rs_min(next, attempt->due);
    }
    watches[discovery->count] = (struct pollfd){.fd = discovery->search->stop_fd, .events = POLLIN};
    return next;
}

static int run(struct discovery *discovery, struct rs_conn *conn)
{
    struct pollfd watches[ATTEMPTS_MOST + 1];

    do {
        rs_time next = watch(discovery, watches);

        if (poll(watches, discovery->count + 1, rs_poll_timeout(next)) < 0 && errno != EINTR)
            return rs_job_fail(ENOMEM, "poll failed: %s", rs_errno_text(errno));
        if (watches[discovery->count].revents)
            return -ECANCELED;
        for (size_t i = 0; i < discovery->count; i++) {
            if (watches[i].revents && advance(discovery, &discovery->attempts[i])) {
                *conn = rs_conn_take(&discovery->attempts[i].conn);
                return 0;
            }
        }
    } while (rs_now() < discovery->search->deadline);
    note(discovery, CLUE_SILENCE, "no answer; the host is down, or a firewall drops these ports");
    return rs_job_fail(ETIMEDOUT, "%s", discovery->clue_text);
}

int rs_find_root(const struct rs_search *search, struct rs_conn *conn)
{
    struct discovery discovery = {.search = search};

    for (size_t i = 0; i < search->count; i++)
        for (unsigned port = search->first_port; port <= search->last_port; port++)
            discovery.attempts[discovery.count++] = (struct attempt){
                .ip = &search->ips[i], .port = (uint16_t)port, .conn = rs_conn_of(-1)};
    int result = run(&discovery, conn);

    for (size_t i = 0; i < discovery.count; i++)
        rs_conn_close(&discovery.attempts[i].conn);
    return result;
}
