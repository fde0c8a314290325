/*
 * What idle peers cost two busy ones, at the libfabric API.
 *
 *   mpirun -n 3 ripstop run ./crowd PEERS
 *
 * Ranks 0 and 1 have two endpoints each, in domains of their own. One of the two is greeted by
 * PEERS endpoints of rank 2, which then sleeps. Trials of the two pairs alternate.
 *
 * Prints "MEASURE VALUE UNIT" lines: the latency of each pair, and the time that a first contact
 * and an entry in an address vector take.
 */
#include <rdma/fi_cm.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_tagged.h>
#include <ripstop/job.h>
#include <stdbool.h>
#include <sys/resource.h>
#include <unistd.h>

#include "timing.h"

#define JOB(call) require((call) == 0, ripstop_job_error())

enum { TRIALS = 41, ROUND_TRIPS = 2000, CROWD = 2, INSERTIONS = 100000, SETTLING_SECONDS = 2 };

struct place {
    struct fid_domain *domain;
    struct fid_av *av;
    struct fid_cq *cq;
    struct fid_ep *ep;
};

static struct ripstop_job *job;
static struct fi_info *info;
static struct fid_fabric *fabric;
static int rank;

static struct fid_ep *open_endpoint(const struct place *place)
{
    struct fid_ep *ep;

    FABRIC(fi_endpoint(place->domain, info, &ep, NULL));
    FABRIC(fi_ep_bind(ep, &place->av->fid, 0));
    FABRIC(fi_ep_bind(ep, &place->cq->fid, FI_SEND | FI_RECV));
    FABRIC(fi_enable(ep));
    return ep;
}

static struct place open_place(void)
{
    struct fi_cq_attr cq = {.format = FI_CQ_FORMAT_CONTEXT};
    struct place place;

    FABRIC(fi_domain(fabric, info, &place.domain, NULL));
    FABRIC(fi_av_open(place.domain, &(struct fi_av_attr){.type = FI_AV_TABLE}, &place.av, NULL));
    FABRIC(fi_cq_open(place.domain, &cq, &place.cq, NULL));
    place.ep = open_endpoint(&place);
    JOB(ripstop_job_fill_av(job, place.ep, place.av, NULL));
    return place;
}

static void open_fabric(void)
{
    struct fi_info *hints = fi_allocinfo();

    hints->caps = FI_TAGGED;
    hints->ep_attr->type = FI_EP_RDM;
    hints->domain_attr->threading = FI_THREAD_DOMAIN;
    FABRIC(fi_getinfo(FI_VERSION(1, 17), NULL, NULL, 0, hints, &info));
    FABRIC(fi_fabric(info->fabric_attr, &fabric, NULL));
    fi_freeinfo(hints);
}

static void await_completion(struct fid_cq *cq)
{
    struct fi_cq_entry entry;
    ssize_t result;

    while ((result = fi_cq_read(cq, &entry, 1)) == -FI_EAGAIN)
        continue;
    FABRIC(result);
}

static void receive(const struct place *place)
{
    double word;

    FABRIC(fi_trecv(place->ep, &word, sizeof word, NULL, FI_ADDR_UNSPEC, 0, 0, NULL));
    await_completion(place->cq);
}

/* Each waits for the one before it, so this is the cost of a first contact with nothing hidden. */
static void greet(const struct place *place, long peers)
{
    double word = 0, seconds = 0;
    struct iovec part = {&word, sizeof word};
    struct fi_msg_tagged message = {.msg_iov = &part, .iov_count = 1};

    for (long i = 0; i < peers; i++) {
        struct fid_ep *ep = open_endpoint(place);
        double start = now();
        for (message.addr = 0; message.addr < CROWD; message.addr++) {
            FABRIC(fi_tsendmsg(ep, &message, FI_COMPLETION | FI_TRANSMIT_COMPLETE));
            await_completion(place->cq);
        }
        seconds += now() - start;
    }
    report("first-contact", seconds / CROWD / (double)peers * 1e6, "us");
}

/* A card has room for any secret, which follows its first four bytes. */
static void time_insertions(const struct place *place)
{
    char card[FI_NAME_MAX];
    size_t size = sizeof card;

    FABRIC(fi_getname(&place->ep->fid, card, &size));

    double start = now();
    for (int i = 0; i < INSERTIONS; i++) {
        memcpy(card + 4, &i, sizeof i);
        require(fi_av_insert(place->av, card, 1, NULL, 0, NULL) == 1, "fi_av_insert failed");
    }
    report("insertion", (now() - start) / INSERTIONS * 1e6, "us");
}

static double latency(const struct place *place)
{
    double start = 0;

    for (int i = -ROUND_TRIPS / 4; i < ROUND_TRIPS; i++) {
        if (i == 0)
            start = now();
        if (rank == 1)
            receive(place);
        FABRIC(fi_tinject(place->ep, &start, sizeof start, (fi_addr_t)(1 - rank), 0));
        if (rank == 0)
            receive(place);
    }
    return (now() - start) / ROUND_TRIPS / 2 * 1e6;
}

static void compare(const struct place *alone, const struct place *crowded)
{
    double without[TRIALS], with[TRIALS];

    for (int i = 0; i < TRIALS; i++) {
        without[i] = latency(alone);
        with[i] = latency(crowded);
    }
    if (rank == 0) {
        report("alone", median(without, TRIALS), "us");
        report("crowded", median(with, TRIALS), "us");
    }
}

static void allow_all_descriptors(void)
{
    struct rlimit limit;

    require(getrlimit(RLIMIT_NOFILE, &limit) == 0, "getrlimit failed");
    limit.rlim_cur = limit.rlim_max;
    require(setrlimit(RLIMIT_NOFILE, &limit) == 0, "setrlimit failed");
}

int main(int argc, char **argv)
{
    long peers = argc == 2 ? strtol(argv[1], NULL, 10) : 0;

    allow_all_descriptors();
    JOB(ripstop_job_join(NULL, &job));
    require(peers > 0 && ripstop_job_size(job) == CROWD + 1, "it needs three ranks and a count");
    rank = ripstop_job_rank(job);
    open_fabric();

    struct place alone = open_place(), crowded = open_place();
    if (rank == CROWD) {
        greet(&crowded, peers);
        time_insertions(&alone);
    }
    for (long i = 0; rank != CROWD && i < peers; i++)
        receive(&crowded);
    JOB(ripstop_job_barrier(job));
    if (rank != CROWD) {
        sleep(SETTLING_SECONDS);
        pin_to_own_core(rank);
        compare(&alone, &crowded);
    }
    JOB(ripstop_job_barrier(job));
    ripstop_job_leave(job);
    return 0;
}
