/* libfabric's auth_key is the job key's bytes, and outranks the key file. A domain has one key. */
#ifndef RS_FRONT_OFI_AUTH_KEY_H
#define RS_FRONT_OFI_AUTH_KEY_H

#include <rdma/fabric.h>

#include "core/core.h"

static inline bool rs_auth_key_fits(size_t size)
{
    return size == 0 || rs_key_size_fits(size);
}

/* Copies the keys of the hints into an offer. False without memory. */
bool rs_auth_key_echo(struct fi_info *offer, const struct fi_domain_attr *domain,
                      const struct fi_ep_attr *endpoint);

/* Replaces the key, unless the size is 0. False for an unusable one, having told the user why. */
bool rs_auth_key_take(const uint8_t *bytes, size_t size, struct rs_key *key);

/* The first endpoint may choose the worker's key, and later ones may only repeat it. Needs the
 * lock. The attributes may be NULL. Returns 0 or -FI_EINVAL, having told the user why. */
int rs_auth_key_of_endpoint(struct rs_worker *worker, const struct fi_ep_attr *attr);

#endif
