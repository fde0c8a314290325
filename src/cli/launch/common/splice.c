#include "cli/launch/common/splice.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <unistd.h>

enum { PIECE = 32 * 1024, WINDOW = 32 * PIECE };

void rs_splice_close(struct rs_splice *splice)
{
    rs_source_close(&splice->socket);
    rs_spool_free(&splice->unwritten);
}

/* As read returns. */
static ssize_t pass_on(struct rs_splice *splice)
{
    char piece[PIECE];
    ssize_t got = read(splice->socket.fd, piece, sizeof piece);

    if (got > 0) {
        splice->in_flight += (size_t)got;
        rs_trunk_send(splice->trunk,
                      (struct rs_note){RS_NOTE_DATA, splice->id, 0, piece, (size_t)got});
    }
    return got;
}

/* What a closed socket cannot take is dropped. Reading finds its end, after its last bytes. */
static void write_more(struct rs_splice *splice)
{
    size_t before = splice->unwritten.size;

    if (!rs_spool_write(&splice->unwritten, splice->socket.fd))
        rs_spool_free(&splice->unwritten);
    splice->written += before - splice->unwritten.size;
    if (splice->written >= WINDOW / 4) {
        rs_trunk_send(splice->trunk, (struct rs_note){.type = RS_NOTE_ROOM,
                                                      .id = splice->id,
                                                      .number = (uint32_t)splice->written});
        splice->written = 0;
    }
    /* Closing with unread bytes would reset the connection under its reader. */
    if (splice->finishing && splice->unwritten.size == 0)
        shutdown(splice->socket.fd, SHUT_WR);
    rs_source_want(&splice->socket,
                   (splice->in_flight < WINDOW || splice->finishing ? EPOLLIN : 0) |
                       (splice->unwritten.size ? EPOLLOUT : 0));
}

static void ready(struct rs_source *source)
{
    struct rs_splice *splice = rs_container_of(source, struct rs_splice, socket);

    if (source->events & EPOLLIN) {
        ssize_t got =
            splice->finishing ? recv(source->fd, NULL, PIECE, MSG_TRUNC) : pass_on(splice);

        if (got == 0 || (got < 0 && errno != EAGAIN)) {
            rs_splice_close(splice);
            if (splice->user && !splice->finishing)
                splice->user->hung_up(splice);
            return;
        }
        if (got > 0 && splice->user)
            splice->user->spoke(splice);
    }
    write_more(splice);
}

void rs_splice_open(struct rs_splice *splice, int fd, struct rs_trunk *trunk, uint32_t id,
                    const struct rs_splice_user *user)
{
    *splice = (struct rs_splice){.trunk = trunk, .id = id, .user = user};
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    rs_source_open(&splice->socket, fd, EPOLLIN, ready);
}

void rs_splice_take(struct rs_splice *splice, const struct rs_note *note)
{
    if (!splice->socket.ready)
        return;
    if (note->type == RS_NOTE_ROOM)
        splice->in_flight -= rs_min(note->number, splice->in_flight);
    else
        rs_spool_add(&splice->unwritten, note->bytes, note->size);
    write_more(splice);
}

void rs_splice_finish(struct rs_splice *splice)
{
    splice->finishing = true;
    if (splice->socket.ready)
        write_more(splice);
}

void rs_splice_drain(struct rs_splice *splice)
{
    while (splice->socket.ready && !splice->finishing && pass_on(splice) > 0)
        continue;
    rs_splice_close(splice);
}
