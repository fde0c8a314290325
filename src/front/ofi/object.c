#include "front/ofi/object.h"

#include <stdio.h>
#include <string.h>

int rs_no_bind(RS_UNUSED struct fid *fid, RS_UNUSED struct fid *other, RS_UNUSED uint64_t flags)
{
    return -FI_ENOSYS;
}

int rs_no_control(RS_UNUSED struct fid *fid, RS_UNUSED int command, RS_UNUSED void *argument)
{
    return -FI_ENOSYS;
}

int rs_no_ops_open(RS_UNUSED struct fid *fid, RS_UNUSED const char *name, RS_UNUSED uint64_t flags,
                   RS_UNUSED void **ops, RS_UNUSED void *context)
{
    return -FI_ENOSYS;
}

int rs_no_tostr(RS_UNUSED const struct fid *fid, RS_UNUSED char *text, RS_UNUSED size_t size)
{
    return -FI_ENOSYS;
}

int rs_no_ops_set(RS_UNUSED struct fid *fid, RS_UNUSED const char *name, RS_UNUSED uint64_t flags,
                  RS_UNUSED void *ops, RS_UNUSED void *context)
{
    return -FI_ENOSYS;
}

bool rs_object_is(const struct fid *fid, size_t class)
{
    return fid && fid->fclass == class && fid->ops->ops_open == rs_no_ops_open;
}

int rs_copy_out(void *to, size_t *room, const void *from, size_t size)
{
    size_t copied = to ? rs_min(*room, size) : 0;

    if (copied > 0)
        memcpy(to, from, copied);
    *room = size;
    return copied == size ? 0 : -FI_ETOOSMALL;
}

const char *rs_error_text(int error, const char *detail, char *buffer, size_t size)
{
    const char *text = detail && *detail ? detail : fi_strerror(error);

    if (!buffer || size == 0 || buffer == text)
        return text;
    snprintf(buffer, size, "%s", text);
    return buffer;
}
