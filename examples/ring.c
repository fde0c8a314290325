/* Joins a job, and passes each member's rank to the next over libfabric.
 *
 *     cc ring.c -o ring $(pkg-config --cflags --libs ripstop-job)
 *     mpirun -n 2 ripstop run ./ring
 */
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <ripstop/job.h>
#include <stdio.h>
#include <stdlib.h>

#define FABRIC(call) require((call) >= 0, #call)
#define JOB(call) require_job(call)

static void require(int holds, const char *what)
{
    if (!holds) {
        fprintf(stderr, "ring: %s failed\n", what);
        exit(1);
    }
}

static void require_job(int result)
{
    if (result != 0) {
        fprintf(stderr, "ring: %s\n", ripstop_job_error());
        exit(1);
    }
}

int main(void)
{
    struct fi_info *hints = fi_allocinfo(), *info;
    struct fid_fabric *fabric;
    struct fid_domain *domain;
    struct fid_av *av;
    struct fid_cq *cq;
    struct fid_ep *ep;
    struct ripstop_job *job;

    hints->caps = FI_MSG;
    hints->ep_attr->type = FI_EP_RDM;
    FABRIC(fi_getinfo(FI_VERSION(1, 17), NULL, NULL, 0, hints, &info));
    FABRIC(fi_fabric(info->fabric_attr, &fabric, NULL));
    FABRIC(fi_domain(fabric, info, &domain, NULL));
    FABRIC(fi_av_open(domain, &(struct fi_av_attr){.type = FI_AV_TABLE}, &av, NULL));
    FABRIC(fi_cq_open(domain, &(struct fi_cq_attr){.format = FI_CQ_FORMAT_CONTEXT}, &cq, NULL));
    FABRIC(fi_endpoint(domain, info, &ep, NULL));
    FABRIC(fi_ep_bind(ep, &av->fid, 0));
    FABRIC(fi_ep_bind(ep, &cq->fid, FI_SEND | FI_RECV));
    FABRIC(fi_enable(ep));

    JOB(ripstop_job_join("ring", &job));
    /* From here on, a member's libfabric address is its rank. */
    JOB(ripstop_job_fill_av(job, ep, av, NULL));

    int rank = ripstop_job_rank(job), size = ripstop_job_size(job), heard = -1;
    struct fi_cq_entry entry;
    ssize_t result;

    FABRIC(fi_recv(ep, &heard, sizeof heard, NULL, FI_ADDR_UNSPEC, NULL));
    while ((result = fi_send(ep, &rank, sizeof rank, NULL, (rank + 1) % size, NULL)) == -FI_EAGAIN)
        fi_cq_read(cq, NULL, 0);
    FABRIC(result);
    for (int done = 0; done < 2; done += result == 1) {
        result = fi_cq_read(cq, &entry, 1);
        require(result == 1 || result == -FI_EAGAIN, "fi_cq_read");
    }
    printf("rank %d of %d heard from rank %d\n", rank, size, heard);

    JOB(ripstop_job_barrier(job));
    fi_close(&ep->fid);
    fi_close(&cq->fid);
    fi_close(&av->fid);
    fi_close(&domain->fid);
    fi_close(&fabric->fid);
    fi_freeinfo(info);
    fi_freeinfo(hints);
    ripstop_job_leave(job);
    return 0;
}
