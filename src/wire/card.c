#include "wire/card.h"

#include <string.h>

#include "base/config/settings.h"
#include "base/hash.h"
#include "wire/codec.h"

/* IPv4 addresses fill the address field from its start and end at a zero one; IPv6 addresses fill
 * it from its end. */
enum {
    VERSION_MASK = 0x0f,
    INCOMPLETE = 0x10,
    LINKS_MASK = 0x3f,
    V6_COUNT_SHIFT = 6,
    V4_SIZE = 4,
    V6_SIZE = 16,
};

_Static_assert((1 << RS_LINK_KINDS) - 1 <= LINKS_MASK, "each kind of link has a bit");
_Static_assert(sizeof(struct rs_card) == RS_CARD_SIZE, "a card has no padding");

static size_t v6_count(const struct rs_card *card)
{
    return card->offers >> V6_COUNT_SHIFT;
}

static size_t v6_offset(size_t index)
{
    return RS_CARD_ADDRESS_BYTES - (index + 1) * V6_SIZE;
}

static size_t v4_count(const struct rs_card *card)
{
    static const uint8_t none[V4_SIZE];
    size_t most = (RS_CARD_ADDRESS_BYTES - v6_count(card) * V6_SIZE) / V4_SIZE;
    size_t count = 0;

    while (count < most && memcmp(card->addresses + count * V4_SIZE, none, V4_SIZE) != 0)
        count++;
    return count;
}

void rs_card_init(struct rs_card *card, const uint8_t secret[RS_SECRET_SIZE], unsigned links,
                  uint16_t port)
{
    struct rs_writer writer = rs_writer_of(card->port, sizeof card->port);

    *card = (struct rs_card){.format = RS_CARD_VERSION, .offers = links & LINKS_MASK};
    rs_put_u16(&writer, port);
    memcpy(card->secret, secret, RS_SECRET_SIZE);
}

void rs_card_add_address(struct rs_card *card, const struct rs_ip *ip)
{
    size_t v4_bytes = v4_count(card) * V4_SIZE;
    size_t room = RS_CARD_ADDRESS_BYTES - v4_bytes - v6_count(card) * V6_SIZE;

    if (room < (rs_ip_is_v4(ip) ? V4_SIZE : V6_SIZE)) {
        card->format |= INCOMPLETE;
    } else if (rs_ip_is_v4(ip)) {
        memcpy(card->addresses + v4_bytes, ip->bytes + V6_SIZE - V4_SIZE, V4_SIZE);
    } else {
        memcpy(card->addresses + v6_offset(v6_count(card)), ip->bytes, V6_SIZE);
        card->offers += 1 << V6_COUNT_SHIFT;
    }
}

const char *rs_card_fault(const struct rs_card *card)
{
    if ((card->format & VERSION_MASK) != RS_CARD_VERSION)
        return "it is not a Ripstop address of a version that this release knows";
    if (v6_count(card) * V6_SIZE > RS_CARD_ADDRESS_BYTES)
        return "it counts more addresses than it can hold";
    if (rs_card_links(card) == 0)
        return "it offers no link";
    if (rs_card_port(card) == 0)
        return "it has no port";
    return NULL;
}

unsigned rs_card_links(const struct rs_card *card)
{
    return card->offers & LINKS_MASK;
}

uint16_t rs_card_port(const struct rs_card *card)
{
    struct rs_reader reader = rs_reader_of(card->port, sizeof card->port);

    return rs_get_u16(&reader);
}

bool rs_card_incomplete(const struct rs_card *card)
{
    return card->format & INCOMPLETE;
}

size_t rs_card_addresses(const struct rs_card *card, struct rs_ip ips[RS_CARD_ADDRESSES_MOST])
{
    size_t count = v4_count(card);

    for (size_t i = 0; i < count; i++)
        ips[i] = rs_ip_from_v4(card->addresses + i * V4_SIZE);
    for (size_t i = 0; i < v6_count(card); i++)
        memcpy(ips[count++].bytes, card->addresses + v6_offset(i), V6_SIZE);
    return count;
}

bool rs_card_same_endpoint(const struct rs_card *a, const struct rs_card *b)
{
    return memcmp(a->secret, b->secret, RS_SECRET_SIZE) == 0;
}

uint64_t rs_card_hash(const struct rs_card *card)
{
    return rs_hash_bytes(card->secret, RS_SECRET_SIZE);
}

uint64_t rs_card_local_name(const struct rs_card *card)
{
    /* FNV-1a: part of the protocol, so not the table hash, which may change. */
    uint64_t name = UINT64_C(0xcbf29ce484222325);

    for (size_t i = 0; i < RS_CARD_ADDRESS_BYTES; i++)
        name = (name ^ card->addresses[i]) * UINT64_C(0x100000001b3);
    return name << 16 | rs_card_port(card);
}

enum promise { ON_OUR_NETWORK, ELSEWHERE, ALSO_OURS, PROMISES };

/* An address that we have too is loopback or a container bridge, unless the hosts are one. */
static enum promise promise_of(const struct rs_ip *ip, const struct rs_ifaces *ours)
{
    if (rs_ip_is_loopback(ip) || rs_ifaces_find(ours, ip))
        return ALSO_OURS;
    for (size_t i = 0; i < ours->count; i++)
        if (rs_ip_same_prefix(ip, &ours->entries[i].ip, ours->entries[i].prefix))
            return ON_OUR_NETWORK;
    return ELSEWHERE;
}

void rs_card_choose_addresses(struct rs_card *card, const struct rs_ip *ips, size_t count,
                              const struct rs_ifaces *ours)
{
    const struct rs_card old = *card;

    rs_card_init(card, old.secret, rs_card_links(&old), rs_card_port(&old));
    for (enum promise promise = 0; promise < PROMISES; promise++)
        for (size_t i = 0; i < count; i++)
            if (promise_of(&ips[i], ours) == promise &&
                (!rs_ip_is_loopback(&ips[i]) || rs_ip_is_loopback(&ips[0])))
                rs_card_add_address(card, &ips[i]);
}
