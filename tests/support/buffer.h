/* Payloads that can be told apart and checked. Buffers last until the test has closed its
 * endpoints, and are exactly as long as asked, so that a sanitizer sees any overrun. */
#ifndef SUPPORT_BUFFER_H
#define SUPPORT_BUFFER_H

#include "support/check.h"

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)

/* One size well inside each way of sending: in a single slot, copied, and by rendezvous. */
#define SMALL ((size_t)24)
#define MEDIUM ((size_t)3001)
#define LARGE (MIB + 13)

void *buffer_zeroed(size_t size);
uint8_t *buffer_blank(size_t size);
uint8_t *buffer_patterned(size_t size, uint64_t seed);
void buffers_free_all(void);

void fill_blank(void *buffer, size_t size);

/* A shorter pattern is a prefix of a longer one with the same seed. */
void fill_pattern(void *buffer, size_t size, uint64_t seed);

#define CHECK_PATTERN(buffer, size, seed) check_pattern_at(HERE, buffer, size, seed)
#define CHECK_BLANK(buffer, size) check_blank_at(HERE, buffer, size)
#define CHECK_SAME(got, wanted, size) check_same_at(HERE, got, wanted, size)

void check_pattern_at(struct place place, const void *buffer, size_t size, uint64_t seed);
void check_blank_at(struct place place, const void *buffer, size_t size);
void check_same_at(struct place place, const void *got, const void *wanted, size_t size);

/* A seeded generator. Returns a number below the bound. */
uint64_t random_below(uint64_t *state, uint64_t bound);

#endif
