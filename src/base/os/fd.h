/* Descriptors that a forked child does not keep. Close-on-exec is not enough: a child that never
 * execs would hold our sockets open, and so hide its parent's death from the peers.
 *
 * Each call that makes one returns it, non-blocking and close-on-exec, or a negative errno. */
#ifndef RS_BASE_OS_FD_H
#define RS_BASE_OS_FD_H

#include <sys/socket.h>

#include "base/util.h"

int rs_fd_socket(int family, int type, int protocol);
int rs_fd_accept(int listener);
int rs_fd_epoll(void);
int rs_fd_event(void);

/* Makes an epoll set readable while `fd` is. Returns 0 or a negative errno. */
int rs_fd_watch(int set, int fd);

/* For any other call that makes a descriptor: no fork happens between these two. The second takes
 * that call's result, with its errno still in place. */
void rs_fd_begin(void);
int rs_fd_end(int result);

/* Closes the descriptor, if it is not negative, and sets it to -1. */
void rs_fd_close(int *fd);
/* Closes it after a call that has failed, and returns that call's errno, negated. */
int rs_fd_close_with_errno(int fd);

/* Whether a caller that holds `held` others should give some up, having just got this descriptor or
 * negative errno. The kernel hands out the lowest free number, so a new descriptor's number tells
 * how full the table is. */
bool rs_fd_runs_short(int fd, size_t held);
/* Whether it is in the lower half of what the process may have. */
bool rs_fd_plentiful(int fd);

/* Call it before starting a thread, with any open descriptor. Once threads share the kernel's table
 * of descriptors, each doubling of it stalls the process for many milliseconds. */
void rs_fd_grow_table(int fd);

/* Make an event descriptor readable, and no longer so. */
void rs_fd_signal(int event);
void rs_fd_drain(int event);

/* Reads the first line of a file, as fgets does. False if there is none. */
bool rs_read_first_line(const char *path, char *line, int room);

/* Differs in a forked child from what it was in the parent. */
unsigned rs_fork_generation(void);

#endif
