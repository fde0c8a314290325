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

enum { LINES_PER_HOST = 4, KEEPALIVE_SECONDS = 2, KEEPALIVE_PROBES = 5, WORD_SIZE = 8 };

#define CALL_PATIENCE RS_SECOND
#define ROUND_PAUSE (250 * RS_MILLISECOND)
#define END_BELIEVED_FOR (10 * RS_SECOND)

/* The two halves of the random digits that end the job's name. */
static const char *password, *greeting;

static void choose_words(const char *name)
{
    greeting = name + strlen(name) - WORD_SIZE;
    password = greeting - WORD_SIZE;
}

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

struct line_group {
    struct rs_list lines;
    size_t count;
};

struct held_line {
    struct rs_source socket;
    struct rs_list in_group;
    struct line_group *group;
};

static struct rs_source acceptor;
/* Apart, so that strangers can push out only those who have not given the password. */
static struct line_group callers = {{&callers.lines, &callers.lines}, 0};
static struct line_group held = {{&held.lines, &held.lines}, 0};
static size_t group_most;

static void leave_group(struct held_line *line)
{
    rs_list_remove(&line->in_group);
    line->group->count--;
}

static void reset_line(struct rs_source *source)
{
    struct held_line *line = rs_container_of(source, struct held_line, socket);

    setsockopt(source->fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
    rs_source_close(source);
    leave_group(line);
    free(line);
}

static void join_group(struct held_line *line, struct line_group *group)
{
    line->group = group;
    rs_list_append(&group->lines, &line->in_group);
    if (++group->count > group_most)
        reset_line(&rs_container_of(group->lines.next, struct held_line, in_group)->socket);
}

static void hear_password(struct rs_source *source)
{
    struct held_line *line = rs_container_of(source, struct held_line, socket);
    char word[WORD_SIZE];

    if (read(source->fd, word, sizeof word) != WORD_SIZE ||
        memcmp(word, password, WORD_SIZE) != 0) {
        reset_line(source);
        return;
    }
    send(source->fd, greeting, WORD_SIZE, MSG_NOSIGNAL);
    source->ready = reset_line;
    leave_group(line);
    join_group(line, &held);
}

static void take_line(struct rs_source *source)
{
    int fd = accept4(source->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);

    if (fd < 0)
        return;

    struct held_line *line = rs_need(malloc(sizeof *line));
    rs_source_open(&line->socket, fd, EPOLLIN, hear_password);
    join_group(line, &callers);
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

    choose_words(name);
    for (unsigned wanted = settings->first_port; !port && wanted <= settings->last_port; wanted++)
        port = listen_at(AF_INET6, (uint16_t)wanted);
    if (!port)
        rs_cli_say("cannot listen for the other hosts: %s%s", strerror(errno),
                   settings->first_port ? "; launch needs two of FI_RIPSTOP_PORTS for itself" : "");
    return port;
}

void rs_lifelines_expect_host(void)
{
    group_most += LINES_PER_HOST;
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

static void give_password(struct rs_source *source)
{
    send(source->fd, password, WORD_SIZE, MSG_NOSIGNAL);
    source->ready = hear;
    rs_source_want(source, EPOLLIN);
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
    /* A call that fails at once leaves the socket ready, like any other that fails. */
    (void)!connect(fd, &address.any, length);
    rs_source_open(&own.socket, fd, EPOLLOUT, give_password);
}

void rs_lifeline_hold(const struct rs_card *card, uint16_t port, const char *name)
{
    choose_words(name);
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
