/* A user's buffer as bytes. Members may have different types for the same data, and must choose the
 * same algorithm, so one whose type has gaps works on a packed copy. */
#ifndef RS_FRONT_OMPI_COLL_VIEW_H
#define RS_FRONT_OMPI_COLL_VIEW_H

#include "front/ompi/datatype.h"

struct rs_view {
    /* The caller sets these, and clears the rest. `data.count` is that of one block. */
    struct rs_typed data;
    uint32_t block_count;
    const int *counts,
        *offsets; /* of each block, in elements; NULL if they are equal and in a row */

    char *bytes;
    struct rs_extent *blocks; /* NULL unless there are counts */
    char *copy;               /* NULL if `bytes` is the user's memory */
};

enum rs_view_use {
    RS_VIEW_WRITTEN,
    RS_VIEW_READ,
    RS_VIEW_SAVED, /* read while the buffer is written, so always a copy */
};

/* False without memory. It must be closed in any case. */
bool rs_view_open(struct rs_view *view, enum rs_view_use use);
/* Puts what was written in the user's buffer. False without memory. */
bool rs_view_store(const struct rs_view *view);
void rs_view_close(struct rs_view *view);

static inline struct rs_extent rs_view_block(const struct rs_view *view, uint32_t block)
{
    size_t size = rs_typed_size(view->data);

    return view->blocks ? view->blocks[block] : (struct rs_extent){(ptrdiff_t)(block * size), size};
}

#endif
