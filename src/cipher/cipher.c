#include "cipher/cipher.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/sha.h>
#include <openssl/ssl.h>
#include <string.h>

static const unsigned char identity[] = {'r', 'i', 'p', 's', 't', 'o', 'p'};

struct rs_keyring {
    SSL_CTX *context;
    BIO_METHOD *method;
    unsigned char secret[SHA256_DIGEST_LENGTH];
};

static int take_input(BIO *bio, char *to, size_t room, size_t *taken)
{
    struct rs_cipher *cipher = BIO_get_data(bio);

    *taken = rs_min(room, cipher->input_size);
    cipher->midway = *taken == 0;
    BIO_clear_retry_flags(bio);
    if (*taken == 0) {
        BIO_set_retry_read(bio);
        return 0;
    }
    memcpy(to, cipher->input, *taken);
    rs_cipher_feed(cipher, cipher->input + *taken, cipher->input_size - *taken);
    return 1;
}

static int give_output(BIO *bio, const char *bytes, size_t size, size_t *given)
{
    struct rs_cipher *cipher = BIO_get_data(bio);

    BIO_clear_retry_flags(bio);
    *given = cipher->emit(cipher, bytes, size) ? size : 0;
    return *given > 0;
}

static long control(RS_UNUSED BIO *bio, int command, RS_UNUSED long number, RS_UNUSED void *pointer)
{
    return command == BIO_CTRL_FLUSH;
}

/* OpenSSL takes an external key in the shape of a session to resume. */
static SSL_SESSION *session_of_key(SSL *ssl)
{
    static const unsigned char aes_128_gcm_sha256[] = {0x13, 0x01};
    const struct rs_keyring *keyring = SSL_CTX_get_app_data(SSL_get_SSL_CTX(ssl));
    const SSL_CIPHER *suite = SSL_CIPHER_find(ssl, aes_128_gcm_sha256);
    SSL_SESSION *session = SSL_SESSION_new();

    if (session && suite && SSL_SESSION_set_cipher(session, suite) &&
        SSL_SESSION_set_protocol_version(session, TLS1_3_VERSION) &&
        SSL_SESSION_set1_master_key(session, keyring->secret, sizeof keyring->secret))
        return session;
    SSL_SESSION_free(session);
    return NULL;
}

static int offer_key(SSL *ssl, RS_UNUSED const EVP_MD *digest, const unsigned char **name,
                     size_t *name_size, SSL_SESSION **session)
{
    *name = identity;
    *name_size = sizeof identity;
    *session = session_of_key(ssl);
    return *session != NULL;
}

static int find_key(SSL *ssl, const unsigned char *name, size_t name_size, SSL_SESSION **session)
{
    bool ours = name_size == sizeof identity && memcmp(name, identity, name_size) == 0;

    *session = ours ? session_of_key(ssl) : NULL;
    return *session != NULL;
}

/* Each choice is made here, so that the system's configuration cannot weaken it. */
static bool configure(SSL_CTX *context)
{
    SSL_CTX_clear_options(context, SSL_OP_ALLOW_NO_DHE_KEX | SSL_OP_ENABLE_MIDDLEBOX_COMPAT);
    SSL_CTX_set_options(context, SSL_OP_NO_TICKET);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_psk_use_session_callback(context, offer_key);
    SSL_CTX_set_psk_find_session_callback(context, find_key);
    /* FIPS mode has no X25519. */
    return SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) &&
           SSL_CTX_set_max_proto_version(context, TLS1_3_VERSION) &&
           SSL_CTX_set_ciphersuites(context, "TLS_AES_128_GCM_SHA256") &&
           (SSL_CTX_set1_groups_list(context, "X25519:P-256") ||
            SSL_CTX_set1_groups_list(context, "P-256")) &&
           SSL_CTX_set_num_tickets(context, 0);
}

struct rs_keyring *rs_keyring_new(const struct rs_key *key)
{
    struct rs_keyring *keyring = calloc(1, sizeof *keyring);

