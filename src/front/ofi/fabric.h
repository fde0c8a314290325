/* The fabric: the parent of domains and event queues. */
#ifndef RS_FRONT_OFI_FABRIC_H
#define RS_FRONT_OFI_FABRIC_H

#include <stdatomic.h>

#include "front/ofi/object.h"

struct rs_fabric {
    struct fid_fabric fid;
    atomic_size_t users;
    unsigned fork_generation;
};

int rs_fabric_open(struct fi_fabric_attr *attr, struct fid_fabric **opened, void *context);

static inline struct rs_fabric *rs_fabric_of(struct fid_fabric *fid)
{
    return rs_container_of(fid, struct rs_fabric, fid);
}

/* Whether the program asked for at least this version of the API, and so has its fields. */
static inline bool rs_fabric_speaks(const struct rs_fabric *fabric, uint32_t major, uint32_t minor)
{
    return fabric->fid.api_version >= FI_VERSION(major, minor);
}

#endif
