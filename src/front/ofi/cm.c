#include "front/ofi/cm.h"

#include "base/iov.h"
#include "front/ofi/object.h"

int rs_conn_data_set(struct rs_conn_data *conn_data, const void *data, size_t size)
{
    if (size > RS_CONN_DATA_MOST || (size > 0 && !data))
        return -FI_EINVAL;
    conn_data->size = size;
    rs_copy(conn_data->bytes, data, size);
    return 0;
}

int rs_conn_data_get_option(int level, int name, void *value, size_t *size)
{
    const size_t most = RS_CONN_DATA_MOST;

    if (level != FI_OPT_ENDPOINT || name != FI_OPT_CM_DATA_SIZE)
        return -FI_ENOPROTOOPT;
    return size ? rs_copy_out(value, size, &most, sizeof most) : -FI_EINVAL;
}

int rs_no_set_name(RS_UNUSED fid_t fid, RS_UNUSED void *name, RS_UNUSED size_t size)
{
    return -FI_ENOSYS;
}

int rs_no_get_name(RS_UNUSED fid_t fid, RS_UNUSED void *name, RS_UNUSED size_t *size)
{
    return -FI_ENOSYS;
}

int rs_no_get_peer(RS_UNUSED struct fid_ep *fid, RS_UNUSED void *name, RS_UNUSED size_t *size)
{
    return -FI_ENOSYS;
}

int rs_no_connect(RS_UNUSED struct fid_ep *fid, RS_UNUSED const void *name,
                  RS_UNUSED const void *data, RS_UNUSED size_t size)
{
    return -FI_ENOSYS;
}

int rs_no_listen(RS_UNUSED struct fid_pep *fid)
{
    return -FI_ENOSYS;
}

int rs_no_accept(RS_UNUSED struct fid_ep *fid, RS_UNUSED const void *data, RS_UNUSED size_t size)
{
    return -FI_ENOSYS;
}

int rs_no_reject(RS_UNUSED struct fid_pep *fid, RS_UNUSED fid_t request, RS_UNUSED const void *data,
                 RS_UNUSED size_t size)
{
    return -FI_ENOSYS;
}

int rs_no_shutdown(RS_UNUSED struct fid_ep *fid, RS_UNUSED uint64_t flags)
{
    return -FI_ENOSYS;
}

int rs_no_join(RS_UNUSED struct fid_ep *fid, RS_UNUSED const void *group, RS_UNUSED uint64_t flags,
               RS_UNUSED struct fid_mc **opened, RS_UNUSED void *context)
{
    return -FI_ENOSYS;
}
