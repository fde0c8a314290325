/* What the guard does around each call that starts MPI. One such call may run inside another, when
 * a profiling tool wraps it. */
#ifndef RS_GUARD_START_H
#define RS_GUARD_START_H

#include "base/util.h"

/* Lets the MPI read its settings. From here on, the guard answers for the key. */
void rs_start_unlatch(void);

/* `threaded`: the program asks for MPI_THREAD_MULTIPLE, or may. */
void rs_start_prepare(bool threaded);

/* MPI has started. Unless Ripstop carries it, this ends a process that has a key, and otherwise
 * says so. */
void rs_start_judge(void);

/* The same for a library that Ripstop never carries, before it starts. */
void rs_start_reject(const char *cause);

#endif
