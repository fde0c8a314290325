#include "front/ofi/kind.h"

#include "front/ofi/endpoint.h"

#define MESSAGE_CAPS (FI_MSG | FI_TAGGED)
#define MESSAGE_DIRECTIONS (FI_SEND | FI_RECV)
#define MEMORY_CAPS (FI_RMA | FI_ATOMIC)
#define MEMORY_DIRECTIONS (FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE)
/* Secondary capabilities change nothing for a program that did not ask for them. */
#define FREE_CAPS (FI_MULTI_RECV | FI_LOCAL_COMM | FI_REMOTE_COMM)

/* RDM is first because MPICH takes the first of the entries that score best. */
const struct rs_endpoint_kind *const rs_endpoint_kinds[] = {&rs_rdm_kind, &rs_connected_kind,
                                                            &rs_dgram_kind, &rs_scalable_kind};
const size_t rs_endpoint_kind_count = rs_countof(rs_endpoint_kinds);

const struct rs_endpoint_kind *rs_kind_of_type(enum fi_ep_type type)
{
    for (size_t i = 0; i < rs_endpoint_kind_count; i++)
        if (type == FI_EP_UNSPEC || type == rs_endpoint_kinds[i]->attributes.type)
            return rs_endpoint_kinds[i];
    return NULL;
}

static uint64_t implied_directions(uint64_t caps, uint64_t operations, uint64_t directions)
{
    return (caps & operations) && !(caps & directions) ? directions : 0;
}

uint64_t rs_kind_grant(const struct rs_endpoint_kind *kind, uint64_t wanted)
{
    uint64_t caps = wanted | (kind->caps & FREE_CAPS);

    if (wanted & ~(kind->caps | kind->caps_on_request))
        return 0;
    if ((wanted & FI_SOURCE_ERR) && !(wanted & FI_SOURCE))
        return 0;
    if (wanted == 0)
        return kind->caps;
    if (!(wanted & (MESSAGE_CAPS | MEMORY_CAPS)))
        caps |= kind->caps & (MESSAGE_CAPS | MEMORY_CAPS);
    return caps | implied_directions(caps, MESSAGE_CAPS, MESSAGE_DIRECTIONS) |
           implied_directions(caps, MEMORY_CAPS, MEMORY_DIRECTIONS);
}

uint64_t rs_kind_transmit_defaults(const struct rs_endpoint_kind *kind)
{
    return (RS_TRANSMIT_DEFAULTS & ~(kind->is_plain ? RS_UNPLAIN_FLAGS : 0)) |
           (kind->caps & FI_MULTICAST);
}

uint64_t rs_kind_receive_defaults(const struct rs_endpoint_kind *kind)
{
    return RS_RECEIVE_DEFAULTS & ~(kind->is_plain ? RS_UNPLAIN_FLAGS : 0);
}
