/* For the slots of a table of connection calls that an object has no use for: -FI_ENOSYS. */
#ifndef RS_PROVIDER_CM_H
#define RS_PROVIDER_CM_H

#include <rdma/fi_cm.h>

int rs_no_set_name(fid_t fid, void *name, size_t size);
int rs_no_get_name(fid_t fid, void *name, size_t *size);
int rs_no_get_peer(struct fid_ep *fid, void *name, size_t *size);
int rs_no_connect(struct fid_ep *fid, const void *name, const void *data, size_t size);
int rs_no_listen(struct fid_pep *fid);
int rs_no_accept(struct fid_ep *fid, const void *data, size_t size);
int rs_no_reject(struct fid_pep *fid, fid_t request, const void *data, size_t size);
int rs_no_shutdown(struct fid_ep *fid, uint64_t flags);
int rs_no_join(struct fid_ep *fid, const void *group, uint64_t flags, struct fid_mc **opened,
               void *context);

#endif
