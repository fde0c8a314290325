/* The driver's objects, which both stacks and both styles share. Private to this folder.
 *
 * A driver has a binding for each local address, a binding has associations, and an association
 * carries any number of links, which either end may open. */
#ifndef RS_LINK_SCTP_ASSOCIATION_H
#define RS_LINK_SCTP_ASSOCIATION_H

#include "base/hash.h"
#include "link/reactor.h"
#include "link/sctp/stack.h"

struct rs_sctp_binding {
    struct rs_list in_driver;
    struct rs_driver_host *host;
    const struct rs_sctp_stack *stack;
    struct rs_sctp_socket *listener;
    bool shared; /* one-to-many: the listener carries every association */
    struct rs_ip ip;
    struct rs_list associations;
    struct rs_list blocked; /* those that wait for room on the shared socket, in turn */
    struct rs_hash by_id, by_address, links;
};

struct rs_sctp_association {
    struct rs_sctp_flow flow;
    struct rs_sctp_binding *binding;
    struct rs_sctp_socket *socket; /* NULL once it has ended */
    bool up;
    bool graceful; /* a link was closed whose bytes should still arrive */
    int error;     /* of a send */
    rs_time started_at, idle_since, heard_at;
    uint64_t packets_heard;

    /* Kept by stream.c. */
    struct rs_list links;                  /* those that are open */
    struct rs_list fresh, waiting, ending; /* to be told `connected`, `writable`; to send an end */
    size_t ends_unsent;
    uint32_t last_serial;
    unsigned stream_users[RS_SCTP_STREAMS];

    struct rs_list in_binding, in_blocked;
    struct rs_hashed by_id, by_address;
    struct rs_timer timer;
    struct rs_watch remains; /* has no descriptor: it puts off freeing */
};

/* association.c */

/* Listens on one address, and replaces port 0 by the one it got. */
int rs_sctp_binding_open(struct rs_sctp_binding *binding, struct rs_driver_host *host,
                         const struct rs_sctp_stack *stack, struct rs_target *where);
/* All its links are closed by now. */
void rs_sctp_binding_close(struct rs_sctp_binding *binding);
/* As rs_driver_ops.dial. It starts an association unless there is one. */
int rs_sctp_binding_dial(struct rs_sctp_binding *binding, const struct rs_target *target,
                         struct rs_link **link);

/* False if the message was not taken. Then the waiting links will be resumed or broken. */
bool rs_sctp_association_send(struct rs_sctp_association *association,
                              const struct rs_sctp_message *message);
/* Ends it soon, after what can still be read. */
void rs_sctp_association_fail(struct rs_sctp_association *association, int error);
/* Its last link has been closed. This may end it. */
void rs_sctp_association_vacated(struct rs_sctp_association *association);
void rs_sctp_association_health(struct rs_sctp_association *association,
                                struct rs_link_health *health);

/* stream.c. All but the first raise events, which may end the association. */

/* NULL without memory. */
struct rs_link *rs_sctp_stream_open(struct rs_sctp_association *association);
void rs_sctp_streams_announce(struct rs_sctp_association *association);
void rs_sctp_streams_deliver(struct rs_sctp_association *association, uint32_t label,
                             const void *bytes, size_t size);
void rs_sctp_streams_resume(struct rs_sctp_association *association);
void rs_sctp_streams_break(struct rs_sctp_association *association, int error);

#endif
