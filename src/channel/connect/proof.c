#include "channel/connect/proof.h"

#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>

/* FIPS mode refuses a key of under 112 bits. HMAC pads its key with zeros in any case, so to add
 * some changes no proof. */
enum { PADDED_SECRET_SIZE = 32 };

void rs_proof_id(const struct rs_card *card, uint8_t id[RS_ID_SIZE])
{
    uint8_t digest[SHA256_DIGEST_LENGTH];
    SHA256_CTX context;

    /* Unlike their successors these cannot fail, and a job that never connects does not pay for
     * OpenSSL's start-up. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
    SHA256_Init(&context);
    SHA256_Update(&context, card->secret, RS_SECRET_SIZE);
    SHA256_Final(digest, &context);
#pragma GCC diagnostic pop
    memcpy(id, digest, RS_ID_SIZE);
}

bool rs_proof_make(const struct rs_card *listener, const struct rs_path *path,
                   enum rs_proof_use use, const void *message, size_t size,
                   uint8_t proof[RS_PROOF_SIZE])
{
    uint8_t input[1 + sizeof path->nonces + RS_CONTROL_SIZE];
    uint8_t digest[SHA256_DIGEST_LENGTH];
    uint8_t key[PADDED_SECRET_SIZE] = {0};
    struct rs_writer writer = rs_writer_of(input, sizeof input);

    memcpy(key, listener->secret, RS_SECRET_SIZE);
    rs_put_u8(&writer, (uint8_t)use);
    rs_put_bytes(&writer, path->nonces, sizeof path->nonces);
    rs_copy(rs_put_span(&writer, size), message, size);
    if (!HMAC(EVP_sha256(), key, sizeof key, input, sizeof input - writer.left, digest, NULL))
        return false;
    memcpy(proof, digest, RS_PROOF_SIZE);
    return true;
}

bool rs_proof_equal(const uint8_t a[RS_PROOF_SIZE], const uint8_t b[RS_PROOF_SIZE])
{
    return CRYPTO_memcmp(a, b, RS_PROOF_SIZE) == 0;
}

bool rs_proof_mask(const struct rs_card *listener, const struct rs_path *path,
                   struct rs_card *dialler)
{
    uint8_t mask[RS_PROOF_SIZE];

    if (!rs_proof_make(listener, path, RS_PROOF_MASK, NULL, 0, mask))
        return false;
    for (size_t i = 0; i < RS_SECRET_SIZE; i++)
        dialler->secret[i] ^= mask[i];
    return true;
}
