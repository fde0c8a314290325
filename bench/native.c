/*
 * The yardstick's sums by libfabric's own collectives, which no MPI uses. It checks and times them
 * just as yardstick.c does, and prints the same lines.
 *
 *   mpirun -n 2 ripstop run ./native sum-8 sum-16m
 */
#include <rdma/fi_collective.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <ripstop/job.h>

#include "timing.h"

enum { TRIALS = 7, SUM_MOST = 16 * MIB };
static const double TRIAL_SECONDS = 0.06;

static int rank, ranks;
static struct fid_fabric *fabric;
static struct fid_domain *domain;
static struct fid_av *av;
static struct fid_eq *eq;
static struct fid_cq *cq;
static struct fid_ep *ep;
static struct fid_mc *world;
static double *terms, *sums;

static void open_endpoint(void)
{
    struct fi_info *hints = fi_allocinfo(), *info;

    hints->caps = FI_MSG | FI_COLLECTIVE;
    hints->ep_attr->type = FI_EP_RDM;
    hints->domain_attr->threading = FI_THREAD_DOMAIN;
    FABRIC(fi_getinfo(FI_VERSION(1, 17), NULL, NULL, 0, hints, &info));
    FABRIC(fi_fabric(info->fabric_attr, &fabric, NULL));
    FABRIC(fi_domain(fabric, info, &domain, NULL));
    FABRIC(fi_av_open(domain, &(struct fi_av_attr){.type = FI_AV_TABLE}, &av, NULL));
    FABRIC(fi_eq_open(fabric, &(struct fi_eq_attr){.wait_obj = FI_WAIT_UNSPEC}, &eq, NULL));
    FABRIC(fi_cq_open(domain, &(struct fi_cq_attr){.format = FI_CQ_FORMAT_CONTEXT}, &cq, NULL));
    FABRIC(fi_endpoint(domain, info, &ep, NULL));
    FABRIC(fi_ep_bind(ep, &av->fid, 0));
    FABRIC(fi_ep_bind(ep, &eq->fid, 0));
    FABRIC(fi_ep_bind(ep, &cq->fid, FI_SEND | FI_RECV));
    FABRIC(fi_enable(ep));
    fi_freeinfo(info);
    fi_freeinfo(hints);
}

static void join_world(void)
{
    struct fid_av_set *everyone;
    struct fi_eq_entry joined;
    uint32_t event;

    FABRIC(fi_av_set(av, &(struct fi_av_set_attr){.flags = FI_UNIVERSE}, &everyone, NULL));
    FABRIC(fi_join_collective(ep, FI_ADDR_NOTAVAIL, everyone, 0, &world, NULL));
    FABRIC(fi_eq_sread(eq, &event, &joined, sizeof joined, -1, 0));
    fi_close(&everyone->fid);
}

static void close_endpoint(void)
{
    fi_close(&world->fid);
    fi_close(&ep->fid);
    fi_close(&cq->fid);
    fi_close(&eq->fid);
    fi_close(&av->fid);
    fi_close(&domain->fid);
    fi_close(&fabric->fid);
}

static void finish(ssize_t posted)
{
    struct fi_cq_entry entry;
    ssize_t result;

    FABRIC(posted);
    while ((result = fi_cq_read(cq, &entry, 1)) == -FI_EAGAIN)
        continue;
    require(result == 1, "a collective failed");
}

static void all_reduce(const double *input, double *result, size_t count, enum fi_op op)
{
    finish(fi_allreduce(ep, input, count, NULL, result, NULL, fi_mc_addr(world), FI_DOUBLE, op, 0,
                        NULL));
}

static void add_up(size_t size)
{
    static double turn;
    size_t count = size / sizeof *terms;

    terms[0] = terms[count - 1] = ++turn;
    all_reduce(terms, sums, count, FI_SUM);
    require(sums[0] == turn * ranks && sums[count - 1] == turn * ranks, "wrong sum");
}

static double time_steps(const void *work, long count)
{
    size_t size = *(const size_t *)work;

    finish(fi_barrier(ep, fi_mc_addr(world), NULL));
    double start = now();
    for (long i = 0; i < count; i++)
        add_up(size);
    double seconds = now() - start;
    all_reduce(&seconds, &seconds, 1, FI_MAX);
    return seconds;
}

static double seconds_per_step(size_t size)
{
    time_steps(&size, 2);
    return median_step(TRIALS, steps_lasting(TRIAL_SECONDS, time_steps, &size), time_steps, &size);
}

int main(int argc, char **argv)
{
    struct ripstop_job *job;

    open_endpoint();
    if (ripstop_job_join("native", &job) || ripstop_job_fill_av(job, ep, av, NULL))
        require(0, ripstop_job_error());
    rank = ripstop_job_rank(job);
    ranks = ripstop_job_size(job);
    join_world();
    if (ranks == 2)
        pin_to_own_core(rank);
    terms = new_buffer((size_t)2 * SUM_MOST);
    sums = terms + SUM_MOST / sizeof *terms;

    for (int i = 1; i < argc; i++) {
        int small = strcmp(argv[i], "sum-8") == 0;
        require(small || strcmp(argv[i], "sum-16m") == 0, "no such measure");
        double value = seconds_per_step(small ? sizeof *terms : SUM_MOST) * 1e6;
        if (rank == 0)
            report(argv[i], value, "us");
    }
    free(terms);
    close_endpoint();
    ripstop_job_leave(job);
    return 0;
}
