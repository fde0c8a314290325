#include "cli/launch/common/switchboard.h"

#include <errno.h>
#include <stdio.h>

#include "cli/launch/common/clerk.h"
#include "cli/launch/common/loop.h"
#include "cli/launch/common/spool.h"

struct rank_line {
    struct rs_source socket;
    struct rs_list in_lines;
    struct rs_list extensions;
};

/* The way to an endpoint: one of the two is set. */
struct extension {
    struct rs_hashed by_key; /* a key is random, so it is its own hash */
    struct rs_list in_line;
    struct rank_line *line;
    struct rs_trunk *trunk;
};

static struct rs_source acceptor;
static struct rs_list lines = {&lines, &lines};
static struct rs_hash extensions;
static void (*pass)(const char *memo, size_t size);

static void enlist(uint64_t key, struct rank_line *line, struct rs_trunk *trunk)
{
    struct extension *extension = rs_need(malloc(sizeof *extension));

    *extension = (struct extension){.line = line, .trunk = trunk};
    rs_hash_insert(&extensions, &extension->by_key, key);
    if (line)
        rs_list_append(&line->extensions, &extension->in_line);
}

/* A hail is repeated while it is needed, so one for which there is no room can be dropped. */
static bool deliver(uint64_t key, const struct rs_trunk *from, const char *memo, size_t size)
{
    rs_hash_each(member, &extensions, key) {
        struct extension *to = rs_hash_entry(member, struct extension, by_key);

        if (to->by_key.hash != key)
            continue;
        if (to->line)
            send(to->line->socket.fd, memo, size, MSG_NOSIGNAL);
        else if (to->trunk != from && rs_trunk_is_up(to->trunk))
            rs_trunk_send(to->trunk, (struct rs_note){RS_NOTE_MEMO, 0, 0, memo, size});
        return true;
    }
    return false;
}

static void route(struct rank_line *line, struct rs_trunk *trunk, const char *memo, size_t size)
{
    struct rs_reader reader = rs_reader_of(memo, size);
    enum rs_memo_type type = rs_get_u8(&reader);
    uint64_t key = rs_get_u64(&reader);

    if (type == RS_MEMO_ENDPOINT && !reader.overrun)
        enlist(key, line, trunk);
    /* A hail from a trunk that finds nobody must not go back there. */
    if (type != RS_MEMO_HAIL || (!deliver(key, trunk, memo, size) && line))
        pass(memo, size);
}

void rs_switchboard_take(struct rs_trunk *trunk, const struct rs_note *note)
{
    if (note->size > 0 && note->size <= RS_MEMO_MOST)
        route(NULL, trunk, note->bytes, note->size);
}

static void hang_up(struct rank_line *line)
{
    rs_list_each(member, &line->extensions) {
        struct extension *extension = rs_container_of(member, struct extension, in_line);

        rs_hash_remove(&extensions, &extension->by_key);
        free(extension);
    }
    rs_source_close(&line->socket);
    rs_list_remove(&line->in_lines);
    free(line);
}

/* A rank that leaves a hail unread resets the line, and its last memos come after that news. */
static void read_line(struct rs_source *source)
{
    struct rank_line *line = rs_container_of(source, struct rank_line, socket);
    char memo[RS_MEMO_MOST];
    ssize_t got;

    while ((got = recv(source->fd, memo, sizeof memo, 0)) > 0 || (got < 0 && errno == ECONNRESET))
        if (got > 0)
            route(line, NULL, memo, (size_t)got);
    if (got == 0 || errno != EAGAIN)
        hang_up(line);
}

static void take_lines(struct rs_source *source)
{
    for (int fd; (fd = rs_clerk_admit(source->fd)) >= 0;) {
        struct rank_line *line = rs_need(malloc(sizeof *line));

        rs_list_init(&line->extensions);
        rs_list_append(&lines, &line->in_lines);
        rs_source_open(&line->socket, fd, EPOLLIN, read_line);
    }
}

int rs_switchboard_open(const char *desk, void (*pass_on)(const char *memo, size_t size))
{
    char name[RS_DESK_NAME_SIZE];

    snprintf(name, sizeof name, "%s" RS_MEMO_SUFFIX, desk);
    rs_hash_init(&extensions);
    pass = pass_on;

    int fd = rs_clerk_listen(name, SOCK_SEQPACKET);
    if (fd >= 0)
        rs_source_open(&acceptor, fd, EPOLLIN, take_lines);
    return fd < 0 ? -fd : 0;
}

void rs_switchboard_drain(void)
{
    if (acceptor.ready)
        take_lines(&acceptor);
    rs_list_each(member, &lines)
        read_line(&rs_container_of(member, struct rank_line, in_lines)->socket);
}
