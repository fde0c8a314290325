/* Address sets: ordered subsets of an address vector. They are local, and take no lock of their
 * own.
 */
#ifndef RS_FRONT_OFI_EXTRAS_AV_SET_H
#define RS_FRONT_OFI_EXTRAS_AV_SET_H

#include <rdma/fi_collective.h>

#include "front/ofi/address/av.h"

struct rs_av_set {
    struct fid_av_set fid;
    struct rs_av *av;
    fi_addr_t *addresses;
    size_t count;
    bool *has;        /* by address */
    size_t has_count; /* and the room in both arrays */
};

int rs_av_set_open(struct fid_av *av, struct fi_av_set_attr *attr, struct fid_av_set **opened,
                   void *context);

/* NULL unless it is a set of that address vector. */
const struct rs_av_set *rs_av_set_of(const struct fid_av_set *fid, const struct rs_av *av);

#endif
