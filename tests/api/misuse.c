/* Calls that are wrong. Each is refused, completes nothing, and leaves the endpoint usable. */
#include "suite.h"

#define CHECK_REFUSED(call)                                    \
    do {                                                       \
        ssize_t refusal;                                       \
        ATTEMPT(refusal, call);                                \
        if (refusal >= 0)                                      \
            FAIL("%s gave %zd, not an error", #call, refusal); \
    } while (0)

TEST(objects_in_use_cannot_be_closed)
{
    struct pair pair = pair_open(&(struct node_options){.counters = true});
    CHECK_EQ(fi_close(&pair.a->fabric->fid), -FI_EBUSY);
    CHECK_EQ(fi_close(&pair.a->domain->fid), -FI_EBUSY);
    CHECK_EQ(fi_close(&pair.a->av->fid), -FI_EBUSY);
    CHECK_EQ(fi_close(&pair.a->cq->fid), -FI_EBUSY);
    CHECK_EQ(fi_close(&pair.a->counters[0]->fid), -FI_EBUSY);
    settle(pair);
}

TEST(a_region_alone_keeps_its_domain_open)
{
    struct node *node = node_open(NULL);
    struct fid_domain *domain;
    struct fid_mr *region;
    CHECK_OK(fi_domain(node->fabric, node->info, &domain, NULL));
    CHECK_OK(fi_mr_reg(domain, buffer_blank(8), 8, REMOTE_ACCESS, 0, 1, 0, &region, NULL));
    CHECK_EQ(fi_close(&domain->fid), -FI_EBUSY);
    CHECK_OK(fi_close(&region->fid));
    CHECK_OK(fi_close(&domain->fid));
}

TEST(an_endpoint_needs_its_parts_and_must_be_enabled)
{
    struct node *node = pair_open(NULL).a;
    struct fid_ep *no_av, *no_cq;
    CHECK_OK(fi_endpoint(node->domain, node->info, &no_av, NULL));
    CHECK_OK(fi_endpoint(node->domain, node->info, &no_cq, NULL));
    CHECK_OK(fi_ep_bind(no_av, &node->cq->fid, FI_TRANSMIT | FI_RECV));
    CHECK_OK(fi_ep_bind(no_cq, &node->av->fid, 0));
    CHECK_EQ(fi_enable(no_av), -FI_ENOAV);
    CHECK_EQ(fi_enable(no_cq), -FI_ENOCQ);
    CHECK_EQ(fi_tinject(no_cq, "x", 1, node->peer, 1), -FI_EOPBADSTATE);
    CHECK_OK(fi_close(&no_av->fid));
    CHECK_OK(fi_close(&no_cq->fid));
}

TEST(parts_of_another_domain_or_a_second_of_a_kind_cannot_be_bound)
{
    struct pair pair = pair_open(NULL);
    struct fid_ep *ep;
    CHECK_OK(fi_endpoint(pair.a->domain, pair.a->info, &ep, NULL));
    CHECK_REFUSED(fi_ep_bind(ep, &pair.b->cq->fid, FI_TRANSMIT));
    CHECK_REFUSED(fi_ep_bind(ep, &pair.b->av->fid, 0));
    CHECK_REFUSED(fi_ep_bind(ep, &pair.a->fabric->fid, 0));
    CHECK_OK(fi_ep_bind(ep, &pair.a->cq->fid, FI_TRANSMIT));
    CHECK_REFUSED(fi_ep_bind(ep, &pair.a->cq->fid, FI_TRANSMIT));
    CHECK_OK(fi_close(&ep->fid));
}

TEST(addresses_that_are_not_in_the_vector)
{
    struct pair pair = pair_open(NULL);
    fi_addr_t removed = node_insert(pair.a, &node_open(NULL)->card);
    CHECK_OK(fi_av_remove(pair.a->av, &removed, 1, 0));
    pair.a->peer = 0;
    const fi_addr_t wrong[] = {removed, 2, UINT64_C(1) << 32, FI_ADDR_UNSPEC};
    struct op op = {0};
    uint64_t word = 0;
    for (size_t i = 0; i < COUNT(wrong); i++) {
        trying("address %#jx", (uintmax_t)wrong[i]);
        struct card card = {.size = sizeof card.bytes};
        CHECK_REFUSED(fi_send(pair.a->ep, &word, 8, NULL, wrong[i], &op));
        CHECK_REFUSED(fi_tinject(pair.a->ep, &word, 8, wrong[i], 1));
        CHECK_REFUSED(fi_read(pair.a->ep, &word, 8, NULL, wrong[i], 0, 1, &op));
        CHECK_REFUSED(fi_inject_atomic(pair.a->ep, &word, 1, wrong[i], 0, 1, FI_UINT64, FI_SUM));
        CHECK_REFUSED(fi_av_lookup(pair.a->av, wrong[i], card.bytes, &card.size));
    }
    CHECK_REFUSED(fi_trecv(pair.a->ep, &word, 8, NULL, 1000, 1, 0, &op));
    settle(pair);
}

TEST(too_much_to_inject)
{
    struct pair pair = pair_open(NULL);
    struct node *a = pair.a;
    size_t size = a->info->tx_attr->inject_size + 1;
    uint8_t *out = buffer_blank(size);
    struct fi_msg message = {
        .msg_iov = &(struct iovec){out, size}, .iov_count = 1, .addr = a->peer};
    CHECK_REFUSED(fi_inject(a->ep, out, size, a->peer));
    CHECK_REFUSED(fi_tinjectdata(a->ep, out, size, 0, a->peer, 1));
    CHECK_REFUSED(fi_inject_write(a->ep, out, size, a->peer, 0, 1));
    CHECK_REFUSED(fi_sendmsg(a->ep, &message, FI_INJECT));
    settle(pair);
}

TEST(too_many_parts)
{
    struct pair pair = pair_open(NULL);
    struct node *a = pair.a;
    size_t out = a->info->tx_attr->iov_limit + 1, in = a->info->rx_attr->iov_limit + 1;
    struct iovec *parts = buffer_zeroed((out + in) * sizeof *parts);
    for (size_t i = 0; i < out + in; i++)
        parts[i] = (struct iovec){buffer_blank(1), 1};
    struct op op = {0};
    CHECK_REFUSED(fi_sendv(a->ep, parts, NULL, out, a->peer, &op));
    CHECK_REFUSED(fi_tsendv(a->ep, parts, NULL, out, a->peer, 1, &op));
    CHECK_REFUSED(fi_writev(a->ep, parts, NULL, out, a->peer, 0, 1, &op));
    CHECK_REFUSED(fi_readv(a->ep, parts, NULL, out, a->peer, 0, 1, &op));
    CHECK_REFUSED(fi_recvv(a->ep, parts, NULL, in, FI_ADDR_UNSPEC, &op));
    CHECK_REFUSED(fi_trecvv(a->ep, parts, NULL, in, FI_ADDR_UNSPEC, 1, 0, &op));
    settle(pair);
}

TEST(atomics_that_mean_nothing)
{
    struct pair pair = pair_open(NULL);
    struct node *a = pair.a;
    struct op op = {0};
    uint64_t word[4] = {0};
    CHECK_REFUSED(fi_atomic(a->ep, word, 1, NULL, a->peer, 0, 1, FI_DOUBLE, FI_BXOR, &op));
    CHECK_REFUSED(fi_atomic(a->ep, word, 1, NULL, a->peer, 0, 1, FI_UINT64, FI_CSWAP, &op));
    CHECK_REFUSED(fi_inject_atomic(a->ep, word, 1, a->peer, 0, 1, (enum fi_datatype)31, FI_SUM));
    CHECK_REFUSED(fi_inject_atomic(a->ep, word, 1, a->peer, 0, 1, FI_UINT64, (enum fi_op)31));
    /* The size in bytes wraps round to 8. */
    CHECK_REFUSED(
        fi_atomic(a->ep, word, SIZE_MAX / 8 + 2, NULL, a->peer, 0, 1, FI_UINT64, FI_SUM, &op));
    settle(pair);
}

TEST(unknown_options_and_formats)
{
    struct node *node = node_open(NULL);
    size_t value = 0, size = sizeof value;
    struct fid_cq *cq;
    CHECK_EQ(fi_setopt(&node->ep->fid, FI_OPT_ENDPOINT, 1000, &value, size), -FI_ENOPROTOOPT);
    CHECK_EQ(fi_getopt(&node->ep->fid, FI_OPT_ENDPOINT, 1000, &value, &size), -FI_ENOPROTOOPT);
    CHECK_REFUSED(fi_cq_open(node->domain, &(struct fi_cq_attr){.format = 7}, &cq, NULL));
}

/* libfabric's inline wrappers call through these slots without looking. */
TEST(calls_that_do_not_apply_are_refused_rather_than_missing)
{
    struct node *node = node_open(NULL);
    CHECK_REFUSED(fi_accept(node->ep, NULL, 0));
    CHECK_REFUSED(fi_control(&node->ep->fid, 1000, NULL));
    CHECK_REFUSED(fi_control(&node->cq->fid, 1000, NULL));
    CHECK_REFUSED(fi_control(&node->av->fid, 1000, NULL));
    CHECK_REFUSED(fi_control(&node->domain->fid, 1000, NULL));
    void *ops;
    CHECK_REFUSED(fi_open_ops(&node->domain->fid, "no-such-ops", 0, &ops, NULL));
}

TEST(an_injected_send_cannot_wait_for_its_match)
{
    struct pair pair = pair_open(NULL);
    struct op send;
    struct iovec part = {buffer_blank(SMALL), SMALL};
    struct fi_msg_tagged message = {
        .msg_iov = &part, .iov_count = 1, .addr = pair.a->peer, .context = &send};
    CHECK_EQ(fi_tsendmsg(pair.a->ep, &message, FI_INJECT | FI_MATCH_COMPLETE), -FI_EBADFLAGS);
}
