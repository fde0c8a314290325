/* Every collective call is one round, in which each member gives a blob and gets those of all. */
#ifndef RS_JOB_ROUND_H
#define RS_JOB_ROUND_H

#include <ripstop/job.h>

#include "base/util.h"

#define RS_BLOB_MOST RS_GIB

enum { RS_JOB_SIZE_MOST = 1 << 20 };

/* The call that a member makes. The numbers travel, both to a root and through a launcher. */
enum rs_call { RS_CALL_JOIN, RS_CALL_BARRIER, RS_CALL_EXCHANGE, RS_CALL_LEAVE, RS_CALLS };

/* "a barrier", to follow "is in". */
const char *rs_call_name(enum rs_call call);

/* Copies the blobs and their data into one allocation at `*all`, unless `all` is NULL. */
int rs_blobs_copy(const struct ripstop_blob *blobs, size_t count, struct ripstop_blob **all);

#endif
