/* A card is an endpoint's name, as launchers exchange it. */
#ifndef RS_WIRE_CARD_H
#define RS_WIRE_CARD_H

#include "base/net/ifaces.h"

enum {
    RS_CARD_SIZE = 48,
    RS_CARD_VERSION = 1,
    RS_SECRET_SIZE = 12,
    RS_CARD_ADDRESS_BYTES = 32,
    RS_CARD_ADDRESSES_MOST = RS_CARD_ADDRESS_BYTES / 4,
};

/* The wire form, byte for byte, so it needs no alignment. */
struct rs_card {
    uint8_t format; /* version, and whether addresses were left out */
    uint8_t offers; /* kinds of link, and the number of IPv6 addresses */
    uint8_t port[2];
    uint8_t secret[RS_SECRET_SIZE];
    uint8_t addresses[RS_CARD_ADDRESS_BYTES];
};

/* A card with no address yet. `links` is a mask of 1 << rs_link_kind. */
void rs_card_init(struct rs_card *card, const uint8_t secret[RS_SECRET_SIZE], unsigned links,
                  uint16_t port);

/* Add the best first. When one does not fit, the card records that it is incomplete. */
void rs_card_add_address(struct rs_card *card, const struct rs_ip *ip);

/* NULL for a usable card, or else what is wrong with it. The calls below need a usable one. */
const char *rs_card_fault(const struct rs_card *card);

unsigned rs_card_links(const struct rs_card *card);
uint16_t rs_card_port(const struct rs_card *card);
bool rs_card_incomplete(const struct rs_card *card);
/* IPv4 addresses first. Returns their number. */
size_t rs_card_addresses(const struct rs_card *card, struct rs_ip ips[RS_CARD_ADDRESSES_MOST]);

/* Gives it, in place of its own, those of its endpoint's addresses that a host with these
 * interfaces is likeliest to reach. Its local name then leads nowhere. */
void rs_card_choose_addresses(struct rs_card *card, const struct rs_ip *ips, size_t count,
                              const struct rs_ifaces *ours);

/* The secret alone says who an endpoint is. */
bool rs_card_same_endpoint(const struct rs_card *a, const struct rs_card *b);
uint64_t rs_card_hash(const struct rs_card *card);

/* Names the endpoint's listener for peers on the same host. It reveals nothing of the secret. */
uint64_t rs_card_local_name(const struct rs_card *card);

#endif
