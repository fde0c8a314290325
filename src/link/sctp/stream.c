/* A link within an association. Streams run one way, so each end sends on a stream of its own
 * choice, and a label on every message says which link it belongs to. */
#include <errno.h>
#include <stdlib.h>

#include "base/net/ifaces.h"
#include "link/sctp/association.h"

/* A label is a serial number given by the end that opened the link, a bit that is set when that
 * end is the sender, and a purpose. */
enum purpose { CONTINUES, OPENS, ENDS, RESETS };
enum { PURPOSE_MASK = 3, FROM_OPENER = 4, SERIAL_SHIFT = 3 };

/* More means a peer that opens links and reads nothing. */
enum { ENDS_UNSENT_MOST = 4096 };

struct stream {
    struct rs_link link;
    struct rs_sctp_association *association; /* NULL once broken */
    uint32_t label;                          /* as we send it, with no purpose */
    unsigned number;                         /* RS_SCTP_STREAMS until the first send */
    bool known_to_peer;
    struct rs_list in_association, in_queue;
    struct rs_hashed in_binding;
};

static struct stream *stream_of(struct rs_link *link)
{
    return rs_container_of(link, struct stream, link);
}

static struct stream *queue_entry(struct rs_list *member)
{
    return rs_container_of(member, struct stream, in_queue);
}

static uint64_t hash_of(const struct rs_sctp_association *association, uint32_t label)
{
    return rs_mix((uint64_t)(uintptr_t)association << 16 ^ label);
}

static struct stream *find(const struct rs_sctp_association *association, uint32_t label)
{
    rs_hash_each(member, &association->binding->links, hash_of(association, label)) {
        struct stream *stream = rs_hash_entry(member, struct stream, in_binding);
        if (stream->label == label && stream->association == association)
            return stream;
    }
    return NULL;
}

static void detach(struct stream *stream)
{
    struct rs_sctp_association *association = stream->association;

    if (stream->number < RS_SCTP_STREAMS)
        association->stream_users[stream->number]--;
    rs_hash_remove(&association->binding->links, &stream->in_binding);
    rs_list_remove(&stream->in_association);
    rs_list_remove(&stream->in_queue);
    stream->association = NULL;
}

static void take_least_used_stream(struct stream *stream)
{
    unsigned *users = stream->association->stream_users;

    stream->number = 0;
    for (unsigned i = 1; i < rs_min(stream->association->flow.streams, RS_SCTP_STREAMS); i++)
        if (users[i] < users[stream->number])
            stream->number = i;
    users[stream->number]++;
}

static void cut_message(struct rs_iov_cursor *cursor, size_t most,
                        struct iovec parts[RS_SCTP_PARTS_MOST], struct rs_sctp_message *message)
{
    message->count = message->size = 0;
    while (cursor->part < cursor->end && message->size < most &&
           message->count < RS_SCTP_PARTS_MOST) {
        struct iovec piece = rs_iov_take(cursor, most - message->size);
        if (piece.iov_len > 0)
            parts[message->count++] = piece;
        message->size += piece.iov_len;
    }
}

static size_t write_bytes(struct rs_link *link, const struct iovec *iov, size_t count)
{
    struct stream *stream = stream_of(link);
    struct rs_sctp_association *association = stream->association;
    struct rs_iov_cursor cursor = {iov, iov + count, 0};
    struct iovec parts[RS_SCTP_PARTS_MOST];
    size_t written = 0;

    if (!association)
        return 0;
    if (stream->number == RS_SCTP_STREAMS)
        take_least_used_stream(stream);
    for (;;) {
        struct rs_sctp_message message = {
            .stream = stream->number,
            .label = stream->label | (stream->known_to_peer ? CONTINUES : OPENS),
            .parts = parts,
        };
        cut_message(&cursor, association->flow.message_size, parts, &message);
        if (message.size == 0)
            return written;
        if (!rs_sctp_association_send(association, &message)) {
            rs_list_move(&association->waiting, &stream->in_queue);
            return written;
        }
        stream->known_to_peer = true;
        written += message.size;
    }
}

static void report_health(struct rs_link *link, struct rs_link_health *health)
{
    if (stream_of(link)->association)
        rs_sctp_association_health(stream_of(link)->association, health);
}

static void send_ends(struct rs_sctp_association *association)
{
    /* SCTP has no empty message. */
    static const uint8_t filler;
    const struct iovec part = {(void *)&filler, sizeof filler};

    rs_list_each(member, &association->ending) {
        struct stream *stream = queue_entry(member);
        const struct rs_sctp_message end = {stream->number % RS_SCTP_STREAMS, stream->label, &part,
                                            1, sizeof filler};
        if (!rs_sctp_association_send(association, &end))
            return;
        rs_list_unlink(member);
        association->ends_unsent--;
        free(stream);
    }
}

