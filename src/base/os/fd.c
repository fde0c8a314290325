#include "base/os/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>
#if __has_include(<sys/single_threaded.h>)
#include <sys/single_threaded.h>
#define IS_SINGLE_THREADED __libc_single_threaded
#else
#define IS_SINGLE_THREADED false
#endif

/* Left to the application, and to peers that dial in while we make room. */
enum { SPARE_DESCRIPTORS = 12 };

/* With fewer than this, it is not we who have used up the descriptors. */
enum { FEW_DESCRIPTORS = 4 };

/* It costs the kernel 8 bytes for each. */
enum { EARLY_TABLE_SIZE = 4096 };

static pthread_once_t handlers_once = PTHREAD_ONCE_INIT;
static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static bool *ours;
static size_t table_size;
static unsigned generation;

static void lock_table(void)
{
    pthread_mutex_lock(&table_lock);
}

static void unlock_table(void)
{
    pthread_mutex_unlock(&table_lock);
}

static void close_all_in_child(void)
{
    for (size_t fd = 0; fd < table_size; fd++) {
        if (ours[fd])
            close((int)fd);
        ours[fd] = false;
    }
    generation++;
    unlock_table();
}

static void install_handlers(void)
{
    pthread_atfork(lock_table, unlock_table, close_all_in_child);
}

/* After the provider's own clean-up, which has no priority and so runs earlier. */
__attribute__((destructor(101))) static void free_table(void)
{
    lock_table();
    free(ours);
    ours = NULL;
    table_size = 0;
    unlock_table();
}

static bool remember(size_t fd)
{
    if (fd >= table_size) {
        size_t size = 2 * fd + 64;
        bool *larger = realloc(ours, size);
        if (!larger)
            return false;
        memset(larger + table_size, 0, size - table_size);
        ours = larger;
        table_size = size;
    }
    ours[fd] = true;
    return true;
}

void rs_fd_begin(void)
{
    pthread_once(&handlers_once, install_handlers);
    lock_table();
}

int rs_fd_end(int result)
{
    if (result < 0) {
        result = -errno;
    } else if (!remember((size_t)result)) {
        close(result);
        result = -ENOMEM;
    }
    unlock_table();
    return result;
}

int rs_fd_socket(int family, int type, int protocol)
{
    rs_fd_begin();
    return rs_fd_end(socket(family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, protocol));
}

int rs_fd_accept(int listener)
{
    rs_fd_begin();
    return rs_fd_end(accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC));
}

int rs_fd_epoll(void)
{
    rs_fd_begin();
    return rs_fd_end(epoll_create1(EPOLL_CLOEXEC));
}

int rs_fd_watch(int set, int fd)
{
    struct epoll_event event = {.events = EPOLLIN, .data.fd = fd};

    return epoll_ctl(set, EPOLL_CTL_ADD, fd, &event) < 0 ? -errno : 0;
}

int rs_fd_event(void)
{
    rs_fd_begin();
    return rs_fd_end(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC));
}

void rs_fd_close(int *fd)
{
    if (*fd < 0)
        return;
    lock_table();
    if ((size_t)*fd < table_size)
        ours[*fd] = false;
    close(*fd);
    unlock_table();
    *fd = -1;
}

int rs_fd_close_with_errno(int fd)
{
    int error = errno;

    rs_fd_close(&fd);
    return -error;
}

bool rs_fd_runs_short(int fd, size_t held)
{
    struct rlimit limit;

    if (fd < 0)
        return fd == -EMFILE || fd == -ENFILE;
    return held >= FEW_DESCRIPTORS && getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
           (rlim_t)fd + SPARE_DESCRIPTORS >= limit.rlim_cur;
}

bool rs_fd_plentiful(int fd)
{
    struct rlimit limit;

    return getrlimit(RLIMIT_NOFILE, &limit) == 0 && (rlim_t)fd < limit.rlim_cur / 2;
}

void rs_fd_grow_table(int fd)
{
    struct rlimit limit;

    if (!IS_SINGLE_THREADED || getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return;

    int copy = fcntl(fd, F_DUPFD_CLOEXEC, (int)rs_min(limit.rlim_cur, EARLY_TABLE_SIZE) - 1);
    if (copy >= 0)
        close(copy);
}

void rs_fd_signal(int event)
{
    eventfd_write(event, 1);
}

void rs_fd_drain(int event)
{
    eventfd_t count;

    eventfd_read(event, &count);
}

bool rs_read_first_line(const char *path, char *line, int room)
{
    FILE *file = fopen(path, "re");
    bool found = file && fgets(line, room, file);

    if (file)
        fclose(file);
    return found;
}

unsigned rs_fork_generation(void)
{
    pthread_once(&handlers_once, install_handlers);
    return generation;
}
