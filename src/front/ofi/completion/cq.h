/* Completion queues. They grow, so the size that a program asks for is no limit. */
#ifndef RS_FRONT_OFI_COMPLETION_CQ_H
#define RS_FRONT_OFI_COMPLETION_CQ_H

#include "base/net/ip_port.h"
#include "front/ofi/completion/waiter.h"
#include "front/ofi/domain.h"

enum { RS_ERROR_DATA_SIZE = RS_LINE_SIZE };

struct rs_cq {
    struct fid_cq fid;
    struct rs_domain *domain;
    struct rs_queue queue;
    unsigned reads;
    size_t entry_size;
    bool has_threshold;
    atomic_size_t users;
    struct rs_waiter waiter;
    _Alignas(max_align_t) char error_data[RS_ERROR_DATA_SIZE]; /* of the last error that was read */
};

int rs_cq_open(struct fid_domain *domain, struct fi_cq_attr *attr, struct fid_cq **opened,
               void *context);
/* FI_SOURCE_ERR: makes the sender's address the error data of an FI_EADDRNOTAVAIL entry. */
void rs_cq_note_stranger(struct rs_completion *completion, const struct rs_ip_port *sender);

static inline struct rs_cq *rs_cq_of(struct fid *fid)
{
    return rs_container_of(fid, struct rs_cq, fid.fid);
}

#endif
