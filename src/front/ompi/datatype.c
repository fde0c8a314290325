#include "front/ompi/datatype.h"

#include <assert.h>

/* Open MPI counts some lengths in an int. */
#define CONVERTED_AT_ONCE RS_GIB

static size_t convert(__typeof__(rs_ompi.pack) how, struct rs_converter *converter,
                      const void *bytes, size_t size)
{
    struct iovec part = {(void *)bytes, rs_min(size, CONVERTED_AT_ONCE)};
    uint32_t parts = 1;
    size_t done = part.iov_len;

    how(converter->convertor, &part, &parts, &done);
    return done;
}

static void pack(struct rs_packer *packer, RS_UNUSED size_t offset, void *to, size_t size)
{
    struct rs_converter *converter = rs_container_of(packer, struct rs_converter, packer);

    for (size_t done = 0, more; done < size; done += more) {
        more = rs_min(size - done, (size_t)(converter->carried - converter->taken));
        if (more > 0) {
            memcpy((char *)to + done, converter->carry + converter->taken, more);
            converter->taken = (uint8_t)(converter->taken + more);
        } else if (size - done >= RS_ELEMENT_MOST) {
            more = convert(rs_ompi.pack, converter, (char *)to + done, size - done);
            assert(more > 0);
        } else {
            converter->taken = 0;
            converter->carried =
                (uint8_t)convert(rs_ompi.pack, converter, converter->carry, RS_ELEMENT_MOST);
            assert(converter->carried > 0);
        }
    }
}

/* The convertor keeps the start of a cut element for itself. */
static void unpack(struct rs_packer *packer, RS_UNUSED size_t offset, const void *from, size_t size)
{
    struct rs_converter *converter = rs_container_of(packer, struct rs_converter, packer);

    for (size_t done = 0; done < size; done += CONVERTED_AT_ONCE)
        convert(rs_ompi.unpack, converter, (const char *)from + done, size - done);
}

bool rs_converter_open(struct rs_converter *converter, struct rs_typed data, bool packs)
{
    *converter = (struct rs_converter){
        .packer = {pack, unpack}, .convertor = rs_ompi.new_convertor(*rs_ompi.architecture, 0)};
    if (converter->convertor)
        (packs ? rs_ompi.prepare_to_pack : rs_ompi.prepare_to_unpack)(
            converter->convertor, data.type, data.count, data.buffer);
    return converter->convertor;
}

void rs_converter_close(struct rs_converter *converter)
{
    if (converter->convertor)
        rs_ompi_destroy(converter->convertor);
    converter->convertor = NULL;
}

static bool copy_whole(struct rs_typed data, void *packed, bool packs)
{
    struct rs_converter converter;
    size_t size = rs_typed_size(data);

    if (rs_typed_is_plain(data)) {
        void *memory = rs_typed_memory(data).iov_base;

        rs_copy(packs ? packed : memory, packs ? memory : packed, size);
        return true;
    }
    if (!rs_converter_open(&converter, data, packs))
        return false;
    if (packs)
        pack(&converter.packer, 0, packed, size);
    else
        unpack(&converter.packer, 0, packed, size);
    rs_converter_close(&converter);
    return true;
}

bool rs_typed_pack(struct rs_typed data, void *to)
{
    return copy_whole(data, to, true);
}

bool rs_typed_unpack(struct rs_typed data, const void *from)
{
    return copy_whole(data, (void *)from, false);
}
