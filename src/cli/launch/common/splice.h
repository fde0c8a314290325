/* One end of a daemon's connection to its launcher: a socket on loopback, spliced to a trunk. Each
 * direction has a window, so a reader that stalls holds up its writer as it would over TCP. */
#ifndef RS_CLI_LAUNCH_COMMON_SPLICE_H
#define RS_CLI_LAUNCH_COMMON_SPLICE_H

#include "cli/launch/common/loop.h"
#include "cli/launch/common/spool.h"
#include "cli/launch/common/trunk.h"

struct rs_splice;

struct rs_splice_user {
    void (*spoke)(struct rs_splice *splice); /* bytes have come from the socket */
    void (*hung_up)(struct rs_splice *splice);
};

/* All zeros is a closed one, on which every call but the first is harmless. */
struct rs_splice {
    struct rs_source socket;
    struct rs_trunk *trunk;
    uint32_t id;
    struct rs_spool unwritten;
    size_t in_flight; /* sent, and not yet passed on at the other end */
    size_t written;   /* passed on here, and not yet told of */
    bool finishing;
    const struct rs_splice_user *user; /* may be NULL */
};

/* Takes a non-blocking socket, which may still be connecting. */
void rs_splice_open(struct rs_splice *splice, int fd, struct rs_trunk *trunk, uint32_t id,
                    const struct rs_splice_user *user);
/* For RS_NOTE_DATA and RS_NOTE_ROOM. */
void rs_splice_take(struct rs_splice *splice, const struct rs_note *note);
/* Closes it once all that has arrived is written. */
void rs_splice_finish(struct rs_splice *splice);
/* For a process that has ended: sends what it has left in the socket, and closes. */
void rs_splice_drain(struct rs_splice *splice);
void rs_splice_close(struct rs_splice *splice);

#endif
