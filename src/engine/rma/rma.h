/* Reads, writes and atomics, at their initiator and at their target. */
#ifndef RS_ENGINE_RMA_RMA_H
#define RS_ENGINE_RMA_RMA_H

#include "engine/operation.h"

/* Reads, writes and atomics in flight to one peer. It bounds what their answers take. */
enum { RS_REQUESTS_MOST = 256 };

/* Each starts one whose turn has come, or returns -FI_EAGAIN. */
int rs_read_start(struct rs_peer *peer, const struct rs_rma *rma);
int rs_write_start(struct rs_peer *peer, const struct rs_rma *rma);

/* serve.c: the target's side of reads, writes and atomics. */

const char *rs_on_write(struct rs_peer *peer, unsigned flags, struct rs_reader *body);
const char *rs_on_read(struct rs_peer *peer, unsigned flags, struct rs_reader *body);
const char *rs_on_atomic(struct rs_peer *peer, unsigned flags, struct rs_reader *body);
const char *rs_on_release(struct rs_peer *peer, unsigned flags, struct rs_reader *body);

#endif
