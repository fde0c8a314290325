/* One-sided memory fences, by membarrier(2). The frequent side of a handshake needs only a compiler
 * barrier, if the rare side makes every running thread execute a fence. */
#ifndef RS_BASE_FENCE_H
#define RS_BASE_FENCE_H

#include "base/util.h"

/* Whether the kernel allows it. The first call may take some milliseconds. */
bool rs_fence_available(void);

/* These need rs_fence_available. The second reaches the processes that have called that too. */
void rs_fence_this_process(void);
void rs_fence_all_processes(void);

#endif
