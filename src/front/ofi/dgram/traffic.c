/* A datagram endpoint in the poll loop: from posted operations, through the outbox and the inbox,
 * to completions. Each operation reserves its queue entry when it is posted. */
#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "front/ofi/address/av.h"
#include "front/ofi/completion/cntr.h"
#include "front/ofi/completion/cq.h"
#include "front/ofi/dgram/dgram.h"
#include "front/ofi/format.h"

enum { RECEIVES_KEPT = 1024, USUAL_RECEIVE_LIMIT = 16384 };

/* How long a close waits for a full socket to take injected datagrams. */
#define LINGER RS_SECOND

struct receive {
    struct rs_list in_dgram;
    struct rs_buffer buffer;
    struct rs_ticket ticket;
};

/* The outbox, with the way back to its owner. */
struct owned_outbox {
    struct rs_outbox outbox;
    struct rs_dgram *dgram;
};

static bool reserve(const struct rs_side *side)
{
    return !side->cq || rs_queue_reserve(&side->cq->queue);
}

static void unreserve(const struct rs_side *side)
{
    if (side->cq)
        rs_queue_unreserve(&side->cq->queue);
}

/* Returns the entry, if the operation gets one. */
static struct rs_completion *complete(struct rs_dgram *dgram, enum rs_count count,
                                      struct rs_ticket ticket, int error)
{
    struct rs_endpoint *endpoint = &dgram->endpoint;
    bool sent = count == RS_COUNT_SEND;
    const struct rs_side *side = sent ? &endpoint->transmit : &endpoint->receive;
    struct rs_completion *completion;

    /* An unknown sender's datagram has arrived all the same. */
    if (endpoint->cntrs[count])
        rs_counter_count(&endpoint->cntrs[count]->counter,
                         !sent && error == FI_EADDRNOTAVAIL ? 0 : error);
    if (!side->cq || (!error && !(ticket.flags & FI_COMPLETION))) {
        unreserve(side);
        return NULL;
    }
    completion = rs_queue_add(&side->cq->queue);
    *completion = (struct rs_completion){
        .entry.op_context = ticket.context,
        .entry.flags = FI_MSG | (sent ? FI_SEND : FI_RECV) | (ticket.flags & FI_MULTICAST),
        .source = FI_ADDR_NOTAVAIL,
        .error = error,
    };
    return completion;
}

static void send_ended(struct rs_outbox *outbox, struct rs_ticket ticket, int error)
{
    complete(rs_container_of(outbox, struct owned_outbox, outbox)->dgram, RS_COUNT_SEND, ticket,
             error);
}

static struct receive *pop_receive(struct rs_dgram *dgram)
{
    return rs_container_of(rs_list_pop(&dgram->receives), struct receive, in_dgram);
}

static void free_receive(struct rs_dgram *dgram, struct receive *receive)
{
    dgram->receive_count--;
    rs_pool_put(&dgram->spare_receives, receive);
}

static struct rs_completion *end_receive(struct rs_dgram *dgram, struct receive *receive, int error)
{
    struct rs_completion *completion = complete(dgram, RS_COUNT_RECV, receive->ticket, error);

    free_receive(dgram, receive);
    return completion;
}

static void deliver(struct rs_dgram *dgram, struct receive *receive, struct rs_datagram datagram)
{
    const struct rs_endpoint *endpoint = &dgram->endpoint;
    size_t size = rs_min(datagram.size, receive->buffer.size);
    size_t overflow = datagram.size - size + datagram.lost;
    fi_addr_t source = endpoint->caps & FI_SOURCE
                           ? rs_name_table_find_ip_port(&endpoint->av->name_table, datagram.from)
                           : FI_ADDR_NOTAVAIL;
    int error = overflow ? FI_ETRUNC : 0;

    if (!error && source == FI_ADDR_NOTAVAIL && (endpoint->caps & FI_SOURCE_ERR))
        error = FI_EADDRNOTAVAIL;
    rs_buffer_write(&receive->buffer, 0, datagram.bytes, size);

    struct rs_completion *completion = end_receive(dgram, receive, error);
    if (!completion)
        return;
    completion->entry.len = size;
    completion->source = source;
    completion->overflow = overflow;
    if (error == FI_EADDRNOTAVAIL)
        rs_cq_note_stranger(completion, datagram.from);
}

/* Afterwards the inbox is empty, or no receive is posted. */
static void deliver_waiting(struct rs_dgram *dgram)
{
    while (dgram->receive_count > 0 && !rs_inbox_empty(dgram->inbox))
        deliver(dgram, pop_receive(dgram), rs_inbox_take(dgram->inbox));
}

