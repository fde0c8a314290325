/* The ways in which an MPI's traffic can pass Ripstop by. */
#ifndef RS_GUARD_BYPASS_H
#define RS_GUARD_BYPASS_H

#include "base/log.h"

/* Before MPI starts: turns off the collective libraries that open connections of their own. */
void rs_bypass_close(void);

/* Once MPI has started, and before the program has given it a byte: whether traffic between hosts
 * could go another way than through Ripstop. If so, `cause` says which. */
bool rs_bypass_find(char cause[RS_LINE_SIZE]);

#endif
