#include "provider/discovery.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "provider/offer.h"
#include "provider/provider.h"

/* libfabric's private mark on a query from ofi_rxm or ofi_rxd. If we answered, their wrappers
 * around our endpoints would be listed ahead of the endpoints themselves. */
#define FROM_LAYERED_PROVIDER (UINT64_C(1) << 59)

/* A list that starts with ^ names the providers to leave out. */
static bool list_names_us(const char *list)
{
    if (!list || *list == '^')
        return false;
    while (*list) {
        size_t length = strcspn(list, ",;");

        if (length == strlen(RS_PROVIDER_NAME) && strncasecmp(list, RS_PROVIDER_NAME, length) == 0)
            return true;
        list += length + (list[length] != '\0');
    }
    return false;
}

/* A stock Open MPI would pick any provider that answers, so being installed is not enough. */
static bool asked_for(const struct fi_info *hints)
{
    const struct fi_fabric_attr *fabric = hints ? hints->fabric_attr : NULL;

    return list_names_us(getenv("FI_PROVIDER")) ||
           (fabric && (list_names_us(fabric->prov_name) || list_names_us(fabric->name)));
}

static int list_offers(uint32_t version, const struct fi_info *hints, struct fi_info **list)
{
    struct fi_info *first = NULL;
    struct fi_info **end = &first;

    for (size_t i = 0; i < rs_endpoint_kind_count; i++) {
        int result = rs_offer_make(rs_endpoint_kinds[i], version, hints, end);

        if (result == 0) {
            end = &(*end)->next;
        } else if (result != -FI_ENODATA) {
            fi_freeinfo(first);
            return result;
        }
    }
    *list = first;
    return first ? 0 : -FI_ENODATA;
}

int rs_discover(uint32_t version, const char *node, const char *service, uint64_t flags,
                const struct fi_info *hints, struct fi_info **list)
{
    struct rs_settings settings;

    if ((flags & FROM_LAYERED_PROVIDER) || !asked_for(hints) || !rs_provider_settings(&settings))
        return -FI_ENODATA;
    /* A card holds a secret, so no host name or port resolves to one. */
    if (node || service)
        return -FI_ENODATA;
    return list_offers(version, hints, list);
}
