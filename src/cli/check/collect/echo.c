/* The far end of the probes. */
#include "cli/check/collect/collect.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/random.h>

#include "base/log.h"
#include "base/os/fd.h"
#include "base/os/thread.h"
#include "cli/tools/tool.h"
#include "job/net.h"
#include "wire/codec.h"

enum { STOP, LISTENER, FIRST_CLIENT, TOKEN_SIZE = 8, CHUNK = 32 * 1024, REST_MS = 20 };

struct echo_client {
    uint8_t token[TOKEN_SIZE];
    size_t heard, answered;
};

struct rs_echo {
    pthread_t thread;
    uint64_t token;
    size_t count, room;
    struct pollfd *watches;
    struct echo_client *clients; /* at the indices of their watches */
};

static bool hear(const struct rs_echo *echo, int fd, struct echo_client *client)
{
    struct rs_reader reader = rs_reader_of(client->token, TOKEN_SIZE);
    uint8_t unwanted[CHUNK];
    ssize_t got = client->heard < TOKEN_SIZE
                      ? rs_net_read(fd, client->token + client->heard, TOKEN_SIZE - client->heard)
                      : rs_net_read(fd, unwanted, sizeof unwanted);

    if (got < 0)
        return false;
    client->heard += (size_t)got;
    return client->heard < TOKEN_SIZE || rs_get_u64(&reader) == echo->token;
}

static bool answer(struct pollfd *watch, struct echo_client *client)
{
    static const uint8_t zeros[CHUNK];

    if (client->heard < TOKEN_SIZE || client->heard == client->answered)
        return true;
    ssize_t sent = rs_net_write(watch->fd, zeros, rs_min(client->heard - client->answered, CHUNK));

    if (sent < 0)
        return false;
    client->answered += (size_t)sent;
    watch->events = client->answered < client->heard ? POLLIN | POLLOUT : POLLIN;
    return true;
}

static void drop(struct rs_echo *echo, size_t index)
{
    rs_fd_close(&echo->watches[index].fd);
    echo->count--;
    echo->watches[index] = echo->watches[echo->count];
    echo->clients[index] = echo->clients[echo->count];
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
        echo->clients[echo->count++] = (struct echo_client){0};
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
        for (size_t i = echo->count; i-- > FIRST_CLIENT;) {
            struct pollfd *watch = &echo->watches[i];

            if (watch->revents &&
                !(hear(echo, watch->fd, &echo->clients[i]) && answer(watch, &echo->clients[i])))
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
    free(echo->clients);
    free(echo);
}

static int start(struct rs_echo *echo, const struct rs_settings *settings, uint16_t *port)
{
    const struct rs_ip any = {0};
    int listener = rs_net_listen(&any, settings->first_port, settings->last_port, port);
    int stop = rs_fd_event();

    echo->watches[STOP] = (struct pollfd){.fd = stop, .events = POLLIN};
    echo->watches[LISTENER] = (struct pollfd){.fd = listener, .events = POLLIN};
    echo->count = FIRST_CLIENT;
    if (listener < 0 || stop < 0)
        return listener < 0 ? listener : stop;
    if (getentropy(&echo->token, sizeof echo->token) != 0)
        return -errno;
    return rs_thread_start(&echo->thread, serve, echo);
}

struct rs_echo *rs_echo_start(const struct rs_settings *settings, size_t clients_most,
                              uint16_t *port, uint64_t *token)
{
    struct rs_echo *echo = rs_tool_calloc(1, sizeof *echo);

    echo->room = FIRST_CLIENT + clients_most;
    echo->watches = rs_tool_calloc(echo->room, sizeof *echo->watches);
    echo->clients = rs_tool_calloc(echo->room, sizeof *echo->clients);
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
