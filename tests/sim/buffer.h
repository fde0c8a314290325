/* An application's buffer: scattered, with guards around its parts, and watched once it has been
 * given back. */
#ifndef SIM_BUFFER_H
#define SIM_BUFFER_H

#include "base/iov.h"

enum { SIM_NAMES = 4096, SIM_NAME_SIZE = 2, SIM_PAYLOAD_MOST = 256 * 1024 };

struct sim_buffer {
    struct rs_buffer view;
    uint8_t *memory;
    size_t span;
    bool given_back;
};

/* SIM_PAYLOAD_MOST bytes that differ for each name below SIM_NAMES, and begin with that name. */
const uint8_t *sim_payload(unsigned name);

/* Blank, in at most `most_parts` parts that are whole multiples of `unit`. */
void sim_buffer_init(struct sim_buffer *buffer, size_t size, size_t most_parts, size_t unit);
void sim_buffer_fill(struct sim_buffer *buffer, const void *bytes);
/* Compares a range with `bytes`, or with blanks if that is NULL. */
bool sim_buffer_holds(const struct sim_buffer *buffer, size_t offset, const void *bytes,
                      size_t size);
/* The name that the payload at this offset begins with. */
unsigned sim_buffer_name(const struct sim_buffer *buffer, size_t offset);

/* Overwrites it, so that a late read sends wrong bytes and a late write shows in the next call. */
void sim_buffer_give_back(struct sim_buffer *buffer);
bool sim_buffer_left_alone(const struct sim_buffer *buffer);

#endif
