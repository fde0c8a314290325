#include "job/shield.h"

#include <stdlib.h>

#include "cipher/cipher.h"
#include "job/message.h"
#include "job/net.h"

enum { RECORD_HEADER_SIZE = 5, HANDSHAKE_RECORD = 22 };

struct rs_shield {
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

bool rs_shield_starts_with(uint8_t byte)
{
    return byte == HANDSHAKE_RECORD;
}

static bool keep(struct rs_cipher *cipher, const void *bytes, size_t size)
{
    return rs_bytes_append(&rs_container_of(cipher, struct rs_shield, cipher)->unsent, bytes, size);
}

struct rs_shield *rs_shield_new(const struct rs_key *key, bool is_root)
{
    struct rs_shield *shield = calloc(1, sizeof *shield);

    if (shield)
        shield->keyring = rs_keyring_new(key);
    if (shield && shield->keyring &&
        rs_cipher_open(&shield->cipher, shield->keyring, is_root, keep) &&
        rs_cipher_read(&shield->cipher, shield->input, 1) == 0)
        return shield;
    rs_shield_free(shield);
    return NULL;
}

void rs_shield_free(struct rs_shield *shield)
{
    if (!shield)
        return;
    rs_cipher_close(&shield->cipher);
    rs_keyring_free(shield->keyring);
    rs_bytes_free(&shield->early);
    rs_bytes_free(&shield->unsent);
    free(shield);
}

/* Sends what fits, and returns 0 or a negative errno. */
static int flush(struct rs_shield *shield, int fd)
{
    size_t size = shield->unsent.size - shield->sent;
    ssize_t sent = size ? rs_net_write(fd, shield->unsent.data + shield->sent, size) : 0;

    if (sent < 0)
        return (int)sent;
    shield->sent += (size_t)sent;
    if (shield->sent == shield->unsent.size)
        shield->sent = shield->unsent.size = 0;
    return 0;
}

/* Feeds the cipher more of the record that is arriving, and returns as rs_net_read does. */
static ssize_t fetch(struct rs_shield *shield, int fd)
{
    bool in_body = shield->body_left > 0;
    uint8_t *place = in_body ? shield->input : shield->header + shield->header_size;
    ssize_t got = rs_net_read(fd, place,
                              in_body ? rs_min(shield->body_left, sizeof shield->input)
                                      : RECORD_HEADER_SIZE - shield->header_size);

    if (got <= 0)
        return got;
    if (!shield->cipher.established && shield->header[0] == RS_MESSAGE_GREETING)
        return -ENOKEY;
    rs_cipher_feed(&shield->cipher, place, (size_t)got);
    if (in_body)
        shield->body_left -= (size_t)got;
    else
        shield->header_size = (shield->header_size + (size_t)got) % RECORD_HEADER_SIZE;
    if (!in_body && shield->header_size == 0)
        shield->body_left = (size_t)shield->header[3] << 8 | shield->header[4];
    return got;
}

/* A socket always has room for the handshake, and for the first message. */
static int answer(struct rs_shield *shield, int fd)
{
    if (shield->cipher.established && shield->early.size > 0) {
        if (!rs_cipher_write(&shield->cipher, shield->early.data, shield->early.size))
            return -ENOMEM;
        rs_bytes_free(&shield->early);
    }
    return shield->last_byte_owed ? 0 : flush(shield, fd);
}

ssize_t rs_shield_read(struct rs_shield *shield, int fd, void *data, size_t size)
{
    for (;;) {
        ssize_t result = rs_cipher_read(&shield->cipher, data, size);
        int error = answer(shield, fd);

        if (result != 0 || error)
            return result != 0 ? result : error;
        result = fetch(shield, fd);
        if (result <= 0)
            return result;
    }
}

ssize_t rs_shield_write(struct rs_shield *shield, int fd, const void *data, size_t size)
{
    bool early = !shield->cipher.established;

    size = shield->last_byte_owed ? 1 : rs_min(size, RS_TLS_RECORD_MOST);
    if (early ? !rs_bytes_append(&shield->early, data, size)
              : !shield->last_byte_owed && !rs_cipher_write(&shield->cipher, data, size))
        return -ENOMEM;

    int error = flush(shield, fd);
    shield->last_byte_owed = !early && shield->unsent.size > 0;
    return error ? error : (ssize_t)(size - shield->last_byte_owed);
}
