#include "cli/launch/common/lifeline.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/net/desk.h"
#include "base/os/clock.h"
#include "cli/common/cli.h"
#include "cli/launch/common/loop.h"
#include "cli/launch/common/spool.h"

enum { LINES_PER_HOST = 4, KEEPALIVE_SECONDS = 2, KEEPALIVE_PROBES = 5 };

#define CALL_PATIENCE RS_SECOND
#define ROUND_PAUSE (250 * RS_MILLISECOND)
#define END_BELIEVED_FOR (10 * RS_SECOND)

static const char *greeting;

static void set_option(int fd, int level, int name, int value)
{
    setsockopt(fd, level, name, &value, sizeof value);
}

/* Keepalives find a line that has died in silence, and keep a firewall from forgetting it. */
static int open_socket(int family)
{
    int fd = socket(family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, KEEPALIVE_SECONDS);
    set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, KEEPALIVE_SECONDS);
    set_option(fd, IPPROTO_TCP, TCP_KEEPCNT, KEEPALIVE_PROBES);
    return fd;
}

/* The hub's side. */

struct held_line {
    struct rs_source socket;
    struct rs_list in_held;
};

static struct rs_source acceptor;
static struct rs_list held = {&held, &held};
static size_t held_count, held_most;

static void reset_line(struct rs_source *source)
{
    struct held_line *line = rs_container_of(source, struct held_line, socket);

    setsockopt(source->fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
    rs_source_close(source);
    rs_list_remove(&line->in_held);
    held_count--;
    free(line);
}

static void take_line(struct rs_source *source)
{
    int fd = accept4(source->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);

    if (fd < 0)
        return;

    struct held_line *line = rs_need(malloc(sizeof *line));
    send(fd, greeting, strlen(greeting), MSG_NOSIGNAL);
    rs_source_open(&line->socket, fd, EPOLLIN, reset_line);
    rs_list_append(&held, &line->in_held);
    if (++held_count > held_most)
        reset_line(&rs_container_of(held.next, struct held_line, in_held)->socket);
}

/* Returns the port, or 0. */
static uint16_t listen_at(int family, uint16_t port)
{
    static const uint8_t any_v4[4];
    struct rs_ip ip = family == AF_INET ? rs_ip_from_v4(any_v4) : (struct rs_ip){0};
    union rs_sockaddr address;
    socklen_t length = rs_ip_to_sockaddr(&ip, port, &address);
    int fd = open_socket(family);

    if (fd < 0)
        return family == AF_INET ? 0 : listen_at(AF_INET, port);
    set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
    if (bind(fd, &address.any, length) != 0 || listen(fd, SOMAXCONN) != 0 ||
        getsockname(fd, &address.any, &length) != 0) {
        close(fd);
        return 0;
    }
    rs_ip_from_sockaddr(&address.any, &ip, &port);
    rs_source_open(&acceptor, fd, EPOLLIN, take_line);
    return port;
}

uint16_t rs_lifelines_open(const struct rs_settings *settings, const char *name)
{
    uint16_t port = 0;

    greeting = name;
    for (unsigned wanted = settings->first_port; !port && wanted <= settings->last_port; wanted++)
        port = listen_at(AF_INET6, (uint16_t)wanted);
    if (!port)
        rs_cli_say("cannot listen for the other hosts: %s%s", strerror(errno),
                   settings->first_port ? "; launch needs two of FI_RIPSTOP_PORTS for itself" : "");
    return port;
}

void rs_lifelines_expect_host(void)
{
    held_most += LINES_PER_HOST;
}

/* The far half's side. */

static struct {
    struct rs_source socket;
    struct rs_ip ips[RS_CARD_ADDRESSES_MOST];
    size_t count, next;
    uint16_t port;
    rs_time next_call; /* RS_NEVER while it is held */
    rs_time ended_at;
} own;

static void hear(struct rs_source *source)
{
    char text[RS_DESK_NAME_SIZE] = "";
    ssize_t got = read(source->fd, text, sizeof text - 1);

    if (got < 0 && errno == EAGAIN)
        return;
    if (got > 0 && strcmp(text, greeting) == 0) {
        own.next_call = RS_NEVER;
        own.next--;
        return;
    }
    if (got == 0 && own.next_call == RS_NEVER)
        own.ended_at = rs_now();
    own.next_call = own.next_call != RS_NEVER && own.next == own.count ? rs_now() + ROUND_PAUSE : 0;
    rs_source_close(source);
}

static void call_next(rs_time now)
{
    union rs_sockaddr address;

    own.next %= own.count;

    socklen_t length = rs_ip_to_sockaddr(&own.ips[own.next++], own.port, &address);
    int fd = open_socket(address.any.sa_family);
    rs_source_close(&own.socket);
    own.next_call = now + CALL_PATIENCE;
    if (fd < 0)
        return;
    /* A call that fails at once leaves the socket readable, like any other that fails. */
    (void)!connect(fd, &address.any, length);
    rs_source_open(&own.socket, fd, EPOLLIN, hear);
}

void rs_lifeline_hold(const struct rs_card *card, uint16_t port, const char *name)
{
    greeting = name;
    own.count = rs_card_addresses(card, own.ips);
    own.port = port;
    rs_lifeline_review(rs_now());
}

bool rs_lifeline_review(rs_time now)
{
    if (own.count > 0 && now >= own.next_call)
        call_next(now);
    return own.ended_at && now < own.ended_at + END_BELIEVED_FOR;
}
