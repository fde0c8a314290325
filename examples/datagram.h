/* What the datagram examples share: opening an endpoint, joining a group, and closing. */
#ifndef EXAMPLES_DATAGRAM_H
#define EXAMPLES_DATAGRAM_H

#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(call) check(#call, call)

struct endpoint {
    struct fi_info *info;
    struct fid_fabric *fabric;
    struct fid_domain *domain;
    struct fid_av *av;
    struct fid_cq *cq;
    struct fid_eq *eq;
    struct fid_ep *ep;
    struct fid_mc *group;
};

static inline void check(const char *call, ssize_t result)
{
    if (result < 0) {
        fprintf(stderr, "%s: %s\n", call, fi_strerror((int)-result));
        exit(1);
    }
}

/* The host and port are its own with FI_SOURCE in `flags`, and otherwise its destination. */
static inline struct endpoint open_endpoint(const char *host, const char *port, uint64_t flags,
                                            uint64_t caps)
{
    struct fi_cq_attr cq = {.format = FI_CQ_FORMAT_MSG, .wait_obj = FI_WAIT_UNSPEC};
    struct fi_info *hints = fi_allocinfo();
    struct endpoint e = {0};

    CHECK(hints ? 0 : -FI_ENOMEM);
    hints->caps = FI_MSG | caps;
    hints->ep_attr->type = FI_EP_DGRAM;
    hints->fabric_attr->prov_name = strdup("ripstop");
    CHECK(fi_getinfo(FI_VERSION(1, 17), host, port, flags, hints, &e.info));
    fi_freeinfo(hints);

    CHECK(fi_fabric(e.info->fabric_attr, &e.fabric, NULL));
    CHECK(fi_domain(e.fabric, e.info, &e.domain, NULL));
    CHECK(fi_av_open(e.domain, &(struct fi_av_attr){0}, &e.av, NULL));
    CHECK(fi_cq_open(e.domain, &cq, &e.cq, NULL));
    CHECK(fi_eq_open(e.fabric, &(struct fi_eq_attr){.wait_obj = FI_WAIT_UNSPEC}, &e.eq, NULL));
    CHECK(fi_endpoint(e.domain, e.info, &e.ep, NULL));
    CHECK(fi_ep_bind(e.ep, &e.av->fid, 0));
    CHECK(fi_ep_bind(e.ep, &e.cq->fid, FI_TRANSMIT | FI_RECV));
    CHECK(fi_ep_bind(e.ep, &e.eq->fid, 0));
    CHECK(fi_enable(e.ep));
    return e;
}

/* The group is the endpoint's destination. `access` is FI_SEND, FI_RECV or both. */
static inline void join_group(struct endpoint *e, uint64_t access)
{
    struct fi_eq_entry entry;
    uint32_t event;

    CHECK(fi_join(e->ep, e->info->dest_addr, access, &e->group, NULL));
    CHECK(fi_eq_sread(e->eq, &event, &entry, sizeof entry, -1, 0));
}

static inline void close_endpoint(struct endpoint *e)
{
    if (e->group)
        CHECK(fi_close(&e->group->fid));
    CHECK(fi_close(&e->ep->fid));
    CHECK(fi_close(&e->eq->fid));
    CHECK(fi_close(&e->cq->fid));
    CHECK(fi_close(&e->av->fid));
    CHECK(fi_close(&e->domain->fid));
    CHECK(fi_close(&e->fabric->fid));
    fi_freeinfo(e->info);
}

#endif
