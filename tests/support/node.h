/* A node is one endpoint with a fabric, domain, address vector and completion queue of its own. */
#ifndef SUPPORT_NODE_H
#define SUPPORT_NODE_H

#include <rdma/fabric.h>
#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>

#include "support/check.h"

#define API_VERSION FI_VERSION(1, 17)
#define REMOTE_ACCESS (FI_REMOTE_READ | FI_REMOTE_WRITE)

enum { JOURNAL_MOST = 256, REGIONS_MOST = 16 };
enum counter { COUNTER_SEND, COUNTER_RECV, COUNTER_READ, COUNTER_WRITE, COUNTERS };

/* Zero is the usual choice for each. */
struct node_options {
    uint64_t more_caps;
    uint64_t without_caps;
    uint64_t tx_flags, rx_flags;
    enum fi_threading threading; /* FI_THREAD_DOMAIN */
    enum fi_av_type av_type;     /* FI_AV_TABLE */
    enum fi_cq_format format;    /* FI_CQ_FORMAT_TAGGED; a test reads any other itself */
    size_t cq_size, av_count;
    const char *host, *service; /* with either, names are socket addresses and not cards */
    bool no_endpoint;           /* until node_renew */
    bool selective;
    bool counters;
    void (*edit_hints)(struct fi_info *hints);
    bool automatic;              /* FI_PROGRESS_AUTO */
    enum fi_wait_obj wait;       /* of the completion queue */
    bool events;                 /* an event queue is bound */
    const struct fi_info *offer; /* to open, in place of asking for one */
};

struct card {
    size_t size;
    uint8_t bytes[FI_NAME_MAX];
};

struct node {
    struct node_options options;
    struct fi_info *info;
    struct fid_fabric *fabric;
    struct fid_domain *domain;
    struct fid_av *av;
    struct fid_cq *cq;
    struct fid_eq *eq;
    struct fid_ep *ep;
    struct fid_cntr *counters[COUNTERS];
    struct fid_mr *regions[REGIONS_MOST];
    size_t region_count;
    struct card card;
    fi_addr_t peer; /* where helpers send: the address inserted last, unless the test changes it */

    /* Completions that have no context, or one that may complete many times. */
    struct fi_cq_err_entry journal[JOURNAL_MOST];
    size_t journal_count;

    struct node *next;
};

struct pair {
    struct node *a, *b;
};

/* "ripstop", unless RIPSTOP_TEST_PROVIDER asks for a second opinion on a test. */
const char *provider_name(void);

/* Options may be NULL. The caller frees the hints. */
struct fi_info *node_hints(const struct node_options *options);

/* Opens an enabled endpoint, which this thread then polls in every wait. */
struct node *node_open(const struct node_options *options);

/* The same, but a refusal by the provider is returned, with nothing left open. */
int node_try_open(const struct node_options *options, struct node **opened);

/* Binds its completion queue and counters to its endpoint. */
void node_bind_queues(struct node *node);

/* Every close must succeed. A test that closes a part itself sets it to NULL. */
void node_close(struct node *node);
void nodes_close_all(void);

fi_addr_t node_insert(struct node *node, const struct card *card);

/* Two nodes that know each other's address, and have not yet spoken. */
struct pair pair_open(const struct node_options *options);

/* Registers memory until the node closes. Peers address it by offset. */
void node_expose(struct node *node, void *memory, size_t size, uint64_t access, uint64_t key);

#endif
