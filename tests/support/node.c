#include "support/node.h"

#include <stdlib.h>
#include <string.h>

#include "support/wait.h"

static const struct node_options usual;
static _Thread_local struct node *open_nodes;

const char *provider_name(void)
{
    const char *name = getenv("RIPSTOP_TEST_PROVIDER");
    return name ? name : "ripstop";
}

struct fi_info *node_hints(const struct node_options *options)
{
    options = options ? options : &usual;
    struct fi_info *hints = fi_allocinfo();
    CHECK(hints);
    hints->caps = FI_MSG | FI_TAGGED | FI_RMA | FI_ATOMIC | FI_DIRECTED_RECV | FI_MULTI_RECV;
    hints->caps = (hints->caps | options->more_caps) & ~options->without_caps;
    hints->mode = FI_CONTEXT | FI_CONTEXT2;
    hints->ep_attr->type = FI_EP_RDM;
    hints->tx_attr->msg_order = hints->rx_attr->msg_order = FI_ORDER_SAS;
    hints->tx_attr->op_flags = options->tx_flags;
    hints->rx_attr->op_flags = options->rx_flags;
    hints->domain_attr->threading = options->threading ? options->threading : FI_THREAD_DOMAIN;
    hints->domain_attr->av_type = options->av_type ? options->av_type : FI_AV_TABLE;
    hints->domain_attr->data_progress = options->automatic ? FI_PROGRESS_AUTO : FI_PROGRESS_UNSPEC;
    hints->fabric_attr->prov_name = strdup(provider_name());
    if (options->edit_hints)
        options->edit_hints(hints);
    return hints;
}

static int open_domain(struct node *node, const struct node_options *options)
{
    struct fi_info *hints = node_hints(options);
    uint64_t flags = options->host || options->service ? FI_SOURCE : 0;
    node->info = options->offer ? fi_dupinfo(options->offer) : NULL;
    int error = node->info ? 0
                           : fi_getinfo(API_VERSION, options->host, options->service, flags, hints,
                                        &node->info);
    fi_freeinfo(hints);
    if (!error)
        error = fi_fabric(node->info->fabric_attr, &node->fabric, NULL);
    return error ? error : fi_domain(node->fabric, node->info, &node->domain, NULL);
}

static int open_queues(struct node *node, const struct node_options *options)
{
    struct fi_av_attr av = {.type = node->info->domain_attr->av_type, .count = options->av_count};
    struct fi_cq_attr cq = {.format = options->format ? options->format : FI_CQ_FORMAT_TAGGED,
                            .size = options->cq_size,
                            .wait_obj = options->wait};
    int error = fi_av_open(node->domain, &av, &node->av, NULL);
    return error ? error : fi_cq_open(node->domain, &cq, &node->cq, NULL);
}

static void bind_counters(struct node *node)
{
    static const uint64_t events[COUNTERS] = {FI_SEND, FI_RECV, FI_READ, FI_WRITE};
    for (size_t i = 0; i < COUNTERS; i++) {
        struct fi_cntr_attr attr = {.events = FI_CNTR_EVENTS_COMP, .wait_obj = FI_WAIT_UNSPEC};
        if (!node->counters[i])
            CHECK_OK(fi_cntr_open(node->domain, &attr, &node->counters[i], NULL));
        CHECK_OK(fi_ep_bind(node->ep, &node->counters[i]->fid, events[i]));
    }
}

void node_bind_queues(struct node *node)
{
    uint64_t selective = node->options.selective ? FI_SELECTIVE_COMPLETION : 0;
    CHECK_OK(fi_ep_bind(node->ep, &node->cq->fid, FI_TRANSMIT | FI_RECV | selective));
    if (node->options.counters)
        bind_counters(node);
}

static int open_endpoint(struct node *node)
{
    int error = fi_endpoint(node->domain, node->info, &node->ep, NULL);
    if (error)
        return error;
    CHECK_OK(fi_ep_bind(node->ep, &node->av->fid, 0));
    node_bind_queues(node);
    if (node->options.events) {
        CHECK_OK(fi_eq_open(node->fabric, &(struct fi_eq_attr){0}, &node->eq, NULL));
        CHECK_OK(fi_ep_bind(node->ep, &node->eq->fid, 0));
    }
    return fi_enable(node->ep);
}

int node_try_open(const struct node_options *options, struct node **opened)
{
    options = options ? options : &usual;
    struct node *node = calloc(1, sizeof *node);
    CHECK(node);
    node->options = *options;
    node->next = open_nodes;
    open_nodes = node;
    int error = open_domain(node, options);
    if (!error)
        error = open_queues(node, options);
    if (!error && !options->no_endpoint)
        error = open_endpoint(node);
    if (error) {
        node_close(node);
        return error;
    }
    node->card.size = sizeof node->card.bytes;
    CHECK_OK(node->ep ? fi_getname(&node->ep->fid, node->card.bytes, &node->card.size) : 0);
    if (!options->format)
        poll_start(node);
    *opened = node;
    return 0;
}

struct node *node_open(const struct node_options *options)
{
    struct node *node = NULL;
    CHECK_OK(node_try_open(options, &node));
    return node;
}

#define CLOSE(object) CHECK_OK((object) ? fi_close(&(object)->fid) : 0)

void node_close(struct node *node)
{
    poll_stop(node);
    struct node **link = &open_nodes;
    while (*link != node)
        link = &(*link)->next;
    *link = node->next;

    CLOSE(node->ep);
    for (size_t i = 0; i < node->region_count; i++)
        CLOSE(node->regions[i]);
    for (size_t i = 0; i < COUNTERS; i++)
        CLOSE(node->counters[i]);
    CLOSE(node->av);
    CLOSE(node->cq);
    CLOSE(node->eq);
    CLOSE(node->domain);
    CLOSE(node->fabric);
    fi_freeinfo(node->info);
    free(node);
}

void nodes_close_all(void)
{
    while (open_nodes)
        node_close(open_nodes);
}

fi_addr_t node_insert(struct node *node, const struct card *card)
{
    CHECK_EQ(fi_av_insert(node->av, card->bytes, 1, &node->peer, 0, NULL), 1);
    return node->peer;
}

struct pair pair_open(const struct node_options *options)
{
    struct pair pair;
    pair.a = node_open(options);
    pair.b = node_open(options);
    node_insert(pair.a, &pair.b->card);
    node_insert(pair.b, &pair.a->card);
    return pair;
}

void node_expose(struct node *node, void *memory, size_t size, uint64_t access, uint64_t key)
{
    CHECK(node->region_count < REGIONS_MOST);
    struct fid_mr **region = &node->regions[node->region_count++];
    CHECK_OK(fi_mr_reg(node->domain, memory, size, access, 0, key, 0, region, NULL));
    CHECK_EQ(fi_mr_key(*region), key);
}
