/* Completion queues. They grow, so the size that a program asks for is no limit. */
#ifndef RS_PROVIDER_CQ_H
#define RS_PROVIDER_CQ_H

#include "provider/domain.h"
#include "provider/waiter.h"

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
    char error_text[RS_ERROR_DATA_SIZE]; /* of the last error that was read */
};

int rs_cq_open(struct fid_domain *domain, struct fi_cq_attr *attr, struct fid_cq **opened,
               void *context);
int rs_cq_try_wait(struct rs_cq *cq);

static inline struct rs_cq *rs_cq_of(struct fid *fid)
{
    return rs_container_of(fid, struct rs_cq, fid.fid);
}

#endif
