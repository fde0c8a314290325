#include "link/sctp/user/batch.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/net/udp.h"

/* Within the kernel's limit. */
enum { RUN_SIZE_MOST = 65000 };

/* Only the last packet of a run may be shorter. */
static bool extends(const struct rs_run *run, const struct rs_run *next)
{
    return next->size <= run->packet_size && run->size % run->packet_size == 0 &&
           run->size + next->size <= rs_min(RUN_SIZE_MOST, RS_UDP_RUN_MOST * run->packet_size) &&
           run->to_size == next->to_size && memcmp(&run->to.any, &next->to.any, run->to_size) == 0;
}

static bool sends_runs(struct rs_batch *batch, int fd)
{
    if (!batch->kernel_tested)
        batch->sends_runs = rs_udp_can_send_runs(fd);
    batch->kernel_tested = true;
    return batch->sends_runs;
}

uint8_t *rs_batch_add(struct rs_batch *batch, int fd, const struct rs_ip *ip, uint16_t port,
                      size_t size)
{
    if (fd != batch->fd || batch->count == RS_BATCH_RUNS || size > RS_BATCH_SIZE - batch->size)
        rs_batch_flush(batch);

    struct rs_run *next = &batch->runs[batch->count];
    *next = (struct rs_run){.start = batch->size, .size = size, .packet_size = size};
    next->to_size = rs_ip_to_sockaddr(ip, port, &next->to);
    if (batch->count > 0 && sends_runs(batch, fd) && extends(next - 1, next))
        next[-1].size += size;
    else
        batch->count++;
    batch->fd = fd;
    batch->size += size;
    return batch->bytes + next->start;
}

/* The failure may have been a report about an earlier packet, or a path that cannot take a run: one
 * with a smaller MTU, or with no checksum offload. */
static void send_singly(const struct rs_batch *batch, const struct rs_run *run)
{
    for (size_t done = 0; done < run->size; done += run->packet_size)
        syscall(SYS_sendto, batch->fd, batch->bytes + run->start + done,
                rs_min(run->packet_size, run->size - done), MSG_NOSIGNAL, &run->to, run->to_size);
}

void rs_batch_flush(struct rs_batch *batch)
{
    struct mmsghdr headers[RS_BATCH_RUNS];
    struct iovec parts[RS_BATCH_RUNS];
    struct rs_udp_control controls[RS_BATCH_RUNS];

    for (size_t i = 0; i < batch->count; i++) {
        struct rs_run *run = &batch->runs[i];
        parts[i] = (struct iovec){batch->bytes + run->start, run->size};
        headers[i].msg_hdr = (struct msghdr){
            .msg_name = &run->to,
            .msg_namelen = run->to_size,
            .msg_iov = &parts[i],
            .msg_iovlen = 1,
        };
        if (run->size > run->packet_size)
            rs_udp_ask_for_segments(&headers[i].msg_hdr, &controls[i], (uint16_t)run->packet_size);
    }
    for (size_t done = 0; done < batch->count;) {
        /* Not the C library's wrapper, which is a cancellation point. */
        long sent =
            syscall(SYS_sendmmsg, batch->fd, headers + done, batch->count - done, MSG_NOSIGNAL);
        if (sent <= 0 && errno != EAGAIN && errno != ENOBUFS)
            send_singly(batch, &batch->runs[done]);
        done += sent > 0 ? (size_t)sent : 1;
    }
    batch->size = batch->count = 0;
}
