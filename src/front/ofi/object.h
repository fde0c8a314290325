/* What libfabric objects have in common. Most of libfabric's wrappers call a slot without testing
 * it, so each slot that an object has no use for gets a function that refuses. */
#ifndef RS_FRONT_OFI_OBJECT_H
#define RS_FRONT_OFI_OBJECT_H

#include <rdma/fabric.h>

#include "base/util.h"

/* These return -FI_ENOSYS. */
int rs_no_bind(struct fid *fid, struct fid *other, uint64_t flags);
int rs_no_control(struct fid *fid, int command, void *argument);
int rs_no_ops_open(struct fid *fid, const char *name, uint64_t flags, void **ops, void *context);
int rs_no_tostr(const struct fid *fid, char *text, size_t size);
int rs_no_ops_set(struct fid *fid, const char *name, uint64_t flags, void *ops, void *context);

#define RS_OBJECT_OPS(close_call, bind_call, control_call)                         \
    {                                                                              \
        .size = sizeof(struct fi_ops), .close = close_call, .bind = bind_call,     \
        .control = control_call, .ops_open = rs_no_ops_open, .tostr = rs_no_tostr, \
        .ops_set = rs_no_ops_set,                                                  \
    }

/* Whether an object that the application passed in is one of ours, of this class. */
bool rs_object_is(const struct fid *fid, size_t class);

/* Copies as much as fits in `*room` bytes and sets `*room` to the full size. Returns 0 or
 * -FI_ETOOSMALL. */
int rs_copy_out(void *to, size_t *room, const void *from, size_t size);

/* For fi_cq_strerror and fi_eq_strerror: the detail if there is one, or else the error's usual
 * text. It is copied to the buffer if there is one. */
const char *rs_error_text(int error, const char *detail, char *buffer, size_t size);

#endif
