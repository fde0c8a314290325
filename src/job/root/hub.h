/* The root's side of the protocol, without I/O: messages and the time come in, and bytes for each
 * member and a deadline go out. Members move in lockstep, so all share one copy of a result. */
#ifndef RS_JOB_ROOT_HUB_H
#define RS_JOB_ROOT_HUB_H

#include "job/root/message.h"

enum rs_seat_state {
    RS_SEAT_EMPTY,
    RS_SEAT_BUSY,    /* between calls */
    RS_SEAT_WAITING, /* has entered the current round */
    RS_SEAT_LEFT,
    RS_SEAT_GONE, /* lost, or turned away by a job that had failed */
};

struct rs_seat {
    enum rs_seat_state state;
    size_t sent; /* of the result and then the failure */
    char label[RS_LABEL_SIZE];
};

struct rs_hub {
    uint32_t size;
    struct rs_seat *seats;
    struct rs_bytes *blobs;
    bool started;
    rs_time deadline; /* when rs_hub_tick is next due */

    uint32_t waiting;
    uint32_t first_waiting; /* it decided the call */
    enum rs_call call;
    uint32_t first_left; /* `size` while nobody has */

    struct rs_bytes result;
    struct rs_bytes failure; /* empty until the job fails; the first cause stands */
};

/* False without memory; destroy it either way. */
bool rs_hub_init(struct rs_hub *hub, uint32_t size);
void rs_hub_destroy(struct rs_hub *hub);

/* True if the caller now has the seat of its rank. If not, it is to be sent the refusal. */
bool rs_hub_admit(struct rs_hub *hub, const struct rs_hello *hello, rs_time now,
                  struct rs_failure *refusal);
void rs_hub_receive(struct rs_hub *hub, uint32_t rank, const struct rs_root_message *message);
/* The member's connection has ended with this errno: EPIPE for a plain end of stream. */
void rs_hub_lose(struct rs_hub *hub, uint32_t rank, int error);
void rs_hub_tick(struct rs_hub *hub, rs_time now);
void rs_hub_fail(struct rs_hub *hub, int error, const char *format, ...) RS_PRINTF(3, 4);

/* The next bytes for a member, of size 0 if there are none, and how many of them went out. */
struct ripstop_blob rs_hub_output(const struct rs_hub *hub, uint32_t rank);
void rs_hub_sent(struct rs_hub *hub, uint32_t rank, size_t size);

/* Whether the member's connection should stay open. */
bool rs_hub_is_seated(const struct rs_hub *hub, uint32_t rank);
/* True once rank 0 has gone and everybody has been told all there is to tell. */
bool rs_hub_is_over(const struct rs_hub *hub);

#endif
