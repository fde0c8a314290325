/* Threads that live as guests in another's process. */
#ifndef RS_BASE_OS_THREAD_H
#define RS_BASE_OS_THREAD_H

#include <pthread.h>
#include <signal.h>

#include "base/util.h"

/* Starts a thread with a stack that does not depend on `ulimit -s`, and with the signal mask of
 * rs_thread_block_signals. Returns 0 or a negative errno. */
int rs_thread_start(pthread_t *thread, void *(*run)(void *), void *argument);

/* Blocks all signals but those that a thread brings on itself. The kernel kills a process that has
 * such a one blocked, though the program's handler might have mended the cause. */
void rs_thread_block_signals(sigset_t *before);

/* These go around a call in which a library starts threads. If no stack of the default size can be
 * had, the first lowers that default, and returns it for the second. Otherwise it returns 0. */
size_t rs_thread_lower_default_stack(void);
void rs_thread_restore_default_stack(size_t size);

#endif
