#include "job/root/tls.h"

#include <stdlib.h>

#include "cipher/cipher.h"
#include "job/net.h"
#include "job/root/message.h"

enum { RECORD_HEADER_SIZE = 5, HANDSHAKE_RECORD = 22 };

struct rs_job_tls {
    struct rs_cipher cipher;
    struct rs_keyring *keyring;
    struct rs_bytes early;  /* plaintext that waits for the handshake */
    struct rs_bytes unsent; /* ciphertext */
    size_t sent;            /* of that */
    /* A record's last byte counts as written only once all of the record has left. */
    bool last_byte_owed;

    uint8_t header[RECORD_HEADER_SIZE];
    size_t header_size, body_left;
    uint8_t input[RS_TLS_RECORD_MOST];
};

bool rs_job_tls_starts_with(uint8_t byte)
{
    return byte == HANDSHAKE_RECORD;
}

static bool keep(struct rs_cipher *cipher, const void *bytes, size_t size)
{
    return rs_bytes_append(&rs_container_of(cipher, struct rs_job_tls, cipher)->unsent, bytes,
                           size);
}

struct rs_job_tls *rs_job_tls_new(const struct rs_key *key, bool is_root)
{
    struct rs_job_tls *job_tls = calloc(1, sizeof *job_tls);

    if (job_tls)
        job_tls->keyring = rs_keyring_new(key);
    if (job_tls && job_tls->keyring &&
        rs_cipher_open(&job_tls->cipher, job_tls->keyring, is_root, keep) &&
        rs_cipher_read(&job_tls->cipher, job_tls->input, 1) == 0)
        return job_tls;
    rs_job_tls_free(job_tls);
    return NULL;
}

void rs_job_tls_free(struct rs_job_tls *job_tls)
{
    if (!job_tls)
        return;
    rs_cipher_close(&job_tls->cipher);
    rs_keyring_free(job_tls->keyring);
    rs_bytes_free(&job_tls->early);
    rs_bytes_free(&job_tls->unsent);
    free(job_tls);
}

/* Sends what fits, and returns 0 or a negative errno. */
static int flush(struct rs_job_tls *job_tls, int fd)
{
    size_t size = job_tls->unsent.size - job_tls->sent;
    ssize_t sent = size ? rs_net_write(fd, job_tls->unsent.data + job_tls->sent, size) : 0;

    if (sent < 0)
        return (int)sent;
    job_tls->sent += (size_t)sent;
    if (job_tls->sent == job_tls->unsent.size)
        job_tls->sent = job_tls->unsent.size = 0;
    return 0;
}

/* Feeds the cipher more of the record that is arriving, and returns as rs_net_read does. */
static ssize_t fetch(struct rs_job_tls *job_tls, int fd)
{
    bool in_body = job_tls->body_left > 0;
    uint8_t *place = in_body ? job_tls->input : job_tls->header + job_tls->header_size;
    ssize_t got = rs_net_read(fd, place,
                              in_body ? rs_min(job_tls->body_left, sizeof job_tls->input)
                                      : RECORD_HEADER_SIZE - job_tls->header_size);

    if (got <= 0)
        return got;
    if (!job_tls->cipher.established && job_tls->header[0] == RS_MESSAGE_GREETING)
        return -ENOKEY;
    rs_cipher_feed(&job_tls->cipher, place, (size_t)got);
    if (in_body)
        job_tls->body_left -= (size_t)got;
    else
        job_tls->header_size = (job_tls->header_size + (size_t)got) % RECORD_HEADER_SIZE;
    if (!in_body && job_tls->header_size == 0)
        job_tls->body_left = (size_t)job_tls->header[3] << 8 | job_tls->header[4];
    return got;
}

/* A socket always has room for the handshake, and for the first message. */
static int answer(struct rs_job_tls *job_tls, int fd)
{
    if (job_tls->cipher.established && job_tls->early.size > 0) {
        if (!rs_cipher_write(&job_tls->cipher, job_tls->early.data, job_tls->early.size))
            return -ENOMEM;
        rs_bytes_free(&job_tls->early);
    }
    return job_tls->last_byte_owed ? 0 : flush(job_tls, fd);
}

ssize_t rs_job_tls_read(struct rs_job_tls *job_tls, int fd, void *data, size_t size)
{
    for (;;) {
        ssize_t result = rs_cipher_read(&job_tls->cipher, data, size);
        int error = answer(job_tls, fd);

        if (result != 0 || error)
            return result != 0 ? result : error;
        result = fetch(job_tls, fd);
        if (result <= 0)
            return result;
    }
}

ssize_t rs_job_tls_write(struct rs_job_tls *job_tls, int fd, const void *data, size_t size)
{
    bool early = !job_tls->cipher.established;

    size = job_tls->last_byte_owed ? 1 : rs_min(size, RS_TLS_RECORD_MOST);
    if (early ? !rs_bytes_append(&job_tls->early, data, size)
              : !job_tls->last_byte_owed && !rs_cipher_write(&job_tls->cipher, data, size))
        return -ENOMEM;

    int error = flush(job_tls, fd);
    job_tls->last_byte_owed = !early && job_tls->unsent.size > 0;
    return error ? error : (ssize_t)(size - job_tls->last_byte_owed);
}
