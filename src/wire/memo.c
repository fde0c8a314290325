#include "wire/memo.h"

uint64_t rs_memo_key(const struct rs_card *card)
{
    struct rs_reader reader = rs_reader_of(card->secret, sizeof card->secret);

    return rs_get_u64(&reader);
}

void rs_hail_put(struct rs_writer *writer, const struct rs_hail *hail)
{
    rs_put_u8(writer, RS_MEMO_HAIL);
    rs_put_u64(writer, rs_memo_key(&hail->to));
    rs_put_bytes(writer, &hail->to, sizeof hail->to);
    rs_put_bytes(writer, &hail->from, sizeof hail->from);
    rs_put_u8(writer, hail->is_reply);
    rs_put_bytes(writer, hail->addresses, hail->address_count * sizeof *hail->addresses);
}

bool rs_hail_get(struct rs_reader *reader, struct rs_hail *hail)
{
    rs_get_u64(reader);
    rs_get_bytes(reader, &hail->to, sizeof hail->to);
    rs_get_bytes(reader, &hail->from, sizeof hail->from);
    hail->is_reply = rs_get_u8(reader);
    hail->address_count = rs_min(reader->left / sizeof *hail->addresses, RS_IFACES_MOST);
    rs_get_bytes(reader, hail->addresses, hail->address_count * sizeof *hail->addresses);
    return !reader->overrun && !rs_card_fault(&hail->to) && !rs_card_fault(&hail->from) &&
           !rs_card_same_endpoint(&hail->to, &hail->from);
}

void rs_tally_put(struct rs_writer *writer, const struct rs_tally *tally)
{
    rs_put_u8(writer, RS_MEMO_TALLY);
    rs_put_bytes(writer, tally->self, sizeof tally->self);
    rs_put_bytes(writer, tally->peer, sizeof tally->peer);
    rs_put_u8(writer, tally->is_first);
    for (size_t i = 0; i < RS_TALLY_COUNTS; i++)
        rs_put_u64(writer, tally->counts[i]);
}

bool rs_tally_get(struct rs_reader *reader, struct rs_tally *tally)
{
    rs_get_bytes(reader, tally->self, sizeof tally->self);
    rs_get_bytes(reader, tally->peer, sizeof tally->peer);
    tally->self[sizeof tally->self - 1] = tally->peer[sizeof tally->peer - 1] = '\0';
    tally->is_first = rs_get_u8(reader);
    for (size_t i = 0; i < RS_TALLY_COUNTS; i++)
        tally->counts[i] = rs_get_u64(reader);
    return !reader->overrun;
}
