/* usrsctp's state belongs to the process, whatever domain calls it. One lock guards it, along with
 * all that its callbacks touch. That lock comes last: no event is raised and no descriptor is made
 * or closed while it is held. */
#ifndef RS_LINK_SCTP_USER_LIBRARY_H
#define RS_LINK_SCTP_USER_LIBRARY_H

#include "base/list.h"
#include "base/net/inbox.h"
#include "base/net/outbox.h"

/* For the holder of the lock. */
struct rs_usrsctp_buffers {
    struct rs_outbox out; /* its `fd` is -1 until the first packet */
    struct rs_inbox in;
};

/* What the library takes for a local address. */
struct rs_usrsctp_address {
    struct rs_list in_library;
    /* Takes a packet that has no checksum yet. */
    void (*output)(void *owner, const uint8_t *packet, size_t size);
    /* The process is ending: every socket on this address must be closed now. */
    void (*evict)(void *owner);
    void *owner; /* NULL while it is spare */
};

/* Leaving sends the packets that the library has made. Entering returns NULL if the library is not
 * running, and holds the lock all the same. */
struct rs_usrsctp_buffers *rs_usrsctp_enter(void);
void rs_usrsctp_leave(void);

/* The rest need the lock. */

/* The first starts the library and its thread. NULL without memory. */
struct rs_usrsctp_address *rs_usrsctp_take_address(const struct rs_usrsctp_address *model);
/* Its sockets are closed by now. The last ends the library and its thread. */
void rs_usrsctp_give_back(struct rs_usrsctp_address *address);
/* For `output`: copies a packet, to be sent when the lock is left, and returns the copy. What the
 * kernel does not take is lost, as it might be on the wire. */
uint8_t *rs_usrsctp_send(int fd, const struct rs_ip_port *to, const uint8_t *packet, size_t size);
/* Runs the timers of the whole process. Of the time since the last call it counts `most` at most: a
 * process that was kept from running has answers waiting, and should not time out. */
void rs_usrsctp_tick(rs_time now, rs_time most);

#endif
