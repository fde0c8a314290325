/* A sender that has used up its credit gets more once its receiver is seen to wait. These are ways
 * to wait that never block, and never find a queue empty in fi_cq_read. */
#include "suite.h"

enum { SIZE = 1024, MESSAGES = 256 };

static struct node *open_receiver(struct node_options options)
{
    set_setting("UNEXPECTED_LIMIT", "64k");

    struct node *receiver = node_open(&options);
    poll_stop(receiver);
    return receiver;
}

/* Sends twice what the first credit allows. The receiver calls nothing but `look`. These are not
 * injects, which would be accepted in the end with no credit. */
static void flood(const struct node *receiver, void (*look)(void *subject), void *subject)
{
    struct node *sender = node_open(NULL);
    const uint8_t *out = buffer_patterned(SIZE, 1);
    static struct op sends[MESSAGES];
    size_t sent = 0;
    node_insert(sender, &receiver->card);
    for (size_t i = 0; i < MESSAGES; i++)
        post_send(sender, FI_TAGGED, out, SIZE, 1, &sends[i]);
    for (double end = now() + PATIENCE; sent < MESSAGES;) {
        sent += poll_all();
        look(subject);
        if (now() > end)
            FAIL("the sender is stuck after %zu messages", sent);
    }
    for (size_t i = 0; i < MESSAGES; i++)
        FINISH(&sends[i]);
}

static void read_with_no_time(void *cq)
{
    CHECK_EQ(fi_cq_sread(cq, &(struct fi_cq_tagged_entry){0}, 1, NULL, 0), -FI_EAGAIN);
}

TEST(a_blocking_read_with_no_time_counts_as_waiting)
{
    struct node *receiver = open_receiver((struct node_options){.wait = FI_WAIT_FD});
    flood(receiver, read_with_no_time, receiver->cq);
}

static void wait_with_no_time(void *set)
{
    CHECK_EQ(fi_wait(set, 0), -FI_ETIMEDOUT);
}

TEST(a_wait_on_a_set_with_no_time_counts_as_waiting)
{
    struct node *receiver = open_receiver((struct node_options){0});
    struct fi_cntr_attr attr = {.wait_obj = FI_WAIT_SET};
    struct fid_cntr *member;
    CHECK_OK(fi_wait_open(receiver->fabric, &(struct fi_wait_attr){.wait_obj = FI_WAIT_FD},
                          &attr.wait_set));
    CHECK_OK(fi_cntr_open(receiver->domain, &attr, &member, NULL));
    flood(receiver, wait_with_no_time, attr.wait_set);
    CHECK_OK(fi_close(&member->fid));
    CHECK_OK(fi_close(&attr.wait_set->fid));
}

static void peek_in_vain(void *subject)
{
    const struct node *poster = subject;
    struct fi_context2 context;
    struct fi_msg_tagged query = {.addr = FI_ADDR_UNSPEC, .tag = 2, .context = &context};
    struct fi_cq_err_entry miss = {0};
    CHECK_OK(fi_trecvmsg(poster->ep, &query, FI_PEEK));
    CHECK_EQ(fi_cq_readerr(poster->cq, &miss, 0), 1);
    CHECK_EQ(miss.err, FI_ENOMSG);
}

TEST(peeking_at_a_shared_context_counts_as_waiting)
{
    struct node *receiver = open_receiver((struct node_options){.no_endpoint = true});
    struct node poster = {.cq = receiver->cq};
    receiver->info->ep_attr->rx_ctx_cnt = FI_SHARED_CONTEXT;
    CHECK_OK(fi_srx_context(receiver->domain, receiver->info->rx_attr, &poster.ep, NULL));
    CHECK_OK(fi_endpoint(receiver->domain, receiver->info, &receiver->ep, NULL));
    CHECK_OK(fi_ep_bind(receiver->ep, &receiver->av->fid, 0));
    CHECK_OK(fi_ep_bind(receiver->ep, &poster.ep->fid, 0));
    node_bind_queues(receiver);
    CHECK_OK(fi_enable(receiver->ep));
    CHECK_OK(fi_getname(&receiver->ep->fid, receiver->card.bytes, &receiver->card.size));
    flood(receiver, peek_in_vain, &poster);
    CHECK_OK(fi_close(&receiver->ep->fid));
    receiver->ep = NULL;
    CHECK_OK(fi_close(&poster.ep->fid));
}
