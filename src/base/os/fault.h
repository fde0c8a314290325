/* Guarded buffers: a program may protect its memory, and lift that in a signal handler at the first
 * touch. The kernel raises no signal for its own accesses, and fails with EFAULT instead. */
#ifndef RS_BASE_OS_FAULT_H
#define RS_BASE_OS_FAULT_H

#include <sys/uio.h>

#include "base/util.h"

/* Whether the program handles faults. If not, to touch what the kernel could not would kill it.
 * Neither call changes errno. */
bool rs_faults_handled(void);

/* If it does, reads from every page of the parts and returns true: the kernel may now try again. */
bool rs_fault_in(const struct iovec *parts, size_t count);

#endif
