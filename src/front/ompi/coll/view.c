#include "front/ompi/coll/view.h"

static ptrdiff_t offset_of(const struct rs_view *view, uint32_t block)
{
    return view->offsets[block] * (view->data.type->upper - view->data.type->lower);
}

static struct rs_typed whole(const struct rs_view *view)
{
    return (struct rs_typed){view->data.buffer, view->data.count * view->block_count,
                             view->data.type};
}

static struct rs_typed counted_block(const struct rs_view *view, uint32_t block)
{
    return (struct rs_typed){rs_address(view->data.buffer, offset_of(view, block)),
                             (size_t)view->counts[block], view->data.type};
}

static bool convert(const struct rs_view *view, bool packs)
{
    for (uint32_t block = 0; block < (view->counts ? view->block_count : 1); block++) {
        struct rs_typed data = view->counts ? counted_block(view, block) : whole(view);
        char *packed = view->copy + (view->counts ? view->blocks[block].start : 0);

        if (!(packs ? rs_typed_pack(data, packed) : rs_typed_unpack(data, packed)))
            return false;
    }
    return true;
}

/* Returns their total size. */
static size_t list_blocks(struct rs_view *view, bool packed)
{
    size_t total = 0;

    for (uint32_t block = 0; block < view->block_count; block++) {
        view->blocks[block] = (struct rs_extent){packed ? (ptrdiff_t)total : offset_of(view, block),
                                                 rs_typed_size(counted_block(view, block))};
        total += view->blocks[block].size;
    }
    return total;
}

bool rs_view_open(struct rs_view *view, enum rs_view_use use)
{
    bool packed =
        use == RS_VIEW_SAVED || (view->counts ? !(view->data.type->flags & RS_OMPI_NO_GAPS)
                                              : !rs_typed_is_plain(whole(view)));

    view->blocks = view->counts ? calloc(view->block_count, sizeof *view->blocks) : NULL;
    if (view->counts && !view->blocks)
        return false;

    size_t size = view->counts ? list_blocks(view, packed) : rs_typed_size(whole(view));
    view->copy = packed ? calloc(1, rs_max(size, 1)) : NULL;
    view->bytes = packed ? view->copy : rs_typed_memory(view->data).iov_base;
    return !packed || (view->copy && (use == RS_VIEW_WRITTEN || convert(view, true)));
}

bool rs_view_store(const struct rs_view *view)
{
    return !view->copy || convert(view, false);
}

void rs_view_close(struct rs_view *view)
{
    free(view->copy);
    free(view->blocks);
}