/* While no receive is posted, datagrams wait in the socket, whose buffer is their only limit. */
static bool read_socket(struct rs_socket_poller *socket_poller)
{
    struct rs_dgram *dgram = socket_poller->dgram;
    int result = dgram->receive_count > 0
                     ? rs_inbox_fill(dgram->inbox, socket_poller->watch.fd, RS_INBOX_SLOTS)
                     : 0;

    if (result < 0)
        end_receive(dgram, pop_receive(dgram), -result);
    deliver_waiting(dgram);
    return result != 0;
}

static struct rs_reactor *reactor_of(const struct rs_dgram *dgram)
{
    return &dgram->endpoint.worker->reactor;
}

static int watch_for(struct rs_socket_poller *socket_poller, uint32_t event, bool wanted)
{
    uint32_t others = socket_poller->watch.events & ~event;

    return rs_reactor_watch(reactor_of(socket_poller->dgram), &socket_poller->watch,
                            wanted ? others | event : others);
}

static bool flush(struct rs_dgram *dgram)
{
    bool moved = rs_outbox_flush(dgram->outbox);
    bool full = !rs_outbox_empty(dgram->outbox);

    /* If the watch is refused, the next send or poll tries again. */
    dgram->blocked = watch_for(&dgram->own, EPOLLOUT, full) == 0 && full;
    return moved;
}

static bool end_burst(struct rs_dgram *dgram)
{
    if (dgram->gather.last_send)
        rs_gather_polled(&dgram->gather, rs_now());
    return !rs_outbox_empty(dgram->outbox) && !dgram->blocked && flush(dgram);
}

static bool poll_socket_poller(struct rs_poller *poller)
{
    struct rs_socket_poller *socket_poller =
        rs_container_of(poller, struct rs_socket_poller, poller);
    bool sent = socket_poller == &socket_poller->dgram->own && end_burst(socket_poller->dgram);

    return read_socket(socket_poller) || sent;
}

/* Its watch is in place whenever a receive is posted. */
static void cool_socket_poller(RS_UNUSED struct rs_poller *poller)
{
}

static void socket_poller_ready(struct rs_watch *watch, uint32_t events)
{
    struct rs_socket_poller *socket_poller = rs_container_of(watch, struct rs_socket_poller, watch);
    struct rs_dgram *dgram = socket_poller->dgram;

    if (events & EPOLLOUT)
        flush(dgram);
    if (events == EPOLLOUT)
        return;
    if (read_socket(socket_poller)) {
        rs_reactor_heat(reactor_of(dgram), &socket_poller->poller);
    } else if (dgram->receive_count == 0) {
        watch_for(socket_poller, EPOLLIN, false);
        dgram->deaf = true;
    }
}

void rs_socket_poller_init(struct rs_socket_poller *socket_poller, struct rs_dgram *dgram, int fd)
{
    static const struct rs_poller_ops ops = {
        .poll = poll_socket_poller, .cool = cool_socket_poller, .is_socket = true};

    socket_poller->dgram = dgram;
    rs_watch_init(&socket_poller->watch, fd, socket_poller_ready);
    rs_poller_init(&socket_poller->poller, &ops);
    rs_list_init(&socket_poller->in_dgram);
}

int rs_socket_poller_listen(struct rs_socket_poller *socket_poller)
{
    int result = watch_for(socket_poller, EPOLLIN, true);

    if (result == 0)
        rs_list_append(&socket_poller->dgram->socket_pollers, &socket_poller->in_dgram);
    return result;
}

void rs_socket_poller_close(struct rs_socket_poller *socket_poller, void *memory)
{
    rs_list_remove(&socket_poller->in_dgram);
    rs_reactor_forget(reactor_of(socket_poller->dgram), &socket_poller->poller);
    rs_reactor_close(reactor_of(socket_poller->dgram), &socket_poller->watch, free, memory);
}

static int listen_again(struct rs_dgram *dgram)
{
    rs_list_each(member, &dgram->socket_pollers) {
        int result =
            watch_for(rs_container_of(member, struct rs_socket_poller, in_dgram), EPOLLIN, true);

        if (result < 0)
            return result;
    }
    dgram->deaf = false;
    return 0;
}

int rs_dgram_receive(struct rs_dgram *dgram, const struct iovec *iov, size_t count,
                     struct rs_ticket ticket)
{
    const struct rs_side *side = &dgram->endpoint.receive;
    int result = dgram->deaf && rs_inbox_empty(dgram->inbox) ? listen_again(dgram) : 0;
    struct receive *receive;

