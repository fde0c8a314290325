#include "job/round.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

#include "job/error.h"

const char *rs_call_name(enum rs_call call)
{
    static const char *const names[RS_CALLS] = {
        [RS_CALL_JOIN] = "the call to join",
        [RS_CALL_BARRIER] = "a barrier",
        [RS_CALL_EXCHANGE] = "an exchange",
        [RS_CALL_LEAVE] = "the call to leave",
    };

    return names[call];
}

static size_t padded(size_t size)
{
    return rs_align_up(size, alignof(max_align_t));
}

int rs_blobs_copy(const struct ripstop_blob *blobs, size_t count, struct ripstop_blob **all)
{
    size_t offset = padded(count * sizeof *blobs);
    size_t total = offset;

    if (!all)
        return 0;
    for (size_t i = 0; i < count; i++)
        if (__builtin_add_overflow(total, padded(blobs[i].size), &total))
            return rs_job_no_memory();
    struct ripstop_blob *copy = malloc(total);

    if (!copy)
        return rs_job_no_memory();
    for (size_t i = 0; i < count; i++) {
        char *data = (char *)copy + offset;

        if (blobs[i].size > 0)
            memcpy(data, blobs[i].data, blobs[i].size);
        copy[i] = (struct ripstop_blob){data, blobs[i].size};
        offset += padded(blobs[i].size);
    }
    *all = copy;
    return 0;
}
