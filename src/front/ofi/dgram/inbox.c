/* Receiving in batches. The kernel may hand over many datagrams as one packet, so they are read
 * into slots of ours, and not straight into the program's buffers. */
#include <errno.h>

#include "front/ofi/dgram/datagram.h"

static void offer_slot(struct rs_inbox *inbox, size_t index)
{
    struct rs_inbox_slot *slot = &inbox->slots[index];

    slot->room = (struct iovec){inbox->bytes[index], RS_INBOX_SLOT_SIZE};
    inbox->headers[index].msg_hdr = (struct msghdr){
        .msg_name = &slot->from,
        .msg_namelen = sizeof slot->from,
        .msg_iov = &slot->room,
        .msg_iovlen = 1,
        .msg_control = &slot->control,
        .msg_controllen = sizeof slot->control,
    };
}

void rs_inbox_init(struct rs_inbox *inbox)
{
    inbox->next = inbox->filled = inbox->offset = 0;
    for (size_t i = 0; i < RS_INBOX_SLOTS; i++)
        offer_slot(inbox, i);
}

int rs_inbox_fill(struct rs_inbox *inbox, int fd)
{
    int count = recvmmsg(fd, inbox->headers, RS_INBOX_SLOTS, MSG_TRUNC, NULL);

    if (count < 0)
        return errno == EAGAIN || errno == EINTR ? 0 : -errno;
    inbox->next = 0;
    inbox->filled = (size_t)count;
    return count;
}

struct rs_datagram rs_inbox_take(struct rs_inbox *inbox)
{
    const struct mmsghdr *header = &inbox->headers[inbox->next];
    size_t start = rs_min(inbox->offset, RS_INBOX_SLOT_SIZE);

    if (inbox->offset == 0) {
        inbox->segment = rs_udp_segment_size(header);
        rs_ip_port_from_sockaddr(header->msg_hdr.msg_name, header->msg_hdr.msg_namelen,
                                 &inbox->from);
    }

    size_t size = rs_min(inbox->segment, header->msg_len - inbox->offset);
    size_t kept = rs_min(size, RS_INBOX_SLOT_SIZE - start);
    struct rs_datagram datagram = {&inbox->from, inbox->bytes[inbox->next] + start, kept,
                                   size - kept};

    inbox->offset += size;
    if (inbox->offset == header->msg_len) {
        inbox->offset = 0;
        offer_slot(inbox, inbox->next++);
    }
    return datagram;
}