    if (result < 0)
        return result;
    if (dgram->receive_count >= (side->size ? side->size : USUAL_RECEIVE_LIMIT))
        return -FI_EAGAIN;
    if (!reserve(side))
        return -FI_ENOMEM;
    receive = rs_pool_get(&dgram->spare_receives);
    if (!receive) {
        unreserve(side);
        return -FI_ENOMEM;
    }
    rs_buffer_init(&receive->buffer, iov, count);
    receive->ticket = ticket;
    rs_list_append(&dgram->receives, &receive->in_dgram);
    dgram->receive_count++;
    deliver_waiting(dgram);
    return 0;
}

/* The first send after a poll leaves at once. Those behind it are held for the next poll, which
 * only a hot socket is sure to get; failing that, the progress thread makes it. */
static bool may_hold(struct rs_dgram *dgram, bool more_follows)
{
    struct rs_gather *gather = &dgram->gather;
    bool hold = rs_reactor_heat(reactor_of(dgram), &dgram->own.poller) &&
                (more_follows || (gather->last_send && rs_gather_allowed(gather)));

    return !rs_gather_sent(gather, rs_now(), hold) && hold;
}

int rs_dgram_send(struct rs_dgram *dgram, const struct rs_ip_port *to, const struct iovec *iov,
                  size_t count, struct rs_ticket ticket)
{
    size_t size = rs_iov_size(iov, count);

    if (!rs_outbox_has_room(dgram->outbox, size)) {
        flush(dgram);
        rs_gather_wrote(&dgram->gather, rs_now(), false);
    }
    if (!rs_outbox_has_room(dgram->outbox, size))
        return -FI_EAGAIN;
    if (!reserve(&dgram->endpoint.transmit))
        return -FI_ENOMEM;
    rs_outbox_add(dgram->outbox, to, iov, count, ticket);
    if (may_hold(dgram, ticket.flags & FI_MORE))
        rs_worker_urge(dgram->endpoint.worker);
    else if (!dgram->blocked)
        flush(dgram);
    if (rs_outbox_empty(dgram->outbox))
        rs_gather_wrote(&dgram->gather, rs_now(), false);
    return 0;
}

int rs_dgram_cancel(struct rs_endpoint *endpoint, const void *context)
{
    struct rs_dgram *dgram = rs_dgram_of(&endpoint->fid.fid);

    rs_list_each(member, &dgram->receives) {
        struct receive *receive = rs_container_of(member, struct receive, in_dgram);

        if (receive->ticket.context == context) {
            rs_list_unlink(member);
            end_receive(dgram, receive, FI_ECANCELED);
            return 0;
        }
    }
    return dgram->outbox && rs_outbox_cancel(dgram->outbox, context) ? 0 : -FI_ENOENT;
}

int rs_dgram_start(struct rs_dgram *dgram)
{
    /* Not zeroed, so that only the pages in use take memory. */
    struct owned_outbox *owned = malloc(sizeof *owned);
    struct rs_inbox *inbox = malloc(sizeof *inbox);
    int result = owned && inbox ? rs_socket_poller_listen(&dgram->own) : -FI_ENOMEM;

    if (result < 0) {
        free(owned);
        free(inbox);
        return result;
    }
    owned->dgram = dgram;
    dgram->outbox = &owned->outbox;
    dgram->inbox = inbox;
    rs_outbox_init(dgram->outbox, dgram->own.watch.fd, rs_ip_port_family(&dgram->bound),
                   send_ended);
    rs_inbox_init(inbox);
    rs_pool_init(&dgram->spare_receives, sizeof(struct receive), RECEIVES_KEPT);
    return 0;
}

static void send_discarded(struct rs_outbox *outbox, RS_UNUSED struct rs_ticket ticket,
                           RS_UNUSED int error)
{
    unreserve(&rs_container_of(outbox, struct owned_outbox, outbox)->dgram->endpoint.transmit);
}

static void send_the_rest(struct rs_outbox *outbox)
{
    struct pollfd room = {.fd = outbox->fd, .events = POLLOUT};
    rs_time end = rs_now() + LINGER;

    outbox->ended = send_discarded;
    rs_outbox_flush(outbox);
    for (; !rs_outbox_empty(outbox) && rs_now() < end; rs_outbox_flush(outbox))
        poll(&room, 1, rs_poll_timeout(end));
    while (!rs_outbox_empty(outbox))
        rs_outbox_cancel(outbox, outbox->datagrams[outbox->first].ticket.context);
}

void rs_dgram_stop(struct rs_dgram *dgram)
{
    if (!dgram->outbox)
        return;
    send_the_rest(dgram->outbox);
    while (dgram->receive_count > 0) {
        unreserve(&dgram->endpoint.receive);
        free_receive(dgram, pop_receive(dgram));
    }
    rs_pool_empty(&dgram->spare_receives);
    free(rs_container_of(dgram->outbox, struct owned_outbox, outbox));
    free(dgram->inbox);
}
