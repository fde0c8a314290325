#include "base/iov.h"

size_t rs_buffer_slice(const struct rs_buffer *buffer, size_t offset, size_t size,
                       struct iovec slice[RS_IOV_MOST])
{
    size_t count = 0;

    for (size_t i = 0; i < buffer->count && size > 0; i++) {
        const struct iovec *part = &buffer->parts[i];
        if (offset >= part->iov_len) {
            offset -= part->iov_len;
            continue;
        }
        size_t taken = rs_min(size, part->iov_len - offset);
        slice[count++] = (struct iovec){(char *)part->iov_base + offset, taken};
        size -= taken;
        offset = 0;
    }
    return count;
}

void rs_buffer_scatter(const struct rs_buffer *buffer, size_t offset, const void *from, size_t size)
{
    struct iovec slice[RS_IOV_MOST];
    size_t count = rs_buffer_slice(buffer, offset, size, slice);

    for (size_t i = 0; i < count; i++) {
        memcpy(slice[i].iov_base, from, slice[i].iov_len);
        from = (const char *)from + slice[i].iov_len;
    }
}
