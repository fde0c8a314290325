/* The tables of data transfer calls, for endpoints that have an engine. */
#ifndef RS_FRONT_OFI_CALLS_H
#define RS_FRONT_OFI_CALLS_H

#include <rdma/fi_atomic.h>
#include <rdma/fi_collective.h>
#include <rdma/fi_tagged.h>

extern struct fi_ops_msg rs_msg_calls;
extern struct fi_ops_tagged rs_tagged_calls;
extern struct fi_ops_rma rs_rma_calls;
extern struct fi_ops_atomic rs_atomic_calls;
extern struct fi_ops_collective rs_collective_calls;

/* fi_query_atomic. */
int rs_atomic_query(struct fid_domain *domain, enum fi_datatype type, enum fi_op op,
                    struct fi_atomic_attr *attr, uint64_t flags);
/* fi_query_collective. */
int rs_collective_query(struct fid_domain *domain, enum fi_collective_op kind,
                        struct fi_collective_attr *attr, uint64_t flags);

#endif
