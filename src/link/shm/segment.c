#include "link/shm/segment.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/os/fd.h"

enum { LAYOUT_VERSION = 1 };

/* A message of one byte that carries one descriptor. */
struct envelope {
    struct msghdr message;
    struct iovec part;
    uint8_t version;
    alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
};

static void prepare(struct envelope *envelope)
{
    *envelope = (struct envelope){.version = LAYOUT_VERSION};
    envelope->part = (struct iovec){&envelope->version, 1};
    envelope->message = (struct msghdr){
        .msg_iov = &envelope->part,
        .msg_iovlen = 1,
        .msg_control = envelope->control,
        /* Not the padded size, in which a second descriptor would fit. */
        .msg_controllen = CMSG_LEN(sizeof(int)),
    };
}

static int map(int fd, struct rs_shared **shared)
{
    /* No fork may come between the mapping and the advice. */
    rs_fd_begin();
    void *memory = mmap(NULL, sizeof **shared, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    int error = memory == MAP_FAILED ? errno : 0;
    if (!error)
        madvise(memory, sizeof **shared, MADV_DONTFORK);
    rs_fd_end(-1);

    if (!error)
        *shared = memory;
    return -error;
}

void rs_shared_unmap(struct rs_shared *shared)
{
    if (shared)
        munmap(shared, sizeof *shared);
}

static int create(void)
{
    struct rlimit limit;

    /* Growing a file past this limit raises a signal. */
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < sizeof(struct rs_shared))
        return -EFBIG;

    rs_fd_begin();
    int fd = rs_fd_end(memfd_create("ripstop", MFD_CLOEXEC | MFD_ALLOW_SEALING));
    if (fd < 0 || (ftruncate(fd, sizeof(struct rs_shared)) == 0 &&
                   fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0))
        return fd;
    return rs_fd_close_with_errno(fd);
}

static int pass(int socket, int fd)
{
    struct envelope envelope;

    prepare(&envelope);

    struct cmsghdr *header = (struct cmsghdr *)envelope.control;
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    header->cmsg_len = CMSG_LEN(sizeof fd);
    memcpy(CMSG_DATA(header), &fd, sizeof fd);
    if (sendmsg(socket, &envelope.message, MSG_NOSIGNAL) == 1)
        return 0;
    /* The user has as many descriptors in transit as may be open, which soon passes. */
    return errno == ETOOMANYREFS ? -EAGAIN : -errno;
}

int rs_shared_send(int socket, struct rs_shared **shared)
{
    int fd = create();
    int result = fd < 0 ? fd : map(fd, shared);

    if (!result)
        result = pass(socket, fd);
    rs_fd_close(&fd);
    return result;
}

/* As the calls that make descriptors: -1 with errno set. */
static int take_descriptor(int socket, struct envelope *envelope)
{
    ssize_t size = recvmsg(socket, &envelope->message, MSG_CMSG_CLOEXEC);
    const struct cmsghdr *header = size > 0 ? CMSG_FIRSTHDR(&envelope->message) : NULL;
    int fd = -1;

    if (header && header->cmsg_level == SOL_SOCKET && header->cmsg_type == SCM_RIGHTS &&
        header->cmsg_len == CMSG_LEN(sizeof fd))
        memcpy(&fd, CMSG_DATA(header), sizeof fd);
    else if (size >= 0)
        errno = envelope->message.msg_flags & MSG_CTRUNC ? EMFILE : EPIPE;
    return fd;
}

/* Touching a file that the peer has shrunk would raise SIGBUS. */
static bool is_safe(int fd)
{
    struct stat status;
    int seals = fcntl(fd, F_GET_SEALS);

    return seals >= 0 && seals & F_SEAL_SHRINK && fstat(fd, &status) == 0 &&
           (size_t)status.st_size == sizeof(struct rs_shared);
}

int rs_shared_receive(int socket, struct rs_shared **shared)
{
    struct envelope envelope;

    prepare(&envelope);
    rs_fd_begin();
    int fd = rs_fd_end(take_descriptor(socket, &envelope));
    if (fd < 0)
        return fd;

    int result = envelope.version == LAYOUT_VERSION && is_safe(fd) ? map(fd, shared) : -EPROTO;
    rs_fd_close(&fd);
    return result;
}
