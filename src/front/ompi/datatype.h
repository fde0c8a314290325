/* Users' buffers: plain memory where the datatype allows, and otherwise packed by Open MPI. */
#ifndef RS_FRONT_OMPI_DATATYPE_H
#define RS_FRONT_OMPI_DATATYPE_H

#include "core/core.h"
#include "openmpi/object.h"

/* So many elements of a type. */
struct rs_typed {
    void *buffer;
    size_t count;
    struct rs_ompi_datatype *type;
};

RS_INLINE size_t rs_typed_size(struct rs_typed data)
{
    return data.count * data.type->size;
}

RS_INLINE bool rs_typed_is_plain(struct rs_typed data)
{
    return rs_likely(data.type->flags & RS_OMPI_NO_GAPS) || rs_typed_size(data) == 0 ||
           (data.count == 1 && data.type->flags & RS_OMPI_CONTIGUOUS);
}

/* A buffer may be MPI_BOTTOM, which is NULL, with addresses for offsets. */
RS_INLINE char *rs_address(const void *buffer, ptrdiff_t offset)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    return (char *)((uintptr_t)buffer + (uintptr_t)offset);
}

/* Of plain data. */
RS_INLINE struct iovec rs_typed_memory(struct rs_typed data)
{
    return (struct iovec){rs_address(data.buffer, data.type->true_lower), rs_typed_size(data)};
}

/* The largest basic type is a complex long double. */
enum { RS_ELEMENT_MOST = 32 };

/* It packs or unpacks once, from start to end. The type must outlive it. */
struct rs_converter {
    struct rs_packer packer;
    struct rs_ompi_object *convertor; /* NULL while it is closed */
    /* Open MPI packs only whole basic elements. The rest of one that a piece has cut waits here. */
    uint8_t carried, taken;
    char carry[RS_ELEMENT_MOST];
};

/* False without memory. */
bool rs_converter_open(struct rs_converter *converter, struct rs_typed data, bool packs);
void rs_converter_close(struct rs_converter *converter);

/* These copy all of the data. False without memory. */
bool rs_typed_pack(struct rs_typed data, void *to);
bool rs_typed_unpack(struct rs_typed data, const void *from);

#endif
