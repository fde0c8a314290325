/* What client.c and server.c have in common. It is all plain libfabric. */
#ifndef CONNECTION_H
#define CONNECTION_H

#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(call) check(call, #call)

enum { TEXT_SIZE = 256 };

struct connection {
    struct fid_domain *domain;
    struct fid_eq *eq;
    struct fid_cq *cq;
    struct fid_ep *ep;
};

struct event {
    struct fi_info *info;     /* of a request */
    char text[TEXT_SIZE + 1]; /* the data that came with it */
};

static inline void check(ssize_t result, const char *call)
{
    if (result < 0) {
        fprintf(stderr, "%s: %s\n", call, fi_strerror((int)-result));
        exit(1);
    }
}

static inline struct fi_info *find_provider(const char *host, const char *port, uint64_t flags)
{
    struct fi_info *hints = fi_allocinfo(), *info;

    CHECK(hints ? 0 : -FI_ENOMEM);
    hints->caps = FI_MSG;
    hints->ep_attr->type = FI_EP_MSG;
    hints->fabric_attr->prov_name = strdup("ripstop");
    CHECK(fi_getinfo(FI_VERSION(1, 17), host, port, flags, hints, &info));
    fi_freeinfo(hints);
    return info;
}

static inline struct connection open_connection(struct fid_fabric *fabric, struct fi_info *info)
{
    struct fi_eq_attr eq_attr = {.wait_obj = FI_WAIT_UNSPEC};
    struct fi_cq_attr cq_attr = {.format = FI_CQ_FORMAT_CONTEXT, .wait_obj = FI_WAIT_UNSPEC};
    struct connection connection;

    CHECK(fi_domain(fabric, info, &connection.domain, NULL));
    CHECK(fi_eq_open(fabric, &eq_attr, &connection.eq, NULL));
    CHECK(fi_cq_open(connection.domain, &cq_attr, &connection.cq, NULL));
    CHECK(fi_endpoint(connection.domain, info, &connection.ep, NULL));
    CHECK(fi_ep_bind(connection.ep, &connection.eq->fid, 0));
    CHECK(fi_ep_bind(connection.ep, &connection.cq->fid, FI_TRANSMIT | FI_RECV));
    CHECK(fi_enable(connection.ep));
    return connection;
}

static inline void close_connection(const struct connection *connection)
{
    CHECK(fi_close(&connection->ep->fid));
    CHECK(fi_close(&connection->cq->fid));
    CHECK(fi_close(&connection->eq->fid));
    CHECK(fi_close(&connection->domain->fid));
}

/* Returns 0 if the next event is of the wanted type, and otherwise a negative error. */
static inline int await_event(struct fid_eq *eq, uint32_t wanted, struct event *event)
{
    struct fi_eq_err_entry error = {.err_data = event->text, .err_data_size = TEXT_SIZE};
    struct fi_eq_cm_entry entry;
    char bytes[sizeof entry + TEXT_SIZE];
    uint32_t type;
    ssize_t size = fi_eq_sread(eq, &type, bytes, sizeof bytes, -1, 0);

    memset(event, 0, sizeof *event);
    if (size == -FI_EAVAIL) {
        CHECK(fi_eq_readerr(eq, &error, 0));
        return -error.err;
    }
    CHECK(size);
    memcpy(&entry, bytes, sizeof entry);
    memcpy(event->text, bytes + sizeof entry, (size_t)size - sizeof entry);
    event->info = entry.info;
    return type == wanted ? 0 : -FI_EOTHER;
}

static inline void await_completion(const struct connection *connection)
{
    struct fi_cq_entry entry;

    CHECK(fi_cq_sread(connection->cq, &entry, 1, NULL, -1));
}

#endif
