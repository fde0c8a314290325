#include "core/commons.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/os/fd.h"

enum { NAME_SIZE = 64 };

struct rs_waker {
    struct rs_watch watch;
    uint64_t name;
};

uint64_t rs_host_identity(const struct rs_worker *worker)
{
    char boot[NAME_SIZE] = "";
    struct stat network, processes;

    if (!(worker->settings.links & 1U << RS_LINK_SHM) ||
        !rs_read_first_line("/proc/sys/kernel/random/boot_id", boot, sizeof boot) ||
        stat("/proc/self/ns/net", &network) != 0 || stat("/proc/self/ns/pid", &processes) != 0)
        return 0;
    return rs_mix(
        rs_mix(rs_mix(rs_hash_bytes(boot, sizeof boot) ^ network.st_ino) ^ processes.st_ino) ^
        geteuid());
}

/* A forked child does not get it. */
static void *map(int fd, size_t size)
{
    rs_fd_begin();

    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (memory != MAP_FAILED)
        madvise(memory, size, MADV_DONTFORK);
    rs_fd_end(-1);
    return memory == MAP_FAILED ? NULL : memory;
}

void *rs_segment_make(size_t size, struct rs_segment_ticket *ticket)
{
    char name[NAME_SIZE];
    struct rlimit limit;
    void *memory = NULL;

    *ticket = (struct rs_segment_ticket){.process = getpid(), .fd = -1};
    /* Growing a file past this limit raises a signal. */
    if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur < size)
        return NULL;
    rs_random(&ticket->token, sizeof ticket->token);
    snprintf(name, sizeof name, "ripstop-%016" PRIx64, ticket->token);
    rs_fd_begin();
    ticket->fd = rs_fd_end(memfd_create(name, MFD_CLOEXEC));
    if (ticket->fd >= 0 && ftruncate(ticket->fd, (off_t)size) == 0)
        memory = map(ticket->fd, size);
    if (!memory)
        rs_fd_close(&ticket->fd);
    return memory;
}

/* The name is checked first, since merely to open some other process's device may do harm. */
void *rs_segment_open(size_t size, const struct rs_segment_ticket *ticket)
{
    char path[NAME_SIZE], due[NAME_SIZE], found[NAME_SIZE] = "";
    struct stat status;
    void *memory = NULL;

    snprintf(path, sizeof path, "/proc/%d/fd/%d", ticket->process, ticket->fd);
    snprintf(due, sizeof due, "/memfd:ripstop-%016" PRIx64, ticket->token);
    if (readlink(path, found, sizeof found - 1) < 0 || strncmp(found, due, strlen(due)) != 0)
        return NULL;
    rs_fd_begin();

    int fd = rs_fd_end(open(path, O_RDWR | O_CLOEXEC));
    if (fd >= 0 && fstat(fd, &status) == 0 && (size_t)status.st_size == size)
        memory = map(fd, size);
    rs_fd_close(&fd);
    return memory;
}

void rs_segment_unmap(void *memory, size_t size)
{
    if (memory)
        munmap(memory, size);
}

static socklen_t address_of(uint64_t name, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};

    int length = snprintf(address->sun_path + 1, sizeof address->sun_path - 1,
                          "ripstop-waker-%016" PRIx64, name);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
}

static void woken(struct rs_watch *watch, RS_UNUSED uint32_t events)
{
    recv(watch->fd, NULL, 0, 0);
}

struct rs_waker *rs_waker_open(struct rs_worker *worker)
{
    struct rs_waker *waker = malloc(sizeof *waker);
    struct sockaddr_un address;

    if (!waker)
        return NULL;
    rs_random(&waker->name, sizeof waker->name);
    rs_watch_init(&waker->watch, rs_fd_socket(AF_UNIX, SOCK_DGRAM, 0), woken);

    socklen_t size = address_of(waker->name, &address);
    if (waker->watch.fd >= 0 && bind(waker->watch.fd, (struct sockaddr *)&address, size) == 0 &&
        rs_reactor_watch(&worker->reactor, &waker->watch, EPOLLIN) == 0)
        return waker;
    rs_fd_close(&waker->watch.fd);
    free(waker);
    return NULL;
}

void rs_waker_close(struct rs_waker *waker, struct rs_worker *worker)
{
    if (waker)
        rs_reactor_close(&worker->reactor, &waker->watch, free, waker);
}

uint64_t rs_waker_name(const struct rs_waker *waker)
{
    return waker ? waker->name : 0;
}

void rs_waker_wake(const struct rs_waker *own, uint64_t name)
{
    struct sockaddr_un address;
    socklen_t size = address_of(name, &address);

    if (own)
        sendto(own->watch.fd, NULL, 0, MSG_NOSIGNAL, (struct sockaddr *)&address, size);
}
