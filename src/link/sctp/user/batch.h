/* UDP packets that leave in one system call. A run of equal size to one address goes down the
 * kernel's path as one buffer, and is cut up last, if the kernel has UDP_SEGMENT. */
#ifndef RS_LINK_SCTP_USER_BATCH_H
#define RS_LINK_SCTP_USER_BATCH_H

#include "base/net/address.h"

enum { RS_BATCH_SIZE = 128 * RS_KIB, RS_BATCH_RUNS = 32 };

struct rs_run {
    union rs_sockaddr to;
    socklen_t to_size;
    size_t start, size, packet_size;
};

/* All zeros is an empty one. */
struct rs_batch {
    int fd;
    bool kernel_tested, sends_runs;
    size_t size, count;
    struct rs_run runs[RS_BATCH_RUNS];
    uint8_t bytes[RS_BATCH_SIZE];
};

/* Returns where to put a packet of less than 64 KiB. It may flush first. */
uint8_t *rs_batch_add(struct rs_batch *batch, int fd, const struct rs_ip *ip, uint16_t port,
                      size_t size);
/* What the kernel does not take is lost, as it might be on the wire. */
void rs_batch_flush(struct rs_batch *batch);

#endif
