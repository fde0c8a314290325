#include "base/net/desk.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/os/clock.h"
#include "base/os/fd.h"

enum { FIRST_ROOM = 4096 };

bool rs_desk_is_name(const char *text)
{
    return strncmp(text, RS_DESK_PREFIX, strlen(RS_DESK_PREFIX)) == 0 &&
           strlen(text) < RS_DESK_NAME_SIZE;
}

socklen_t rs_desk_address(const char *name, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    if (!rs_desk_is_name(name))
        return 0;
    memcpy(address->sun_path + 1, name + 1, strlen(name) - 1);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + strlen(name));
}

/* After a call that has failed: 0 if it is worth making again. */
static int await(int fd, short events, rs_time deadline)
{
    if (errno != EAGAIN && errno != EINTR)
        return -errno;
    if (rs_time_left(deadline) == 0)
        return -ETIMEDOUT;
    poll(&(struct pollfd){fd, events, 0}, 1, rs_poll_timeout(deadline));
    return 0;
}

static int write_all(int fd, const char *bytes, size_t size, rs_time deadline)
{
    int result = 0;

    for (size_t done = 0; !result && done < size;) {
        ssize_t sent = send(fd, bytes + done, size - done, MSG_NOSIGNAL);

        if (sent < 0)
            result = await(fd, POLLOUT, deadline);
        else
            done += (size_t)sent;
    }
    return result;
}

static int read_all(int fd, rs_time deadline, struct rs_desk_answer *answer)
{
    int result = 0;

    for (size_t room = 0; !result;) {
        if (answer->size == room) {
            room = rs_max(2 * room, FIRST_ROOM);

            char *larger = room > RS_DESK_BYTES_MOST ? NULL : realloc(answer->bytes, room + 1);
            if (!larger)
                return -ENOMEM;
            answer->bytes = larger;
        }

        ssize_t got = read(fd, answer->bytes + answer->size, room - answer->size);
        if (got == 0) {
            answer->bytes[answer->size] = '\0';
            break;
        }
        if (got < 0)
            result = await(fd, POLLIN, deadline);
        else
            answer->size += (size_t)got;
    }
    return result;
}

static int call(int fd, const char *name, bool of_any_user, struct rs_desk_answer *answer)
{
    struct sockaddr_un address;
    socklen_t length = rs_desk_address(name, &address);
    struct ucred owner;
    socklen_t size = sizeof owner;

    if (length == 0)
        return -EINVAL;
    if (connect(fd, (struct sockaddr *)&address, length) != 0 ||
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &owner, &size) != 0)
        return -errno;
    answer->pid = owner.pid;
    answer->user = owner.uid;
    return of_any_user || owner.uid == geteuid() ? 0 : -EACCES;
}

int rs_desk_call(const char *name, int type)
{
    int fd = rs_fd_socket(AF_UNIX, type, 0);
    int result = fd < 0 ? fd : call(fd, name, false, &(struct rs_desk_answer){0});

    if (result)
        rs_fd_close(&fd);
    return result ? result : fd;
}

int rs_desk_ask(const char *name, enum rs_desk_request request, const void *body, size_t size,
                rs_time deadline, struct rs_desk_answer *answer)
{
    int fd = rs_fd_socket(AF_UNIX, SOCK_STREAM, 0);
    char type = (char)request;

    *answer = (struct rs_desk_answer){0};
    if (fd < 0)
        return fd;

    int result = call(fd, name, request == RS_DESK_STATUS && geteuid() == 0, answer);
    if (!result)
        result = write_all(fd, &type, 1, deadline);
    if (!result)
        result = write_all(fd, body, size, deadline);
    if (!result)
        result = shutdown(fd, SHUT_WR) == 0 ? read_all(fd, deadline, answer) : -errno;
    rs_fd_close(&fd);
    if (result) {
        free(answer->bytes);
        answer->bytes = NULL;
        answer->size = 0;
    }
    return result;
}
