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
    struct rs_job_tls *tls = calloc(1, sizeof *tls);

    if (tls)
        tls->keyring = rs_keyring_new(key);
    if (tls && tls->keyring && rs_cipher_open(&tls->cipher, tls->keyring, is_root, keep) &&
        rs_cipher_read(&tls->cipher, tls->input, 1) == 0)
        return tls;
    rs_job_tls_free(tls);
    return NULL;
}

void rs_job_tls_free(struct rs_job_tls *tls)
{
    if (!tls)
        return;
    rs_cipher_close(&tls->cipher);
    rs_keyring_free(tls->keyring);
    rs_bytes_free(&tls->early);
    rs_bytes_free(&tls->unsent);
    free(tls);
}

/* Sends what fits, and returns 0 or a negative errno. */
static int flush(struct rs_job_tls *tls, int fd)
{
    size_t size = tls->unsent.size - tls->sent;
    ssize_t sent = size ? rs_net_write(fd, tls->unsent.data + tls->sent, size) : 0;

    if (sent < 0)
        return (int)sent;
    tls->sent += (size_t)sent;
    if (tls->sent == tls->unsent.size)
        tls->sent = tls->unsent.size = 0;
    return 0;
}

/* Feeds the cipher more of the record that is arriving, and returns as rs_net_read does. */
static ssize_t fetch(struct rs_job_tls *tls, int fd)
{
    bool in_body = tls->body_left > 0;
    uint8_t *place = in_body ? tls->input : tls->header + tls->header_size;
    ssize_t got = rs_net_read(fd, place,
                              in_body ? rs_min(tls->body_left, sizeof tls->input)
                                      : RECORD_HEADER_SIZE - tls->header_size);

    if (got <= 0)
        return got;
    if (!tls->cipher.established && tls->header[0] == RS_MESSAGE_GREETING)
        return -ENOKEY;
    rs_cipher_feed(&tls->cipher, place, (size_t)got);
    if (in_body)
        tls->body_left -= (size_t)got;
    else
        tls->header_size = (tls->header_size + (size_t)got) % RECORD_HEADER_SIZE;
    if (!in_body && tls->header_size == 0)
        tls->body_left = (size_t)tls->header[3] << 8 | tls->header[4];
    return got;
}

/* A socket always has room for the handshake, and for the first message. */
static int answer(struct rs_job_tls *tls, int fd)
{
    if (tls->cipher.established && tls->early.size > 0) {
        if (!rs_cipher_write(&tls->cipher, tls->early.data, tls->early.size))
            return -ENOMEM;
        rs_bytes_free(&tls->early);
    }
    return tls->last_byte_owed ? 0 : flush(tls, fd);
}

ssize_t rs_job_tls_read(struct rs_job_tls *tls, int fd, void *data, size_t size)
{
    for (;;) {
        ssize_t result = rs_cipher_read(&tls->cipher, data, size);
        int error = answer(tls, fd);

        if (result != 0 || error)
            return result != 0 ? result : error;
        result = fetch(tls, fd);
        if (result <= 0)
            return result;
    }
}

ssize_t rs_job_tls_write(struct rs_job_tls *tls, int fd, const void *data, size_t size)
{
    bool early = !tls->cipher.established;

    size = tls->last_byte_owed ? 1 : rs_min(size, RS_TLS_RECORD_MOST);
    if (early ? !rs_bytes_append(&tls->early, data, size)
              : !tls->last_byte_owed && !rs_cipher_write(&tls->cipher, data, size))
        return -ENOMEM;

    int error = flush(tls, fd);
    tls->last_byte_owed = !early && tls->unsent.size > 0;
    return error ? error : (ssize_t)(size - tls->last_byte_owed);
}
