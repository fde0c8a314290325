#include "channel/knock.h"

#include <errno.h>

#include "channel/session.h"

enum {
    INTRODUCTION_SIZE = RS_CARD_SIZE + 2, /* and then the note */
    KNOCK_SIZE = 8,
    ANSWER_SIZE = 1 + INTRODUCTION_SIZE,
};

_Static_assert(RS_FRAME_HEADER_SIZE + KNOCK_SIZE + INTRODUCTION_SIZE + RS_NOTE_MOST <=
                   RS_CONTROL_SIZE,
               "a request fits a control frame");

static const struct rs_note no_note;
static const struct rs_card no_card;

static void put_introduction(struct rs_writer *writer, const struct rs_card *card,
                             const struct rs_note *note)
{
    rs_put_bytes(writer, card, RS_CARD_SIZE);
    rs_put_u16(writer, (uint16_t)note->size);
    rs_put_bytes(writer, note->bytes, note->size);
}

static bool get_introduction(struct rs_reader *reader, struct rs_card *card, struct rs_note *note)
{
    rs_get_bytes(reader, card, RS_CARD_SIZE);
    note->size = rs_get_u16(reader);
    if (note->size > RS_NOTE_MOST)
        return false;
    rs_get_bytes(reader, note->bytes, note->size);
    return !reader->overrun;
}

/* The dialler's side. */

void rs_knock_begin(struct rs_path *path)
{
    const struct rs_note *request = path->channel->alias->request;
    struct rs_writer writer =
        rs_output_control(path, RS_FRAME_KNOCK, request ? RS_FLAG_REQUEST : 0,
                          KNOCK_SIZE + (request ? INTRODUCTION_SIZE + request->size : 0));

    rs_put_u32(&writer, RS_MAGIC);
    rs_put_u32(&writer, RS_PROTOCOL_VERSION);
    if (request)
        put_introduction(&writer, &path->channel->node->card, request);
    path->state = RS_PATH_AWAIT_ANSWER;
    path->since = rs_site_now(path->site);
    rs_output_pump(path);
}

static int verdict_error(unsigned verdict)
{
    switch (verdict) {
    case RS_VERDICT_BUSY:
        return EAGAIN;
    case RS_VERDICT_NOBODY:
        return EIDRM;
    case RS_VERDICT_VERSION:
        return EPROTONOSUPPORT;
    default:
        return EPROTO;
    }
}

/* A public node may be asked for by itself, but no connection has one endpoint at both ends. */
static bool card_will_do(const struct rs_channel *channel, const struct rs_card *card)
{
    return !rs_card_fault(card) && !rs_card_same_endpoint(card, &channel->card) &&
           !(channel->alias->request && rs_card_same_endpoint(card, &channel->node->card));
}

void rs_knock_answered(struct rs_path *path, RS_UNUSED unsigned flags, struct rs_reader *body)
{
    struct rs_channel *channel = path->channel;
    unsigned verdict = rs_get_u8(body);
    struct rs_card card;
    struct rs_note note;
    bool whole = get_introduction(body, &card, &note);
    bool accepted = verdict == RS_VERDICT_ACCEPTED && whole && card_will_do(channel, &card);
    bool rejected = verdict == RS_VERDICT_REJECTED && whole && channel->alias->request;

    if (!accepted && !rejected) {
        rs_path_break(path, verdict_error(verdict));
        return;
    }
    rs_path_close(path, false);
    if (!rs_channel_closing(channel))
        rs_alias_answered(channel, accepted ? &card : NULL, &note);
}

/* The listener's side. */

static void send_away(struct rs_visitor *visitor, bool graceful)
{
    visitor->link->ops->close(visitor->link, graceful);
    visitor->link = NULL;
}

/* Nothing has been written to the link before, so it has room unless it is broken. */
bool rs_visitor_answer(struct rs_visitor *visitor, enum rs_verdict verdict,
                       const struct rs_card *card, const struct rs_note *note)
{
    uint8_t frame[RS_FRAME_HEADER_SIZE + ANSWER_SIZE + RS_NOTE_MOST];
    struct iovec whole = {frame, RS_FRAME_HEADER_SIZE + ANSWER_SIZE + (note ? note->size : 0)};
    struct rs_writer writer = rs_writer_of(frame, whole.iov_len);

    if (!visitor->link)
        return false;
    rs_put_header(&writer, RS_FRAME_ANSWER, 0, whole.iov_len);
    rs_put_u8(&writer, (uint8_t)verdict);
    put_introduction(&writer, card ? card : &no_card, note ? note : &no_note);

    bool sent = visitor->link->ops->write(visitor->link, &whole, 1) == whole.iov_len;
    send_away(visitor, sent);
    return sent;
}

static void spoke_out_of_turn(void *owner, RS_UNUSED const void *bytes, RS_UNUSED size_t size)
{
    send_away(owner, false);
}

static size_t no_landing(RS_UNUSED void *owner, RS_UNUSED struct iovec parts[RS_IOV_MOST])
{
    return 0;
}

static void has_room(RS_UNUSED void *owner)
{
}

static void hung_up(void *owner, RS_UNUSED int error)
{
    send_away(owner, false);
}

void rs_visitor_seat(struct rs_visitor *visitor)
{
    static const struct rs_link_events events = {
        .received = spoke_out_of_turn,
        .landing = no_landing,
        .writable = has_room,
        .broken = hung_up,
    };

    visitor->link->events = &events;
    visitor->link->owner = visitor;
}

static void hear_request(struct rs_porter *porter, struct rs_visitor *visitor,
                         struct rs_reader *body)
{
    struct rs_note note;

    if (get_introduction(body, &visitor->card, &note) && !rs_card_fault(&visitor->card))
        porter->knocked(porter, visitor, &note);
    else
        send_away(visitor, false);
}

void rs_knock_heard(struct rs_path *path, unsigned flags, struct rs_reader *body)
{
    const struct rs_node *resident = path->listener->resident;
    struct rs_porter *porter = path->listener->porter;
    struct rs_visitor visitor = {.link = rs_path_give_up_link(path)};
    bool is_request = flags & RS_FLAG_REQUEST;
    uint32_t magic = rs_get_u32(body);
    uint32_t version = rs_get_u32(body);

    visitor.ip = visitor.link->remote_ip;
    /* Where only cards lead, a dial without a secret gets not one byte. */
    if (magic != RS_MAGIC || (!resident && !porter))
        send_away(&visitor, false);
    else if (version != RS_PROTOCOL_VERSION)
        rs_visitor_answer(&visitor, RS_VERDICT_VERSION, NULL, NULL);
    else if (is_request && porter)
        hear_request(porter, &visitor, body);
    else if (!is_request && resident && !resident->closing)
        rs_visitor_answer(&visitor, RS_VERDICT_ACCEPTED, &resident->card, NULL);
    else
        rs_visitor_answer(&visitor, RS_VERDICT_NOBODY, NULL, NULL);
}
