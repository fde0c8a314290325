#include "job/root/message.h"

#include "wire/codec.h"

static const char magic[8] = {'r', 'i', 'p', 's', 't', 'o', 'p', 'J'};

/* An error travels as its index here, since errno values differ between architectures. */
static const int errors[] = {EPROTO, ETIMEDOUT, EEXIST, ECONNRESET, EINVAL, ENOMEM, EMFILE};

int64_t rs_message_parse(const uint8_t *bytes, size_t size, uint64_t most,
                         struct rs_root_message *message)
{
    struct rs_reader reader = rs_reader_of(bytes, size);
    unsigned type = rs_get_u8(&reader);
    uint64_t body = rs_get_u64(&reader);

    if (size > 0 && (type < RS_MESSAGE_GREETING || type > RS_MESSAGE_FAILURE))
        return -1;
    if (reader.overrun)
        return (int64_t)(RS_MESSAGE_HEADER_SIZE - size);
    if (body > rs_min(most, INT64_MAX))
        return -1;
    if (body > reader.left)
        return (int64_t)(body - reader.left);
    *message = (struct rs_root_message){.type = type, .body = reader.next, .size = (size_t)body};
    return 0;
}

/* Appends a header and room for the body, which the caller must fill. */
static bool begin(struct rs_bytes *out, enum rs_message_type type, uint64_t body,
                  struct rs_writer *writer)
{
    if (body > SIZE_MAX / 2)
        return false;
    size_t size = RS_MESSAGE_HEADER_SIZE + (size_t)body;
    uint8_t *place = rs_bytes_reserve(out, size);

    if (!place)
        return false;
    out->size += size;
    *writer = rs_writer_of(place, size);
    rs_put_u8(writer, (uint8_t)type);
    rs_put_u64(writer, body);
    return true;
}

static struct rs_reader body_of(const struct rs_root_message *message, enum rs_message_type type)
{
    struct rs_reader reader = rs_reader_of(message->body, message->size);

    reader.overrun = message->type != type;
    return reader;
}

/* A message's text is the rest of its body. */
static bool finish_with_text(struct rs_reader *reader, char *text, size_t room)
{
    rs_plain_text(text, room, reader->next, reader->left);
    return !reader->overrun && reader->left < room;
}

bool rs_greeting_write(struct rs_bytes *out, const struct rs_greeting *greeting)
{
    size_t length = strlen(greeting->name);
    struct rs_writer writer;

    if (!begin(out, RS_MESSAGE_GREETING, sizeof magic + 2 + 8 + 1 + length, &writer))
        return false;
    rs_put_bytes(&writer, magic, sizeof magic);
    rs_put_u16(&writer, greeting->version);
    rs_put_u64(&writer, greeting->root_id);
    rs_put_u8(&writer, greeting->started);
    rs_put_bytes(&writer, greeting->name, length);
    return true;
}

bool rs_greeting_read(const struct rs_root_message *message, struct rs_greeting *greeting)
{
    struct rs_reader reader = body_of(message, RS_MESSAGE_GREETING);
    char start[sizeof magic];

    rs_get_bytes(&reader, start, sizeof start);
    *greeting = (struct rs_greeting){.version = rs_get_u16(&reader)};
    if (reader.overrun || memcmp(start, magic, sizeof magic) != 0)
        return false;
    if (greeting->version != RS_JOB_PROTOCOL)
        return true;
    greeting->root_id = rs_get_u64(&reader);
    greeting->started = rs_get_u8(&reader) != 0;
    return finish_with_text(&reader, greeting->name, sizeof greeting->name);
}

bool rs_hello_write(struct rs_bytes *out, const struct rs_hello *hello)
{
    size_t length = strlen(hello->label);
    struct rs_writer writer;

    if (!begin(out, RS_MESSAGE_HELLO, 2 + RS_PASS_SIZE + 3 * 4 + length, &writer))
        return false;
    rs_put_u16(&writer, RS_JOB_PROTOCOL);
    rs_put_bytes(&writer, hello->pass, RS_PASS_SIZE);
    rs_put_u32(&writer, hello->rank);
    rs_put_u32(&writer, hello->size);
    rs_put_u32(&writer, (uint32_t)rs_min(hello->time_left / RS_MILLISECOND, UINT32_MAX));
    rs_put_bytes(&writer, hello->label, length);
    return true;
}

