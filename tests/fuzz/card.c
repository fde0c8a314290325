/* Cards, which come from launchers and from peers. */
#include "wire/card.h"

#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct rs_ip ips[RS_CARD_ADDRESSES_MOST], again[RS_CARD_ADDRESSES_MOST];
    struct rs_card card = {0}, rebuilt;
    char text[RS_ADDRESS_TEXT_SIZE];

    memcpy(&card, data, rs_min(size, sizeof card));
    if (rs_card_fault(&card))
        return 0;

    size_t count = rs_card_addresses(&card, ips);
    bool mapped = false;
    REQUIRE(count <= RS_CARD_ADDRESSES_MOST);
    rs_card_local_name(&card);
    rs_card_init(&rebuilt, card.secret, rs_card_links(&card), rs_card_port(&card));
    for (size_t i = 0; i < count; i++) {
        REQUIRE(is_printable(rs_ip_text(&ips[i], rs_card_port(&card), text)));
        rs_card_add_address(&rebuilt, &ips[i]);
        /* An IPv4 address in an IPv6 field moves when the card is made anew. */
        mapped |= rs_ip_is_v4(&ips[i]) && i >= count - (card.offers >> 6);
    }
    REQUIRE(!rs_card_fault(&rebuilt) && !rs_card_incomplete(&rebuilt));
    REQUIRE(rs_card_same_endpoint(&card, &rebuilt));
    REQUIRE(rs_card_hash(&card) == rs_card_hash(&rebuilt));
    REQUIRE(mapped || (rs_card_addresses(&rebuilt, again) == count &&
                       memcmp(ips, again, count * sizeof *ips) == 0));
    return 0;
}
