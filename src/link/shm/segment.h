/* The memory that two processes share: a sealed memfd, passed over their Unix socket. It has no
 * name, so nothing is left behind, and the size of /dev/shm does not matter. */
#ifndef RS_LINK_SHM_SEGMENT_H
#define RS_LINK_SHM_SEGMENT_H

#include "link/shm/ring.h"

/* The largest page size in use, so that an arena is whole pages everywhere. */
enum { RS_ARENAS_OFFSET = 64 * 1024 };

/* What one side shows of its grants, and of its use of the other's. See direct.h. */
struct rs_grant_board {
    _Atomic uint64_t generations[2];       /* of its grants to read, and to write */
    _Atomic uint64_t writing;              /* the other's generation under which it is, or 0 */
    _Atomic uint64_t token, token_address; /* a random number, and where it keeps that privately */
    _Atomic uint32_t copies;
};

/* How one side wants to hear of new records, and of room that it waits for. */
struct rs_doorbell {
    /* It polls, and fences all processes before it stops: the other side need do nothing. */
    alignas(RS_SLOT_SIZE) _Atomic uint32_t polling;
    _Atomic uint32_t armed; /* whoever clears this sends a byte on the socket */
    _Atomic uint32_t wants_room;
    _Atomic uint32_t can_be_fenced;
    /* On a line of its own, because the rest is read for every record. */
    alignas(RS_LINE) struct rs_grant_board board;
};

/* Index 0 is the dialler's: its doorbell, and what it writes. */
struct rs_shared {
    union {
        struct {
            struct rs_doorbell doorbells[2];
            struct rs_ring rings[2];
        };
        uint8_t before_arenas[RS_ARENAS_OFFSET];
    };
    uint8_t arenas[2][RS_ARENA_SIZE];
};

/* Both return 0 or a negative errno; receiving gives -EAGAIN until it has come. */
int rs_shared_send(int socket, struct rs_shared **shared);
int rs_shared_receive(int socket, struct rs_shared **shared);
void rs_shared_unmap(struct rs_shared *shared);

#endif
