#include "cli/launch/common/spool.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "cli/common/cli.h"

enum { READ_SIZE = 16 * 1024 };

void *rs_need(void *allocated)
{
    if (allocated)
        return allocated;
    rs_cli_say("out of memory");
    _exit(RS_EXIT_FAILURE);
}

void rs_spool_add(struct rs_spool *spool, const void *bytes, size_t size)
{
    if (!spool->bytes || size >= spool->room - spool->size) {
        spool->room = 2 * (spool->size + size) + 1;
        spool->bytes = rs_need(realloc(spool->bytes, spool->room));
    }
    if (size > 0)
        memcpy(spool->bytes + spool->size, bytes, size);
    spool->size += size;
    spool->bytes[spool->size] = '\0';
}

void rs_spool_print(struct rs_spool *spool, const char *format, ...)
{
    va_list arguments;
    char *text;

    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    rs_spool_add(spool, rs_need(length < 0 ? NULL : text), (size_t)length);
    free(text);
}

void rs_spool_add_word(struct rs_spool *spool, const char *word)
{
    rs_spool_add(spool, word, strlen(word) + 1);
}

void rs_spool_drop(struct rs_spool *spool, size_t size)
{
    spool->size -= size;
    if (size > 0)
        memmove(spool->bytes, spool->bytes + size, spool->size + 1);
}

void rs_spool_free(struct rs_spool *spool)
{
    free(spool->bytes);
    *spool = (struct rs_spool){0};
}

bool rs_spool_read(struct rs_spool *spool, int fd)
{
    char piece[READ_SIZE];
    ssize_t got = read(fd, piece, sizeof piece);

    if (got > 0)
        rs_spool_add(spool, piece, (size_t)got);
    return got > 0 || (got < 0 && (errno == EAGAIN || errno == EINTR));
}

bool rs_spool_write(struct rs_spool *spool, int fd)
{
    ssize_t sent = spool->size ? send(fd, spool->bytes, spool->size, MSG_NOSIGNAL) : 0;

    if (sent > 0)
        rs_spool_drop(spool, (size_t)sent);
    return sent >= 0 || errno == EAGAIN;
}
