/* Scalable endpoints. Each context is made into a node, so that the usual helpers serve it. */
#include "suite.h"

enum { CONTEXTS = 3, CONTEXT_BITS = 2 };

struct scalable {
    struct node whole, transmit[CONTEXTS], receive[CONTEXTS];
};

static struct fi_info *scalable_hints(size_t count)
{
    struct fi_info *hints = node_hints(
        &(struct node_options){.more_caps = FI_NAMED_RX_CTX, .without_caps = FI_DIRECTED_RECV});
    hints->ep_attr->tx_ctx_cnt = hints->ep_attr->rx_ctx_cnt = count;
    return hints;
}

static void open_context(const struct node *whole, int index, uint64_t side, struct node *node)
{
    node->info = whole->info;
    CHECK_OK(side == FI_RECV ? fi_rx_context(whole->ep, index, NULL, &node->ep, NULL)
                             : fi_tx_context(whole->ep, index, NULL, &node->ep, NULL));
    CHECK_OK(fi_cq_open(whole->domain, &(struct fi_cq_attr){.format = FI_CQ_FORMAT_TAGGED},
                        &node->cq, NULL));
    CHECK_OK(fi_ep_bind(node->ep, &node->cq->fid, side));
    CHECK_OK(fi_enable(node->ep));
    poll_start(node);
}

/* Its last receive context is left for the test to open. */
static struct scalable *open_scalable(void)
{
    struct scalable *scalable = buffer_zeroed(sizeof *scalable);
    struct fi_info *hints = scalable_hints(CONTEXTS);
    struct node *whole = &scalable->whole;
    CHECK_OK(fi_getinfo(API_VERSION, NULL, NULL, 0, hints, &whole->info));
    fi_freeinfo(hints);
    CHECK(whole->info->ep_attr->rx_ctx_cnt == CONTEXTS && !whole->info->next);
    CHECK_OK(fi_fabric(whole->info->fabric_attr, &whole->fabric, NULL));
    CHECK_OK(fi_domain(whole->fabric, whole->info, &whole->domain, NULL));
    CHECK_OK(fi_av_open(whole->domain, &(struct fi_av_attr){.rx_ctx_bits = CONTEXT_BITS},
                        &whole->av, NULL));
    CHECK_OK(fi_scalable_ep(whole->domain, whole->info, &whole->ep, NULL));
    CHECK_OK(fi_scalable_ep_bind(whole->ep, &whole->av->fid, 0));
    CHECK_OK(fi_enable(whole->ep));
    whole->card.size = sizeof whole->card.bytes;
    CHECK_OK(fi_getname(&whole->ep->fid, whole->card.bytes, &whole->card.size));
    for (int i = 0; i < CONTEXTS; i++)
        open_context(whole, i, FI_TRANSMIT, &scalable->transmit[i]);
    for (int i = 0; i < CONTEXTS - 1; i++)
        open_context(whole, i, FI_RECV, &scalable->receive[i]);
    return scalable;
}

static void close_context(struct node *node)
{
    poll_stop(node);
    CHECK_OK(node->ep ? fi_close(&node->ep->fid) | fi_close(&node->cq->fid) : 0);
}

static void close_scalable(struct scalable *scalable)
{
    struct node *whole = &scalable->whole;
    CHECK_EQ(fi_close(&whole->ep->fid), -FI_EBUSY);
    for (size_t i = 0; i < CONTEXTS; i++) {
        close_context(&scalable->transmit[i]);
        close_context(&scalable->receive[i]);
    }
    CHECK_OK(fi_close(&whole->ep->fid));
    CHECK_OK(fi_close(&whole->av->fid));
    CHECK_OK(fi_close(&whole->domain->fid));
    CHECK_OK(fi_close(&whole->fabric->fid));
    fi_freeinfo(whole->info);
}

TEST(each_sender_reaches_the_receiver_that_it_names_even_before_that_opens)
{
    struct scalable *a = open_scalable(), *b = open_scalable();
    node_insert(&a->whole, &a->whole.card);
    fi_addr_t peer = node_insert(&a->whole, &b->whole.card);
    for (int from = 0; from < CONTEXTS; from++)
        for (int to = 0; to < CONTEXTS; to++) {
            a->transmit[from].peer = fi_rx_addr(peer, to, CONTEXT_BITS);
            send_pattern(&a->transmit[from], SMALL + (size_t)to, (uint64_t)from);
        }
    open_context(&b->whole, CONTEXTS - 1, FI_RECV, &b->receive[CONTEXTS - 1]);
    for (size_t to = CONTEXTS; to-- > 0;)
        for (uint64_t from = 0; from < CONTEXTS; from++)
            receive_pattern(&b->receive[to], SMALL + to, from);
    pass(&a->transmit[1], &b->receive[CONTEXTS - 1], LARGE);
    CHECK_OK(fi_av_remove(a->whole.av, &peer, 1, 0));
    CHECK_EQ(fi_inject(a->transmit[0].ep, "", 0, a->transmit[0].peer), -FI_EINVAL);
    close_scalable(a);
    close_scalable(b);
}

TEST(they_meet_ordinary_endpoints_and_keep_to_their_limits)
{
    struct scalable *scalable = open_scalable();
    struct node *plain = node_open(NULL);
    struct fi_info *hints = scalable_hints(1000), *info;
    struct fid_ep *ep;
    node_insert(plain, &scalable->whole.card);
    scalable->transmit[2].peer = node_insert(&scalable->whole, &plain->card);
    pass(plain, &scalable->receive[0], MEDIUM);
    pass(&scalable->transmit[2], plain, MEDIUM);
    CHECK_EQ(fi_tx_context(scalable->whole.ep, CONTEXTS, NULL, &ep, NULL), -FI_EINVAL);
    CHECK_EQ(fi_rx_context(scalable->whole.ep, 0, NULL, &ep, NULL), -FI_EBUSY);
    CHECK_EQ(fi_inject(scalable->receive[0].ep, "", 0, 0), -FI_EOPNOTSUPP);
    CHECK_EQ(fi_getinfo(API_VERSION, NULL, NULL, 0, hints, &info), -FI_ENODATA);
    fi_freeinfo(hints);
    close_scalable(scalable);
}

TEST(an_auth_key_that_differs_from_the_domains_is_not_ignored)
{
    static const char key[] = "a key that the domain's first endpoint lacked";
    struct scalable *scalable = open_scalable();
    struct fi_info *info = fi_dupinfo(scalable->whole.info);
    struct fid_ep *ep;
    info->ep_attr->auth_key = (uint8_t *)strdup(key);
    info->ep_attr->auth_key_size = strlen(key);
    CHECK_EQ(fi_scalable_ep(scalable->whole.domain, info, &ep, NULL), -FI_EINVAL);
    CHECK_EQ(log_count("the endpoints of a domain share one key"), 1);
    fi_freeinfo(info);
    close_scalable(scalable);
}
