/* One-sided memory fences, by membarrier(2). The frequent side of a handshake needs only a compiler
 * barrier, if the rare side makes every running thread execute a fence. */
#ifndef RS_BASE_OS_FENCE_H
#define RS_BASE_OS_FENCE_H

#include "base/util.h"

/* Whether the kernel allows it, and is quick about it. The first call may take some milliseconds.
 * It turns false for good once a fence has been refused, as by a sandbox that is entered late. */
bool rs_fence_available(void);

/* For those who have seen rs_fence_available hold. The second reaches the processes that have too.
 * If the kernel refuses, they get the same effect by waiting for milliseconds, and the caller
 * should then take to plain fences. */
void rs_fence_this_process(void);
void rs_fence_all_processes(void);

#endif
