/* What the processes of one host can have in common beyond their links: memory that several of them
 * map, and a way to end each other's naps that needs no connection. */
#ifndef RS_CORE_COMMONS_H
#define RS_CORE_COMMONS_H

#include "core/worker.h"

/* The same for processes that can open each other's segments and reach each other's wakers, and
 * otherwise different. 0 if this process cannot tell, or its settings rule out shared memory. */
uint64_t rs_host_identity(const struct rs_worker *worker);

/* How to find a segment while its maker has it open. It has no name, so nothing is left behind. */
struct rs_segment_ticket {
    uint64_t token;
    int32_t process, fd; /* fd is negative if there is none */
};

/* Each returns the mapping, zeroed at first, or NULL. The maker closes the ticket's descriptor. */
void *rs_segment_make(size_t size, struct rs_segment_ticket *ticket);
void *rs_segment_open(size_t size, const struct rs_segment_ticket *ticket);
void rs_segment_unmap(void *memory, size_t size);

/* A datagram to it counts as work for its worker. These two need the lock, and NULL is none. */
struct rs_waker *rs_waker_open(struct rs_worker *worker);
void rs_waker_close(struct rs_waker *waker, struct rs_worker *worker);

uint64_t rs_waker_name(const struct rs_waker *waker);
/* Wakes the process whose waker has this name, if it can do so at once. */
void rs_waker_wake(const struct rs_waker *own, uint64_t name);

#endif
