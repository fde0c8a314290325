/* Filling an address vector. libfabric's calls on objects are inline, so this links to none. */
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <stdlib.h>
#include <string.h>

#include "job/job.h"

enum { NAME_MOST = 1024 };

static int insert(struct fid_av *av, uint32_t rank, struct ripstop_blob blob, fi_addr_t *address)
{
    /* A provider reads as many bytes as its names have, or up to a terminator, whatever came. */
    _Alignas(max_align_t) char name[NAME_MOST + 1] = {0};

    if (blob.size == 0 || blob.size > NAME_MOST)
        return rs_job_fail(EINVAL, "rank %u has no usable endpoint name", rank);
    memcpy(name, blob.data, blob.size);
    int inserted = fi_av_insert(av, name, 1, address, 0, NULL);

    if (inserted != 1)
        return rs_job_fail(inserted < 0 ? -inserted : EINVAL,
                           "the address vector refused the endpoint name of rank %u; do all "
                           "members use the same provider?",
                           rank);
    return 0;
}

int ripstop_job_fill_av(struct ripstop_job *job, struct fid_ep *endpoint, struct fid_av *av,
                        fi_addr_t *addresses)
{
    _Alignas(max_align_t) char name[NAME_MOST];
    size_t size = sizeof name;
    struct ripstop_blob *names;
    fi_addr_t unwanted;

    if (!endpoint || !av)
        return rs_job_fail(EINVAL, "ripstop_job_fill_av was given a NULL pointer");
    int naming = fi_getname(&endpoint->fid, name, &size);
    /* A member without a name still takes part, so that the others fail instead of waiting. */
    int result = ripstop_job_exchange(job, name, naming == 0 ? size : 0, &names);

    if (result)
        return result;
    if (naming)
        result =
            rs_job_fail(-naming, "fi_getname failed with %d; is the endpoint enabled?", naming);
    for (uint32_t rank = 0; result == 0 && rank < job->size; rank++)
        result = insert(av, rank, names[rank], addresses ? &addresses[rank] : &unwanted);
    free(names);
    return result;
}
