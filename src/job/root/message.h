/* The messages between a root and its members: a type byte, a u64 length and a body, little-endian.
 * The root answers once every member has sent its hello, or its entry in a round.
 *
 *   greeting  "ripstopJ" and u16 version, in every version; u64 random ID, u8 started, job name
 *   hello     u16 version, 16-byte pass, u32 rank, u32 size, u32 milliseconds it waits, HOST:PID
 *   entry     u8 call, blob; through a launcher's store, the u8 version comes first
 *   result    for each rank, a u32 length and the blob
 *   failure   u8 code, text
 *
 * No I/O and no error text. A writer appends one message and fails only for lack of memory. A
 * reader fails on a message of another type or shape, and makes all text printable. */
#ifndef RS_JOB_ROOT_MESSAGE_H
#define RS_JOB_ROOT_MESSAGE_H

#include "base/log.h"
#include "job/bytes.h"
#include "job/env.h"
#include "job/error.h"
#include "job/round.h"

enum {
    RS_JOB_PROTOCOL = 1,
    RS_MESSAGE_HEADER_SIZE = 9,
    /* The longest body of a greeting, a hello or a failure, in every version. */
    RS_MESSAGE_SHORT = 1024,
    RS_PASS_SIZE = 16,
};

enum rs_message_type {
    RS_MESSAGE_GREETING = 1, /* from the root, which speaks first */
    RS_MESSAGE_HELLO,        /* from a member; it is also its entry in the first round */
    RS_MESSAGE_ENTRY,        /* from a member */
    RS_MESSAGE_RESULT,       /* from the root */
    RS_MESSAGE_FAILURE,      /* from either, and the last */
};

/* The body points into the bytes that were parsed. */
struct rs_root_message {
    unsigned type;
    const uint8_t *body;
    size_t size;
};

struct rs_greeting {
    uint16_t version; /* the other fields are read only if this is ours */
    uint64_t root_id;
    bool started; /* the job has all its members */
    char name[RS_JOB_NAME_SIZE];
};

struct rs_hello {
    uint8_t pass[RS_PASS_SIZE]; /* from a port's name; zeros for a job */
    uint32_t rank, size;
    rs_time time_left; /* how much longer the member will wait, or RS_NEVER */
    char label[RS_LABEL_SIZE];
};

struct rs_job_failure {
    int error; /* positive; one that the protocol has no number for arrives as EPROTO */
    char text[RS_JOB_ERROR_SIZE];
};

/* Looks at the start of a stream. Returns how many more bytes the next step needs, or 0 with the
 * whole message, or -1 if the type is unknown or the body longer than `most`. */
int64_t rs_message_parse(const uint8_t *bytes, size_t size, uint64_t most,
                         struct rs_root_message *message);

bool rs_greeting_write(struct rs_bytes *out, const struct rs_greeting *greeting);
bool rs_greeting_read(const struct rs_root_message *message, struct rs_greeting *greeting);

bool rs_hello_write(struct rs_bytes *out, const struct rs_hello *hello);
bool rs_hello_read(const struct rs_root_message *message, struct rs_hello *hello);

#define RS_ENTRY_MOST (RS_BLOB_MOST + 1)

bool rs_entry_write(struct rs_bytes *out, enum rs_call call, struct ripstop_blob blob);
bool rs_entry_read(const struct rs_root_message *message, enum rs_call *call,
                   struct ripstop_blob *blob);

uint64_t rs_result_most(uint32_t count);
bool rs_result_write(struct rs_bytes *out, const struct rs_bytes *blobs, uint32_t count);
bool rs_result_read(const struct rs_root_message *message, struct ripstop_blob *blobs,
                    uint32_t count);

/* Never needs memory if `out` has room for a header and a short body. */
bool rs_job_failure_write(struct rs_bytes *out, const struct rs_job_failure *failure);
bool rs_job_failure_read(const struct rs_root_message *message, struct rs_job_failure *failure);

#endif
