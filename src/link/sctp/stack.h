/* What the driver needs of an SCTP implementation. A socket is bound to one local address, so no
 * association has a second path. Calls never block, return 0 or a negative errno, and raise no
 * event before they return. */
#ifndef RS_LINK_SCTP_STACK_H
#define RS_LINK_SCTP_STACK_H

#include "base/os/clock.h"
#include "link/link.h"

/* In milliseconds. The protocol's own defaults take minutes to give up on a path. */
enum {
    RS_SCTP_RTO_LEAST = 30,
    RS_SCTP_RTO_FIRST = 100,
    RS_SCTP_RTO_MOST = 1000,
    RS_SCTP_INIT_RTO_MOST = 500,
    RS_SCTP_SACK_DELAY = 4,
    RS_SCTP_HEARTBEAT = 1000,
};

enum {
    RS_SCTP_RETRIES = 8,
    RS_SCTP_STREAMS = 16,
    /* A message holds up the other streams until it is sent whole. */
    RS_SCTP_MESSAGE_MOST = 32 * RS_KIB,
    /* Some room is kept for messages up to this size, so that bulk data cannot shut them out. */
    RS_SCTP_SMALL_MESSAGE = RS_KIB,
    RS_SCTP_PARTS_MOST = 64,
};

struct rs_sctp_socket_events {
    /* There may be something to accept or receive, or room to send. The owner accepts or receives
     * until there is no more, and returns whether it found work. */
    bool (*ready)(void *owner);
    /* For a listener: nobody is at that address, and the stack will not notice by itself. */
    void (*refused)(void *owner, const struct rs_ip *ip, uint16_t port);
};

/* The driver sets these. The memory outlasts the callback in which the socket is closed. */
struct rs_sctp_socket {
    const struct rs_sctp_socket_events *events;
    void *owner;
};

/* An association, as far as a stack knows it. */
struct rs_sctp_flow {
    uint32_t id; /* 0 on a one-to-one socket */
    struct rs_ip ip;
    uint16_t port;
    /* Known once it is up. */
    unsigned streams;
    size_t message_size;
    /* The kernel's stack: what it may hold of a shared send buffer, since it was last drained. */
    struct rs_sctp_share {
        size_t charged, limit; /* no limit is 0 */
    } share;
    /* The user's stack: the peer's name there, and its count of packets when room ran out. */
    uint16_t mapped_port;
    uint64_t full_at;
};

struct rs_sctp_message {
    unsigned stream;
    uint32_t label; /* travels as the payload protocol identifier */
    const struct iovec *parts;
    size_t count, size;
};

enum rs_sctp_news {
    RS_SCTP_NOTHING,
    RS_SCTP_OTHER,
    RS_SCTP_DATA, /* a message, or the next piece of one */
    RS_SCTP_UP,
    RS_SCTP_DRAINED,
    RS_SCTP_NOT_STARTED, /* refused or never answered: the stacks do not say which */
    RS_SCTP_LOST,
};

struct rs_sctp_arrival {
    uint32_t id, label;
    size_t size;
    int error; /* of RS_SCTP_LOST */
};

struct rs_sctp_status {
    bool unacknowledged;
    uint64_t packets_heard;
    rs_time round_trip;
};

struct rs_sctp_stack {
    enum rs_link_kind kind;
    /* Replaces port 0 by the one it got. */
    int (*listen)(struct rs_driver_host *host, struct rs_target *where, enum rs_sctp_style style,
                  struct rs_sctp_socket **listener);
    /* One-to-one only: a socket that has been called, and one to call with. Both are to be closed
     * before their listener. */
    int (*accept)(struct rs_sctp_socket *listener, struct rs_sctp_socket **socket);
    int (*open)(struct rs_sctp_socket *listener, struct rs_sctp_socket **socket);
    /* Starts an association with the flow's address, or finds one that is not yet reported. */
    int (*connect)(struct rs_sctp_socket *socket, struct rs_sctp_flow *flow);
    /* Fills in the flow of an association that is up, from its ID. */
    int (*describe)(struct rs_sctp_socket *socket, struct rs_sctp_flow *flow);
    /* All or nothing. After -EAGAIN, `ready` comes when `has_room` may have turned true. */
    int (*send)(struct rs_sctp_socket *socket, struct rs_sctp_flow *flow,
                const struct rs_sctp_message *message);
    bool (*has_room)(struct rs_sctp_socket *socket, const struct rs_sctp_flow *flow);
    enum rs_sctp_news (*receive)(struct rs_sctp_socket *socket, void *buffer, size_t size,
                                 struct rs_sctp_arrival *arrival);
    void (*status)(struct rs_sctp_socket *socket, const struct rs_sctp_flow *flow,
                   struct rs_sctp_status *status);
    /* Ends one association of a one-to-many socket, if it is up. */
    void (*abort)(struct rs_sctp_socket *socket, const struct rs_sctp_flow *flow);
    void (*close)(struct rs_sctp_socket *socket, bool graceful);
};

extern const struct rs_sctp_stack rs_sctp_kernel_stack;
/* Only in a build with RS_HAVE_USRSCTP. */
extern const struct rs_sctp_stack rs_sctp_user_stack;

bool rs_sctp_kernel_present(void);

#endif
