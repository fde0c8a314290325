/* Calls in which Open MPI waits for other ranks in a loop of its own. Our PML sees only polls
 * there, and may nap only if it knows that the caller has nothing else to do. */
#ifndef RS_GUARD_BLOCKING_H
#define RS_GUARD_BLOCKING_H

/* As ripstop_guard.blocking_call. */
unsigned rs_blocking_call(void);

#endif