static void close_link(struct rs_link *link, bool graceful)
{
    struct stream *stream = stream_of(link);
    struct rs_sctp_association *association = stream->association;

    if (!association) {
        free(stream);
        return;
    }
    detach(stream);
    association->graceful |= graceful && stream->known_to_peer;
    if (stream->known_to_peer && association->socket) {
        stream->label |= graceful ? ENDS : RESETS;
        rs_list_append(&association->ending, &stream->in_queue);
        if (++association->ends_unsent > ENDS_UNSENT_MOST)
            rs_sctp_association_fail(association, ENOBUFS);
        send_ends(association);
    } else {
        free(stream);
    }
    if (rs_list_empty(&association->links))
        rs_sctp_association_vacated(association);
}

static const struct rs_link_ops link_ops = {
    .write = write_bytes,
    .health = report_health,
    .close = close_link,
    .flags = RS_LINK_LANE_APART,
    .eager_size = 32 * RS_KIB,
    .chunk_size = 256 * RS_KIB,
};

static uint32_t interface_of(const struct rs_sctp_association *association)
{
    const struct rs_sctp_binding *binding = association->binding;
    const struct rs_iface *iface = rs_ifaces_find(binding->host->ifaces, &binding->ip);

    if (rs_ip_equal(&binding->ip, &association->flow.ip) || rs_ip_is_loopback(&binding->ip))
        return 0;
    return iface ? iface->index : UINT32_MAX;
}

static struct stream *new_stream(struct rs_sctp_association *association, uint32_t label)
{
    struct stream *stream = malloc(sizeof *stream);

    if (!stream)
        return NULL;
    *stream = (struct stream){
        .link.ops = &link_ops,
        .link.kind = association->binding->stack->kind,
        .link.remote_ip = association->flow.ip,
        .link.interface = interface_of(association),
        .association = association,
        .label = label,
        .number = RS_SCTP_STREAMS,
        .known_to_peer = !(label & FROM_OPENER),
    };
    rs_list_init(&stream->in_queue);
    rs_list_append(&association->links, &stream->in_association);
    rs_hash_insert(&association->binding->links, &stream->in_binding, hash_of(association, label));
    return stream;
}

struct rs_link *rs_sctp_stream_open(struct rs_sctp_association *association)
{
    uint32_t label;

    do
        label = ++association->last_serial << SERIAL_SHIFT | FROM_OPENER;
    while (find(association, label));

    struct stream *stream = new_stream(association, label);
    if (!stream)
        return NULL;
    rs_list_append(&association->fresh, &stream->in_queue);
    return &stream->link;
}

void rs_sctp_streams_announce(struct rs_sctp_association *association)
{
    while (!rs_list_empty(&association->fresh)) {
        const struct rs_link *link = &queue_entry(rs_list_pop(&association->fresh))->link;
        link->events->connected(link->owner);
    }
}

static void accept_stream(struct rs_sctp_association *association, uint32_t label)
{
    struct rs_driver_host *host = association->binding->host;
    struct stream *stream = new_stream(association, label);

    if (stream)
        host->accepted(host, &stream->link);
    else
        rs_sctp_association_fail(association, ENOMEM);
}

static void break_stream(struct stream *stream, int error)
{
    detach(stream);
    stream->link.events->broken(stream->link.owner, error);
}

void rs_sctp_streams_deliver(struct rs_sctp_association *association, uint32_t label,
                             const void *bytes, size_t size)
{
    enum purpose purpose = label & PURPOSE_MASK;
    uint32_t ours = (label & ~(uint32_t)PURPOSE_MASK) ^ FROM_OPENER;

    if (purpose == OPENS && label & FROM_OPENER && !find(association, ours))
        accept_stream(association, ours);

    /* What was on its way to a link that we have closed is dropped. */
    struct stream *stream = find(association, ours);
    if (!stream || !stream->known_to_peer)
        return;
    if (purpose == CONTINUES || purpose == OPENS) {
        stream->link.events->received(stream->link.owner, bytes, size);
        return;
    }
    break_stream(stream, purpose == ENDS ? EPIPE : ECONNRESET);
    if (rs_list_empty(&association->links))
        rs_sctp_association_vacated(association);
}

void rs_sctp_streams_resume(struct rs_sctp_association *association)
{
    struct rs_list waiting;

    send_ends(association);
    rs_list_init(&waiting);
    rs_list_splice(&waiting, &association->waiting);
    while (!rs_list_empty(&waiting)) {
        const struct rs_link *link = &queue_entry(rs_list_pop(&waiting))->link;
        link->events->writable(link->owner);
    }
}

void rs_sctp_streams_break(struct rs_sctp_association *association, int error)
{
    struct rs_list links;

    rs_list_each(member, &association->ending)
        free(queue_entry(member));
    rs_list_init(&association->ending);
    association->ends_unsent = 0;

    /* A handler may dial again, and that link is not to be broken. */
    rs_list_init(&links);
    rs_list_splice(&links, &association->links);
    while (!rs_list_empty(&links))
        break_stream(rs_container_of(links.next, struct stream, in_association), error);
}
