#include "job/bytes.h"

#include <stdlib.h>
#include <string.h>

enum { ROOM_LEAST = 64 };

uint8_t *rs_bytes_reserve(struct rs_bytes *bytes, size_t more)
{
    if (more > SIZE_MAX / 2 - bytes->size)
        return NULL;
    if (!bytes->data || more > bytes->room - bytes->size) {
        size_t room = rs_max(rs_max(bytes->size + more, 2 * bytes->size), ROOM_LEAST);
        uint8_t *data = realloc(bytes->data, room);

        if (!data)
            return NULL;
        bytes->data = data;
        bytes->room = room;
    }
    return bytes->data + bytes->size;
}

bool rs_bytes_append(struct rs_bytes *bytes, const void *data, size_t size)
{
    uint8_t *place = rs_bytes_reserve(bytes, size);

    if (!place)
        return false;
    if (size > 0)
        memcpy(place, data, size);
    bytes->size += size;
    return true;
}

void rs_bytes_free(struct rs_bytes *bytes)
{
    free(bytes->data);
    *bytes = (struct rs_bytes){0};
}
