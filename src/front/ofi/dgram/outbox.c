/* Sending in batches. Neighbours of one size and destination form a run, which crosses the network
 * stack as one packet and is cut up at the last moment. All runs go in one sendmmsg. */
#include <errno.h>

#include "front/ofi/dgram/datagram.h"

enum { RUNS_AT_ONCE = 32 };

struct run {
    size_t count;
    struct iovec bytes;
    union rs_sockaddr to;
    struct rs_udp_control control;
};

void rs_outbox_init(struct rs_outbox *outbox, int fd, int family,
                    void (*ended)(struct rs_outbox *outbox, struct rs_ticket ticket, int error))
{
    outbox->fd = fd;
    outbox->family = family;
    outbox->ended = ended;
    outbox->segment_most = rs_udp_can_send_runs(fd) ? RS_DATAGRAM_MOST : 0;
    outbox->first = outbox->end = outbox->plain_until = outbox->used = 0;
}

void rs_outbox_add(struct rs_outbox *outbox, const struct rs_ip_port *to, const struct iovec *iov,
                   size_t count, struct rs_ticket ticket)
{
    size_t size = rs_iov_size(iov, count);

    rs_iov_gather(outbox->bytes + outbox->used, iov, count);
    outbox->datagrams[outbox->end++] =
        (struct rs_outgoing){*to, (uint32_t)outbox->used, (uint32_t)size, ticket};
    outbox->used += size;
}

/* Only the last of a run may be shorter, and none empty. A cancelled one has left a gap. */
static void measure_run(struct rs_outbox *outbox, size_t start, struct run *run)
{
    const struct rs_outgoing *first = &outbox->datagrams[start];
    size_t most = rs_min(outbox->end - start, RS_UDP_RUN_MOST);
    size_t total = first->size, count = 1;

    if (start < outbox->plain_until || first->size > outbox->segment_most)
        most = 1;
    for (; count < most && total == count * first->size; count++) {
        const struct rs_outgoing *next = first + count;

        if (next->size == 0 || next->size > first->size || next->offset != first->offset + total ||
            total + next->size > RS_DATAGRAM_MOST || !rs_ip_port_equal(&next->to, &first->to))
            break;
        total += next->size;
    }
    run->count = count;
    run->bytes = (struct iovec){outbox->bytes + first->offset, total};
}

static unsigned form_runs(struct rs_outbox *outbox, struct run *runs, struct mmsghdr *headers)
{
    unsigned count = 0;

    for (size_t next = outbox->first; next < outbox->end && count < RUNS_AT_ONCE; count++) {
        const struct rs_outgoing *first = &outbox->datagrams[next];
        struct run *run = &runs[count];

        measure_run(outbox, next, run);
        headers[count].msg_hdr = (struct msghdr){
            .msg_name = &run->to,
            .msg_namelen = rs_ip_port_to_sockaddr(&first->to, outbox->family, &run->to),
            .msg_iov = &run->bytes,
            .msg_iovlen = 1,
        };
        if (run->count > 1)
            rs_udp_ask_for_segments(&headers[count].msg_hdr, &run->control, (uint16_t)first->size);
        next += run->count;
    }
    return count;
}

static void end_oldest(struct rs_outbox *outbox, size_t count, int error)
{
    while (count-- > 0)
        outbox->ended(outbox, outbox->datagrams[outbox->first++].ticket, error);
}

/* A run may fail where its datagrams would not: they exceed the path's MTU, or the route cannot
 * compute checksums. So they are tried singly, and each gets its own verdict. */
static void refused(struct rs_outbox *outbox, size_t count, int error)
{
    if (count == 1) {
        end_oldest(outbox, 1, error);
        return;
    }
    outbox->plain_until = outbox->first + count;
    if (error == EIO)
        outbox->segment_most = 0;
    else if (error == EINVAL || error == EMSGSIZE)
        outbox->segment_most = outbox->datagrams[outbox->first].size - 1;
}

/* False if the socket is full. */
static bool send_some(struct rs_outbox *outbox)
{
    struct run runs[RUNS_AT_ONCE];
    struct mmsghdr headers[RUNS_AT_ONCE];
    unsigned count = form_runs(outbox, runs, headers);
    int sent = sendmmsg(outbox->fd, headers, count, MSG_NOSIGNAL);

    if (sent < 0 && errno == EAGAIN)
        return false;
    for (unsigned i = 0; i < count; i++) {
        if ((int)i < sent)
            end_oldest(outbox, runs[i].count, 0);
        else if (i == 0 && errno != EINTR)
            refused(outbox, runs[0].count, errno);
    }
    return true;
}

static void rewind_if_empty(struct rs_outbox *outbox)
{
    if (rs_outbox_empty(outbox))
        outbox->first = outbox->end = outbox->plain_until = outbox->used = 0;
}

bool rs_outbox_flush(struct rs_outbox *outbox)
{
    size_t first = outbox->first;

    while (!rs_outbox_empty(outbox) && send_some(outbox))
        continue;

    bool moved = outbox->first != first;
    rewind_if_empty(outbox);
    return moved;
}

bool rs_outbox_cancel(struct rs_outbox *outbox, const void *context)
{
    for (size_t i = outbox->first; i < outbox->end; i++) {
        struct rs_outgoing *datagram = &outbox->datagrams[i];

        if (datagram->ticket.context == context) {
            outbox->ended(outbox, datagram->ticket, ECANCELED);
            memmove(datagram, datagram + 1, (--outbox->end - i) * sizeof *datagram);
            rewind_if_empty(outbox);
            return true;
        }
    }
    return false;
}
