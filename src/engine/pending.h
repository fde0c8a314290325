/* Operations that wait at the sender, in order, for credit or for room in the channel.
 *
 * They hold the caller's buffer and no copy. An inject has no buffer to hold, so it gets -FI_EAGAIN
 * for as long as the peer makes room, and is copied only once the peer has stopped doing so. */
#ifndef RS_ENGINE_PENDING_H
#define RS_ENGINE_PENDING_H

#include "base/list.h"

struct rs_peer;
struct rs_rma;
struct rs_send;

struct rs_pending {
    struct rs_list operations;
    size_t count;
    size_t copied;    /* what the injects among them take */
    size_t allowance; /* what they may take; it grows while the peer stands still */
    bool refused;     /* an inject has been turned away since the last alarm */
    bool then_close;  /* the channel closes once they have left */
};

/* Each is for an operation that cannot start now. It returns 0 if the operation waits, and else a
 * negative FI_E* code. */
int rs_pending_add_send(struct rs_peer *peer, const struct rs_send *send);
int rs_pending_add_rma(struct rs_peer *peer, const struct rs_rma *rma, bool writes);

/* What they wait for may have come. They are tried at the next settle. */
void rs_pending_wake(struct rs_peer *peer);
/* Starts as many as can start. Only for rs_node_user.writable. */
void rs_pending_start(struct rs_peer *peer);
void rs_pending_alarm(struct rs_peer *peer);

/* Ends the send with this context with FI_ECANCELED, if it is here. */
bool rs_pending_cancel(struct rs_peer *peer, const void *context);
/* Ends them all, or all but the injects, which have completed for the caller. Returns how many. */
size_t rs_pending_end(struct rs_peer *peer, bool injects_too, int error, const char *text);

#endif
