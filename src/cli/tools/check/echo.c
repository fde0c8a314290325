#include "cli/tools/check/echo.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/random.h>

#include "base/log.h"
#include "base/os/fd.h"
#include "base/os/thread.h"
#include "cli/cli.h"
#include "cli/tools/tool.h"
#include "job/net.h"
#include "wire/codec.h"

enum { STOP, LISTENER, FIRST_CALLER, TOKEN_SIZE = 8, CHUNK = 32 * 1024, REST_MS = 20 };

struct caller {
    uint8_t token[TOKEN_SIZE];
    size_t heard, answered;
};

struct rs_echo {
    pthread_t thread;
    uint64_t token;
    size_t count, room;
    struct pollfd *watches;
    struct caller *callers; /* at the indices of their watches */
};

static bool hear(const struct rs_echo *echo, int fd, struct caller *caller)
{
    struct rs_reader reader = rs_reader_of(caller->token, TOKEN_SIZE);
    uint8_t unwanted[CHUNK];
    ssize_t got = caller->heard < TOKEN_SIZE
                      ? rs_net_read(fd, caller->token + caller->heard, TOKEN_SIZE - caller->heard)
                      : rs_net_read(fd, unwanted, sizeof unwanted);

    if (got < 0)
        return false;
    caller->heard += (size_t)got;
    return caller->heard < TOKEN_SIZE || rs_get_u64(&reader) == echo->token;
}

static bool answer(struct pollfd *watch, struct caller *caller)
{
    static const uint8_t zeros[CHUNK];

    if (caller->heard < TOKEN_SIZE || caller->heard == caller->answered)
        return true;
    ssize_t sent = rs_net_write(watch->fd, zeros, rs_min(caller->heard - caller->answered, CHUNK));

    if (sent < 0)
        return false;
    caller->answered += (size_t)sent;
    watch->events = caller->answered < caller->heard ? POLLIN | POLLOUT : POLLIN;
    return true;
}

static void drop(struct rs_echo *echo, size_t index)
{
    rs_fd_close(&echo->watches[index].fd);
    echo->count--;
    echo->watches[index] = echo->watches[echo->count];
    echo->callers[index] = echo->callers[echo->count];
}

static void accept_all(struct rs_echo *echo)
{
    int fd;

    while ((fd = rs_fd_accept(echo->watches[LISTENER].fd)) >= 0) {
        if (echo->count == echo->room) {
            rs_fd_close(&fd);
            return;
        }
        echo->watches[echo->count] = (struct pollfd){.fd = fd, .events = POLLIN};
        echo->callers[echo->count++] = (struct caller){0};
    }
    if (fd != -EAGAIN)
        poll(NULL, 0, REST_MS);
}

static void *serve(void *argument)
{
    struct rs_echo *echo = argument;

    while (poll(echo->watches, echo->count, -1) >= 0 || errno == EINTR) {
        if (echo->watches[STOP].revents)
            break;
        for (size_t i = echo->count; i-- > FIRST_CALLER;) {
            struct pollfd *watch = &echo->watches[i];

            if (watch->revents &&
                !(hear(echo, watch->fd, &echo->callers[i]) && answer(watch, &echo->callers[i])))
                drop(echo, i);
        }
        if (echo->watches[LISTENER].revents)
            accept_all(echo);
    }
    return NULL;
}

static void destroy(struct rs_echo *echo)
{
    for (size_t i = 0; i < echo->count; i++)
        rs_fd_close(&echo->watches[i].fd);
    free(echo->watches);
    free(echo->callers);
    free(echo);
}

static int start(struct rs_echo *echo, const struct rs_settings *settings, uint16_t *port)
{
    const struct rs_ip any = {0};
    int listener = rs_net_listen(&any, settings->first_port, settings->last_port, port);
    int stop = rs_fd_event();

    echo->watches[STOP] = (struct pollfd){.fd = stop, .events = POLLIN};
    echo->watches[LISTENER] = (struct pollfd){.fd = listener, .events = POLLIN};
    echo->count = FIRST_CALLER;
    if (listener < 0 || stop < 0)
        return listener < 0 ? listener : stop;
    if (getentropy(&echo->token, sizeof echo->token) != 0)
        return -errno;
    return rs_thread_start(&echo->thread, serve, echo);
}

struct rs_echo *rs_echo_start(const struct rs_settings *settings, size_t callers_most,
                              uint16_t *port, uint64_t *token)
{
    struct rs_echo *echo = rs_tool_calloc(1, sizeof *echo);

    echo->room = FIRST_CALLER + callers_most;
    echo->watches = rs_tool_calloc(echo->room, sizeof *echo->watches);
    echo->callers = rs_tool_calloc(echo->room, sizeof *echo->callers);
    int result = start(echo, settings, port);

    if (result == 0) {
        *token = echo->token;
        return echo;
    }
    if (result == -EADDRINUSE && settings->first_port)
        rs_cli_say("every port of FI_RIPSTOP_PORTS is taken; each member on a host needs one");
    else
        rs_cli_say("cannot listen for the probes of other members: %s", rs_errno_text(-result));
    destroy(echo);
    return NULL;
}

void rs_echo_stop(struct rs_echo *echo)
{
    rs_fd_signal(echo->watches[STOP].fd);
    pthread_join(echo->thread, NULL);
    destroy(echo);
}