    if (!keyring)
        return NULL;
    keyring->context = SSL_CTX_new(TLS_method());
    keyring->method = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "ripstop");

    bool ready = keyring->context && keyring->method && configure(keyring->context) &&
                 SSL_CTX_set_app_data(keyring->context, keyring) &&
                 BIO_meth_set_read_ex(keyring->method, take_input) &&
                 BIO_meth_set_write_ex(keyring->method, give_output) &&
                 BIO_meth_set_ctrl(keyring->method, control) &&
                 SHA256(key->bytes, key->size, keyring->secret);
    ERR_clear_error();
    if (ready)
        return keyring;
    rs_keyring_free(keyring);
    return NULL;
}

void rs_keyring_free(struct rs_keyring *keyring)
{
    if (!keyring)
        return;
    SSL_CTX_free(keyring->context);
    BIO_meth_free(keyring->method);
    OPENSSL_cleanse(keyring->secret, sizeof keyring->secret);
    free(keyring);
}

bool rs_cipher_open(struct rs_cipher *cipher, struct rs_keyring *keyring, bool initiator,
                    bool (*emit)(struct rs_cipher *cipher, const void *bytes, size_t size))
{
    SSL *ssl = SSL_new(keyring->context);
    BIO *bio = ssl ? BIO_new(keyring->method) : NULL;

    if (!bio) {
        SSL_free(ssl);
        ERR_clear_error();
        return false;
    }
    *cipher = (struct rs_cipher){.emit = emit, .ssl = ssl, .records_left = RS_RECORDS_PER_KEY};
    BIO_set_data(bio, cipher);
    BIO_set_init(bio, 1);
    SSL_set_bio(ssl, bio, bio);
    if (initiator) {
        /* No certificate is trusted, so a peer that shows one in place of the key is refused. */
        SSL_set_verify(ssl, SSL_VERIFY_PEER, NULL);
        SSL_set_connect_state(ssl);
    } else {
        SSL_set_accept_state(ssl);
    }
    return true;
}

void rs_cipher_close(struct rs_cipher *cipher)
{
    SSL_free(cipher->ssl);
    cipher->ssl = NULL;
}

/* The thread may be the application's, which must not find our errors in its queue. */
static RS_COLD int take_error(const struct rs_cipher *cipher)
{
    int reason = ERR_GET_REASON(ERR_peek_last_error());

    ERR_clear_error();
    if (cipher->established)
        return SSL_get_shutdown(cipher->ssl) & SSL_RECEIVED_SHUTDOWN ? -EPIPE : -EBADMSG;
    /* Releases of OpenSSL differ in the alert with which they answer a wrong key. */
    if (reason == SSL_R_BINDER_DOES_NOT_VERIFY || reason == SSL_R_TLSV1_ALERT_DECRYPT_ERROR ||
        reason == SSL_R_SSLV3_ALERT_ILLEGAL_PARAMETER)
        return -EKEYREJECTED;
    return -EPROTO;
}

static RS_COLD int shake_hands(struct rs_cipher *cipher)
{
    if (SSL_do_handshake(cipher->ssl) != 1)
        return cipher->midway ? 0 : take_error(cipher);
    cipher->established = SSL_session_reused(cipher->ssl);
    return cipher->established ? 0 : -EPROTO;
}

ssize_t rs_cipher_read(struct rs_cipher *cipher, void *plaintext, size_t room)
{
    size_t size;

    if (rs_unlikely(!cipher->established)) {
        cipher->midway = false;

        int result = shake_hands(cipher);
        if (!cipher->established)
            return result;
    }
    if (cipher->input_size == 0 && SSL_pending(cipher->ssl) == 0)
        return 0;
    if (SSL_read_ex(cipher->ssl, plaintext, room, &size))
        return (ssize_t)size;
    return cipher->midway ? 0 : take_error(cipher);
}

bool rs_cipher_write(struct rs_cipher *cipher, const void *plaintext, size_t size)
{
    size_t written;
    bool fresh = true;

    if (rs_unlikely(--cipher->records_left == 0)) {
        cipher->records_left = RS_RECORDS_PER_KEY;
        fresh = SSL_key_update(cipher->ssl, SSL_KEY_UPDATE_NOT_REQUESTED);
    }
    if (fresh && SSL_write_ex(cipher->ssl, plaintext, size, &written))
        return true;
    ERR_clear_error();
    return false;
}
