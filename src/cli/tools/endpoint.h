/* A reliable endpoint of any provider, with what it needs to exchange tagged messages with the
 * other members of a job. */
#ifndef RS_CLI_TOOLS_ENDPOINT_H
#define RS_CLI_TOOLS_ENDPOINT_H

#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <ripstop/job.h>

#include "base/util.h"

enum {
    RS_WINDOW_MOST = 64,
    RS_TOOL_ENDPOINT_OPERATIONS = 4 * RS_WINDOW_MOST,
    RS_TOOL_ENDPOINT_SIZE_LEAST = 64
};

/* An operation's context. One that outlives a failed conversation must not count in the next. */
struct rs_tool_operation {
    struct fi_context2 context;
    struct rs_tool_operation *next_free;
    uint64_t conversation; /* 0 when free */
    bool is_receive;
};

struct rs_tool_endpoint {
    struct fi_info *info;
    struct fid_fabric *fabric;
    struct fid_domain *domain;
    struct fid_av *av;
    struct fid_cq *cq;
    struct fid_ep *ep;
    struct fid_mr *region; /* if the provider wants one */
    void *descriptor;

    struct ripstop_job *job;
    uint32_t rank;
    fi_addr_t *addresses; /* by rank */
    size_t size_most;
    uint8_t *out, *in; /* of that size each; every message uses these */

    uint64_t conversations;
    struct rs_tool_operation *free_operations;
    struct rs_tool_operation operations[RS_TOOL_ENDPOINT_OPERATIONS];
};

/* What an endpoint would use of a provider: 0 with a list to free, or libfabric's error. */
int rs_tool_endpoint_discover(const char *provider, struct fi_info **info);

/* Collective. NULL after saying what went wrong. */
struct rs_tool_endpoint *rs_tool_endpoint_open(struct ripstop_job *job, const char *provider,
                                               size_t size_most);
void rs_tool_endpoint_close(struct rs_tool_endpoint *endpoint);

/* Opens an endpoint as a program would, and closes it. False after saying what went wrong. */
bool rs_tool_endpoint_try(const char *provider);

#endif
