#include "job/pmi/pmi_exit.h"

#include <poll.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"
#include "base/os/clock.h"
#include "job/net.h"

static struct {
    pid_t owner; /* 0 unless armed */
    uint32_t rank;
    int fd;
    ino_t inode; /* tells the socket from a later file of the same number */
} session;

static ino_t inode_of(int fd)
{
    struct stat status;

    return fstat(fd, &status) == 0 ? status.st_ino : 0;
}

void rs_pmi_exit_arm(int fd, uint32_t rank)
{
    session.owner = getpid();
    session.rank = rank;
    session.fd = fd;
    session.inode = inode_of(fd);
}

void rs_pmi_exit_disarm(void)
{
    session.owner = 0;
}

static bool has_unread_output(int fd)
{
    struct stat status;
    int unread;

    return fstat(fd, &status) == 0 && S_ISFIFO(status.st_mode) &&
           ioctl(fd, FIONREAD, &unread) == 0 && unread > 0;
}

__attribute__((destructor)) static void end_job(void)
{
    static const char request[] = "cmd=abort exitcode=1\n";
    rs_time deadline = rs_now() + RS_SECOND;

    if (session.owner != getpid() || session.inode != inode_of(session.fd))
        return;
    fflush(NULL);
    rs_say("rank %u exits from a job that it has not left, or that has failed", session.rank);
    /* The launcher drops what it has not read by then: the program's account of the failure. */
    while ((has_unread_output(STDOUT_FILENO) || has_unread_output(STDERR_FILENO)) &&
           rs_now() < deadline)
        poll(NULL, 0, 1);
    rs_net_write(session.fd, request, sizeof request - 1);
}
