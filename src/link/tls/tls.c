#include <errno.h>
#include <openssl/hmac.h>
#include <stdlib.h>

#include "base/log.h"
#include "link/tls/tunnel.h"
#include "wire/codec.h"

/* Every user of the host can see a local name, so it must say nothing of the key. */
static bool make_local_salt(const struct rs_key *key, uint64_t *salt)
{
    static const unsigned char purpose[] = "ripstop local name";
    uint8_t digest[EVP_MAX_MD_SIZE] = {0};
    struct rs_reader reader = rs_reader_of(digest, sizeof *salt);

    if (!HMAC(EVP_sha256(), key->bytes, (int)key->size, purpose, sizeof purpose, digest, NULL))
        return false;
    *salt = rs_get_u64(&reader);
    return true;
}

int rs_tls_filter_open(struct rs_reactor *reactor, const struct rs_key *key,
                       struct rs_tls_filter **filter)
{
    *filter = NULL;
    if (key->size == 0)
        return 0;

    struct rs_tls_filter *made = calloc(1, sizeof *made);
    if (made && make_local_salt(key, &made->local_salt))
        made->keyring = rs_keyring_new(key);
    if (!made || !made->keyring) {
        rs_say("cannot use the job key: OpenSSL lacks memory, or TLS 1.3 with AES-GCM");
        free(made);
        return -ENOMEM;
    }
    made->reactor = reactor;
    rs_list_init(&made->lingering);
    *filter = made;
    return 0;
}

void rs_tls_filter_close(struct rs_tls_filter *filter)
{
    if (!filter)
        return;
    while (filter->lingering_count > 0)
        rs_tunnel_drop_oldest(filter);
    rs_keyring_free(filter->keyring);
    free(filter);
}

int rs_tls_filter_apply(struct rs_tls_filter *filter, bool dialled, struct rs_link **link)
{
    struct rs_link *below = *link;

    if (!filter || below->ops->flags & RS_LINK_SAME_HOST)
        return 0;
    *link = rs_tunnel_open(filter, below, dialled);
    if (*link)
        return 0;
    below->ops->close(below, false);
    return -ENOMEM;
}

uint64_t rs_tls_filter_local_name(const struct rs_tls_filter *filter, uint64_t name)
{
    return filter ? name ^ filter->local_salt : name;
}

static void say_once(bool *told, const struct rs_link *link, const char *before, const char *after)
{
    char address[RS_ADDRESS_TEXT_SIZE];

    if (!*told)
        rs_say("%s %s%s", before, rs_ip_text(&link->remote_ip, 0, address), after);
    *told = true;
}

void rs_tls_filter_explain(struct rs_tls_filter *filter, const struct rs_link *link, bool dialled,
                           int error)
{
    if (error == EBADMSG)
        say_once(&filter->told_damage, link, "bytes from",
                 " were changed or held up on their way; dropped them and their connection");
    else if (error == EKEYREJECTED && !dialled)
        say_once(&filter->told_other_key, link, "refused a caller at",
                 ": it has another job key (FI_RIPSTOP_KEY_FILE)");
    else if (error == ENOKEY && !dialled)
        say_once(&filter->told_no_key, link, "refused a caller at",
                 ": it has no job key, and we have one (FI_RIPSTOP_KEY_FILE)");
}
