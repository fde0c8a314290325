/* TLS 1.3 under a pre-shared key, with forward secrecy and no I/O: ciphertext is fed in, and leaves
 * through a callback. All cryptography is OpenSSL's. */
#ifndef RS_CIPHER_CIPHER_H
#define RS_CIPHER_CIPHER_H

#include <sys/types.h>

#include "base/config/key.h"

enum {
    RS_TLS_RECORD_MOST = 16384, /* of plaintext */
    /* Well below the 2^24.5 full records that AES-GCM allows under one traffic key. */
    RS_RECORDS_PER_KEY = 1 << 22,
};

/* A key, made ready for use. It outlives its ciphers, and any thread may use it. */
struct rs_keyring;

/* NULL if OpenSSL lacks memory, or is configured without TLS 1.3, AES-GCM or both curves. */
struct rs_keyring *rs_keyring_new(const struct rs_key *key);
/* It may be NULL. */
void rs_keyring_free(struct rs_keyring *keyring);

/* One end of a connection. It must not move once open. */
struct rs_cipher {
    /* Takes ciphertext for the peer, from within any call below. False without memory. */
    bool (*emit)(struct rs_cipher *cipher, const void *bytes, size_t size);
    bool established;
    bool midway; /* the input so far ends within a record */

    struct ssl_st *ssl;
    const uint8_t *input;
    size_t input_size;
    uint32_t records_left; /* before the traffic key is replaced */
};

/* The initiator speaks first, in its first rs_cipher_read. False without memory. */
bool rs_cipher_open(struct rs_cipher *cipher, struct rs_keyring *keyring, bool initiator,
                    bool (*emit)(struct rs_cipher *cipher, const void *bytes, size_t size));
void rs_cipher_close(struct rs_cipher *cipher);

/* The bytes must stay in place until rs_cipher_read has returned 0 or an error. */
static inline void rs_cipher_feed(struct rs_cipher *cipher, const void *bytes, size_t size)
{
    cipher->input = bytes;
    cipher->input_size = size;
}

/* Advances the handshake, and returns how many bytes of authenticated plaintext it has stored: 0
 * when the input is used up. Any error is final:
 *   -EKEYREJECTED  the peer has another key
 *   -EPROTO        it does not speak our TLS
 *   -EBADMSG       a record was changed on its way
 *   -EPIPE         the peer has ended the connection */
ssize_t rs_cipher_read(struct rs_cipher *cipher, void *plaintext, size_t room);

/* Emits one record of 1 to RS_TLS_RECORD_MOST bytes, once established. A failure is final. */
bool rs_cipher_write(struct rs_cipher *cipher, const void *plaintext, size_t size);

#endif
