/* What the files of the behaviour suite share. */
#ifndef API_SUITE_H
#define API_SUITE_H

#include <string.h>

#include "support/support.h"

/* Whether a message meets a posted receive, or waits for one. */
enum arrival { EXPECTED, UNEXPECTED };

struct scenario {
    uint64_t kind;
    size_t size;
    enum arrival arrival;
};

/* Runs the body for both kinds of message, SMALL, MEDIUM and LARGE, and both kinds of arrival. */
void for_each_scenario(struct pair pair, void (*body)(struct pair, struct scenario));

const char *kind_name(uint64_t kind);

/* A regular expression for the link that this run is about, as the provider prints it. */
const char *expected_link(void);

/* Cuts a buffer into parts of uneven size, of which the second of three or more is empty. Each is
 * a buffer of its own, so that a provider that treats them as one is caught. */
void scatter(const uint8_t *whole, size_t size, struct iovec *parts, size_t count);
uint8_t *gather(const struct iovec *parts, size_t count);

#endif
