#include "base/net/socket_buffers.h"

#include <limits.h>
#include <netinet/in.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "base/log.h"
#include "base/os/fd.h"

/* Sizes here are as the kernel reports them: double what was asked, for its own records. */
struct direction {
    int option;
    const char *setting, *limit, *tcp_limits;
    atomic_size_t most, tcp_most; /* 0 until they are known */
    atomic_bool told;
};

static struct direction sending = {
    .option = SO_SNDBUF,
    .setting = "FI_RIPSTOP_SEND_BUFFER",
    .limit = "net.core.wmem_max",
    .tcp_limits = "/proc/sys/net/ipv4/tcp_wmem",
};
static struct direction receiving = {
    .option = SO_RCVBUF,
    .setting = "FI_RIPSTOP_RECEIVE_BUFFER",
    .limit = "net.core.rmem_max",
    .tcp_limits = "/proc/sys/net/ipv4/tcp_rmem",
};

static size_t get_option(int fd, int name)
{
    int value = 0;

    getsockopt(fd, SOL_SOCKET, name, &value, &(socklen_t){sizeof value});
    return (size_t)value;
}

static void ask_for(int fd, const struct direction *direction, size_t size)
{
    setsockopt(fd, SOL_SOCKET, direction->option, &(int){(int)rs_min(size, INT_MAX)}, sizeof(int));
}

/* Tried on a spare socket, because to ask ends TCP's own tuning for good. 0 if there is none. */
static size_t most_allowed(struct direction *direction, int family)
{
    if (direction->most == 0) {
        int spare = rs_fd_socket(family, SOCK_DGRAM, 0);
        if (spare < 0)
            return 0;
        ask_for(spare, direction, INT_MAX);
        direction->most = get_option(spare, direction->option);
        rs_fd_close(&spare);
    }
    return direction->most;
}

/* The last of three numbers. Where it is hidden, the kernel's tuning is trusted. */
static size_t read_tcp_most(const char *path)
{
    char line[64];
    const char *last = rs_read_first_line(path, line, sizeof line) ? strrchr(line, '\t') : NULL;

    return last ? strtoul(last, NULL, 10) : SIZE_MAX;
}

static size_t most_if_left_alone(int fd, struct direction *direction)
{
    if (get_option(fd, SO_PROTOCOL) != IPPROTO_TCP)
        return get_option(fd, direction->option);
    if (direction->tcp_most == 0)
        direction->tcp_most = read_tcp_most(direction->tcp_limits);
    return direction->tcp_most;
}

static void set_size(int fd, struct direction *direction, size_t size)
{
    size_t most = most_allowed(direction, (int)get_option(fd, SO_DOMAIN));
    /* The kernel's own ceiling is one byte short of the largest setting. */
    bool allowed = most == 0 || rs_min(size, INT_MAX / 2) <= most / 2;
    bool asks = allowed || most >= most_if_left_alone(fd, direction);

    if (asks)
        ask_for(fd, direction, size);
    if (!allowed && !atomic_exchange(&direction->told, true))
        rs_say("%s asks for %zu bytes, and the kernel allows %zu (%s); %s", direction->setting,
               size, most / 2, direction->limit,
               asks ? "using that" : "leaving the size to the kernel, which gives more");
}

void rs_socket_buffers_set(int fd, const struct rs_settings *settings)
{
    if (settings->send_buffer)
        set_size(fd, &sending, settings->send_buffer);
    if (settings->receive_buffer)
        set_size(fd, &receiving, settings->receive_buffer);
}
