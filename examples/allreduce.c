/* Joins a job, and adds up the members' ranks with one of libfabric's collectives.
 *
 *     cc allreduce.c -o allreduce $(pkg-config --cflags --libs ripstop-job)
 *     mpirun -n 2 ripstop run ./allreduce
 */
#include <rdma/fi_collective.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <ripstop/job.h>
#include <stdio.h>
#include <stdlib.h>

#define FABRIC(call) require(call, #call, NULL)
#define JOB(call) require(call, #call, ripstop_job_error)

static void require(ssize_t result, const char *call, const char *(*cause)(void))
{
    if (result < 0) {
        fprintf(stderr, "allreduce: %s: %s\n", call, cause ? cause() : fi_strerror((int)-result));
        exit(1);
    }
}

int main(void)
{
    struct fi_info *hints = fi_allocinfo(), *info;
    struct fid_fabric *fabric;
    struct fid_domain *domain;
    struct fid_av *av;
    struct fid_eq *eq;
    struct fid_cq *cq;
    struct fid_ep *ep;

    hints->caps = FI_MSG | FI_COLLECTIVE;
    hints->ep_attr->type = FI_EP_RDM;
    FABRIC(fi_getinfo(FI_VERSION(1, 17), NULL, NULL, 0, hints, &info));
    FABRIC(fi_fabric(info->fabric_attr, &fabric, NULL));
    FABRIC(fi_domain(fabric, info, &domain, NULL));
    FABRIC(fi_av_open(domain, &(struct fi_av_attr){.type = FI_AV_TABLE}, &av, NULL));
    FABRIC(fi_eq_open(fabric, &(struct fi_eq_attr){.wait_obj = FI_WAIT_UNSPEC}, &eq, NULL));
    FABRIC(fi_cq_open(domain, &(struct fi_cq_attr){.wait_obj = FI_WAIT_UNSPEC}, &cq, NULL));
    FABRIC(fi_endpoint(domain, info, &ep, NULL));
    FABRIC(fi_ep_bind(ep, &av->fid, 0));
    FABRIC(fi_ep_bind(ep, &eq->fid, 0));
    FABRIC(fi_ep_bind(ep, &cq->fid, FI_SEND | FI_RECV));
    FABRIC(fi_enable(ep));

    /* From here on, a member's libfabric address is its rank. */
    struct ripstop_job *job;
    JOB(ripstop_job_join("allreduce", &job));
    JOB(ripstop_job_fill_av(job, ep, av, NULL));

    /* A group of everyone. */
    struct fid_av_set *everyone;
    struct fid_mc *group;
    struct fi_eq_entry joined;
    fi_addr_t set_address;
    uint32_t event;
    FABRIC(fi_av_set(av, &(struct fi_av_set_attr){.flags = FI_UNIVERSE}, &everyone, NULL));
    FABRIC(fi_av_set_addr(everyone, &set_address));
    FABRIC(fi_join_collective(ep, set_address, everyone, 0, &group, NULL));
    FABRIC(fi_eq_sread(eq, &event, &joined, sizeof joined, -1, 0));

    int32_t rank = ripstop_job_rank(job), sum = 0;
    struct fi_cq_tagged_entry done;
    FABRIC(
        fi_allreduce(ep, &rank, 1, NULL, &sum, NULL, fi_mc_addr(group), FI_INT32, FI_SUM, 0, &sum));
    FABRIC(fi_cq_sread(cq, &done, 1, NULL, -1));
    printf("rank %d of %d: the ranks add up to %d\n", rank, ripstop_job_size(job), sum);

    fi_close(&group->fid);
    fi_close(&everyone->fid);
    fi_close(&ep->fid);
    fi_close(&cq->fid);
    fi_close(&eq->fid);
    fi_close(&av->fid);
    fi_close(&domain->fid);
    fi_close(&fabric->fid);
    fi_freeinfo(info);
    fi_freeinfo(hints);
    ripstop_job_leave(job);
    return 0;
}
