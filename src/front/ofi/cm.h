/* What the connection calls of all objects share. */
#ifndef RS_FRONT_OFI_CM_H
#define RS_FRONT_OFI_CM_H

#include <rdma/fi_cm.h>

#include "core/core.h"

/* From the arguments of fi_connect, fi_accept or fi_reject. Returns 0 or -FI_EINVAL. */
int rs_conn_data_set(struct rs_conn_data *conn_data, const void *data, size_t size);
/* FI_OPT_CM_DATA_SIZE, for fi_getopt. */
int rs_conn_data_get_option(int level, int name, void *value, size_t *size);

/* For the slots of a table of connection calls that an object has no use for: -FI_ENOSYS. */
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
