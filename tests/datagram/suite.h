/* What the datagram tests share. They run on the first host of a private cluster. */
#ifndef DATAGRAM_SUITE_H
#define DATAGRAM_SUITE_H

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

#include "support/support.h"

#define HOST_V4 "10.77.0.1"
#define HOST_V6 "fd77::1"

/* The caller frees both. `ask` consumes the hints, and gives NULL if nothing fits. */
struct fi_info *dgram_hints(uint64_t more_caps, uint32_t format);
struct fi_info *ask(const char *host, const char *service, uint64_t flags, struct fi_info *hints);

/* Consumes the offer. */
struct node *open_offer(struct fi_info *offer, struct node_options options);
/* An endpoint at this address, with an event queue and counters. */
struct node *dgram_open(const char *host, const char *service, uint64_t more_caps);
struct pair dgram_pair(const char *host, uint64_t more_caps);

/* The address is numeric. */
struct sockaddr_storage socket_address(const char *host, uint16_t port);
uint16_t port_of(const struct node *node);

/* One untagged message with the pattern of this seed. Each waits for its completion. */
void emit(struct node *node, size_t size, uint64_t seed);
void absorb(struct node *node, size_t size, uint64_t seed);

#endif
