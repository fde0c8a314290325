#include "cli/launch/common/clerk.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/launch/common/loop.h"
#include "cli/launch/common/spool.h"

struct rs_caller {
    struct rs_source socket;
    struct rs_spool request, answer;
};

static struct rs_source desk;
static const struct rs_key *job_key;
static rs_clerk_handler *handle;

static void write_answer(struct rs_source *source)
{
    struct rs_caller *caller = rs_container_of(source, struct rs_caller, socket);

    if (rs_spool_write(&caller->answer, source->fd) && caller->answer.size > 0) {
        rs_source_want(source, EPOLLOUT);
        return;
    }
    rs_source_close(source);
    rs_spool_free(&caller->request);
    rs_spool_free(&caller->answer);
    free(caller);
}

void rs_caller_answer(struct rs_caller *caller, const void *bytes, size_t size)
{
    rs_spool_add(&caller->answer, bytes, size);
    caller->socket.ready = write_answer;
    write_answer(&caller->socket);
}

static void read_request(struct rs_source *source)
{
    struct rs_caller *caller = rs_container_of(source, struct rs_caller, socket);
    struct rs_spool *request = &caller->request;

    if (rs_spool_read(request, source->fd) && request->size < RS_DESK_BYTES_MOST)
        return;
    rs_source_want(source, 0);
    if (request->size > 0 && request->bytes[0] == RS_DESK_KEY)
        rs_caller_answer(caller, job_key->bytes, job_key->size);
    else if (request->size > 0 && handle)
        handle(caller, (enum rs_desk_request)request->bytes[0], request->bytes + 1,
               request->size - 1);
    else
        rs_caller_answer(caller, NULL, 0);
}

int rs_clerk_admit(int listener)
{
    int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    struct ucred who;

    if (fd < 0 || (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &who, &(socklen_t){sizeof who}) == 0 &&
                   (who.uid == geteuid() || who.uid == 0)))
        return fd;
    close(fd);
    return -1;
}

int rs_clerk_listen(const char *name, int type)
{
    struct sockaddr_un address;
    socklen_t length = rs_desk_address(name, &address);
    int fd = socket(AF_UNIX, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    if (fd >= 0 && bind(fd, (struct sockaddr *)&address, length) == 0 && listen(fd, SOMAXCONN) == 0)
        return fd;

    int error = errno;
    if (fd >= 0)
        close(fd);
    return -error;
}

static void take_caller(struct rs_source *source)
{
    int fd = rs_clerk_admit(source->fd);

    if (fd >= 0) {
        struct rs_caller *caller = rs_need(calloc(1, sizeof *caller));
        rs_source_open(&caller->socket, fd, EPOLLIN, read_request);
    }
}

int rs_clerk_open(const char *name, const struct rs_key *key, rs_clerk_handler *handler)
{
    int fd = rs_clerk_listen(name, SOCK_STREAM);

    if (fd < 0)
        return -fd;
    job_key = key;
    handle = handler;
    rs_source_open(&desk, fd, EPOLLIN, take_caller);
    return 0;
}
