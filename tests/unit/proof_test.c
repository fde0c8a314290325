/* Proofs under an HMAC that is as strict as that of OpenSSL's FIPS module. */
#include "channel/connect/proof.h"

#include <openssl/hmac.h>

#include "unit.h"

enum { FIPS_KEY_LEAST = 112 / 8 };

static unsigned char *lenient_hmac(const void *key, size_t key_size, const unsigned char *data,
                                   size_t size, unsigned char *digest)
{
    return EVP_Q_mac(NULL, "HMAC", NULL, "SHA256", NULL, key, key_size, data, size, digest, 32,
                     NULL);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
unsigned char *HMAC(RS_UNUSED const EVP_MD *hash, const void *key, int key_size,
                    const unsigned char *data, size_t size, unsigned char *digest,
                    RS_UNUSED unsigned *digest_size)
{
    return key_size < FIPS_KEY_LEAST ? NULL
                                     : lenient_hmac(key, (size_t)key_size, data, size, digest);
}

static void a_proof_is_the_hmac_under_the_bare_secret(void **state RS_UNUSED)
{
    static struct rs_path path;
    uint8_t input[1 + sizeof path.nonces] = {RS_PROOF_LISTENER};
    uint8_t proof[RS_PROOF_SIZE], expected[32];
    struct rs_card card;

    memset(&card, 0x5a, sizeof card);
    assert_true(rs_proof_make(&card, &path, RS_PROOF_LISTENER, NULL, 0, proof));
    if (!lenient_hmac(card.secret, RS_SECRET_SIZE, input, sizeof input, expected))
        skip();
    assert_memory_equal(proof, expected, sizeof proof);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_proof_is_the_hmac_under_the_bare_secret)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