bool rs_hello_read(const struct rs_root_message *message, struct rs_hello *hello)
{
    struct rs_reader reader = body_of(message, RS_MESSAGE_HELLO);
    uint16_t version = rs_get_u16(&reader);

    rs_get_bytes(&reader, hello->pass, RS_PASS_SIZE);
    hello->rank = rs_get_u32(&reader);
    hello->size = rs_get_u32(&reader);
    uint32_t milliseconds = rs_get_u32(&reader);

    hello->time_left = milliseconds == UINT32_MAX ? RS_NEVER : milliseconds * RS_MILLISECOND;
    return finish_with_text(&reader, hello->label, sizeof hello->label) &&
           version == RS_JOB_PROTOCOL && hello->rank < hello->size;
}

bool rs_entry_write(struct rs_bytes *out, enum rs_call call, struct ripstop_blob blob)
{
    struct rs_writer writer;

    if (!begin(out, RS_MESSAGE_ENTRY, 1 + blob.size, &writer))
        return false;
    rs_put_u8(&writer, (uint8_t)call);
    if (blob.size > 0)
        rs_put_bytes(&writer, blob.data, blob.size);
    return true;
}

bool rs_entry_read(const struct rs_root_message *message, enum rs_call *call,
                   struct ripstop_blob *blob)
{
    struct rs_reader reader = body_of(message, RS_MESSAGE_ENTRY);
    unsigned number = rs_get_u8(&reader);

    if (reader.overrun || number == RS_CALL_JOIN || number >= RS_CALLS ||
        reader.left > (number == RS_CALL_EXCHANGE ? RS_BLOB_MOST : 0))
        return false;
    *call = (enum rs_call)number;
    *blob = (struct ripstop_blob){reader.next, reader.left};
    return true;
}

uint64_t rs_result_most(uint32_t count)
{
    return (uint64_t)count * (4 + RS_BLOB_MOST);
}

bool rs_result_write(struct rs_bytes *out, const struct rs_bytes *blobs, uint32_t count)
{
    uint64_t body = 0;
    struct rs_writer writer;

    for (uint32_t i = 0; i < count; i++)
        body += 4 + blobs[i].size;
    if (!begin(out, RS_MESSAGE_RESULT, body, &writer))
        return false;
    for (uint32_t i = 0; i < count; i++) {
        rs_put_u32(&writer, (uint32_t)blobs[i].size);
        if (blobs[i].size > 0)
            rs_put_bytes(&writer, blobs[i].data, blobs[i].size);
    }
    return true;
}

bool rs_result_read(const struct rs_root_message *message, struct ripstop_blob *blobs,
                    uint32_t count)
{
    struct rs_reader reader = body_of(message, RS_MESSAGE_RESULT);

    for (uint32_t i = 0; i < count; i++) {
        blobs[i].size = rs_get_u32(&reader);
        blobs[i].data = rs_get_span(&reader, blobs[i].size);
    }
    return !reader.overrun && reader.left == 0;
}

bool rs_job_failure_write(struct rs_bytes *out, const struct rs_job_failure *failure)
{
    size_t length = strlen(failure->text);
    uint8_t index = rs_countof(errors) - 1;
    struct rs_writer writer;

    while (index > 0 && errors[index] != failure->error)
        index--;
    if (!begin(out, RS_MESSAGE_FAILURE, 1 + length, &writer))
        return false;
    rs_put_u8(&writer, index);
    rs_put_bytes(&writer, failure->text, length);
    return true;
}

bool rs_job_failure_read(const struct rs_root_message *message, struct rs_job_failure *failure)
{
    struct rs_reader reader = body_of(message, RS_MESSAGE_FAILURE);
    uint8_t index = rs_get_u8(&reader);

    failure->error = index < rs_countof(errors) ? errors[index] : EPROTO;
    return finish_with_text(&reader, failure->text, sizeof failure->text);
}
