/* An operation as a value, for those that cannot simply go to the engine: with FI_FENCE it must
 * wait for earlier ones, and with FI_TRIGGER for a counter. */
#ifndef RS_FRONT_OFI_TRANSFER_REQUEST_H
#define RS_FRONT_OFI_TRANSFER_REQUEST_H

#include "front/ofi/endpoint.h"

#define RS_WAITING_FLAGS (FI_TRIGGER | FI_FENCE)

enum rs_request_kind {
    RS_REQUEST_SEND,
    RS_REQUEST_RECEIVE,
    RS_REQUEST_READ,
    RS_REQUEST_WRITE,
    RS_REQUEST_ATOMIC,
};

struct rs_request {
    struct rs_endpoint *endpoint; /* never an alias, which may be closed first */
    enum rs_request_kind kind;
    fi_addr_t address;
    uint64_t flags; /* as the program gave them */
    void *context;
    union {
        struct rs_send send;
        struct rs_receive receive;
        struct rs_rma rma;
        struct rs_atomic atomic;
    };
};

/* The whole of a data transfer call that has any of RS_WAITING_FLAGS or RS_REFUSED_FLAGS. Reads,
 * writes and atomics have been checked; messages are checked here. */
RS_COLD ssize_t rs_request_post(const struct rs_request *request);

/* The same for the parts of a message. */
RS_COLD ssize_t rs_request_send(struct fid_ep *fid, fi_addr_t address, uint64_t flags,
                                struct rs_send send);
RS_COLD ssize_t rs_request_receive(struct fid_ep *fid, fi_addr_t source, uint64_t flags,
                                   struct rs_receive receive);

/* The rest need the domain's lock. */

/* Hands it to the engine. Returns 0 or a negative FI_E* code, which is -FI_EAGAIN while it is
 * fenced behind operations that have not completed. */
int rs_request_attempt(const struct rs_request *request);
/* The flags of its completion, and which of the endpoint's counters counts it. */
uint64_t rs_request_completion_flags(const struct rs_request *request);
enum rs_count rs_request_counter(const struct rs_request *request);

#endif
