#include "front/ofi/auth_key.h"

#include <rdma/fi_errno.h>
#include <stdlib.h>

/* Hints may give a size alone, to ask whether such a key can be used. */
static bool echo(uint8_t **to, size_t *to_size, const uint8_t *bytes, size_t size)
{
    *to_size = size;
    if (!bytes || size == 0)
        return true;
    *to = malloc(size);
    if (*to)
        memcpy(*to, bytes, size);
    return *to != NULL;
}

bool rs_auth_key_echo(struct fi_info *offer, const struct fi_domain_attr *domain,
                      const struct fi_ep_attr *endpoint)
{
    return echo(&offer->domain_attr->auth_key, &offer->domain_attr->auth_key_size, domain->auth_key,
                domain->auth_key_size) &&
           echo(&offer->ep_attr->auth_key, &offer->ep_attr->auth_key_size, endpoint->auth_key,
                endpoint->auth_key_size);
}

bool rs_auth_key_take(const uint8_t *bytes, size_t size, struct rs_key *key)
{
    if (size == 0)
        return true;
    if (!bytes || !rs_key_size_fits(size)) {
        rs_say("auth_key must point to between %d and %d bytes", RS_KEY_LEAST, RS_KEY_MOST);
        return false;
    }
    if (rs_key_is_blank(bytes, size)) {
        rs_say("auth_key holds only zeros, which is no secret");
        return false;
    }
    *key = (struct rs_key){.size = size};
    memcpy(key->bytes, bytes, size);
    return true;
}

int rs_auth_key_of_endpoint(struct rs_worker *worker, const struct fi_ep_attr *attr)
{
    struct rs_key key = worker->settings.key;

    if (attr && !rs_auth_key_take(attr->auth_key, attr->auth_key_size, &key))
        return -FI_EINVAL;
    if (rs_worker_use_key(worker, &key))
        return 0;
    rs_say("the endpoints of a domain share one key; open another domain for this auth_key");
    return -FI_EINVAL;
}
