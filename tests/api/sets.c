/* Poll sets and wait sets. */
#include <poll.h>
#include <pthread.h>

#include "suite.h"

enum { ROUNDS = 200, LONGEST = (int)(PATIENCE * 1000) };

/* A node whose queue and receive counter are their own contexts, and which no helper polls. */
static struct node *open_watched(struct fid_wait *set)
{
    struct node *node = node_open(&(struct node_options){.no_endpoint = true});
    enum fi_wait_obj wait = set ? FI_WAIT_SET : FI_WAIT_NONE;
    struct fid_cntr **counter = &node->counters[COUNTER_RECV];

    poll_stop(node);
    CHECK_OK(fi_close(&node->cq->fid));
    CHECK_OK(fi_cq_open(node->domain, &(struct fi_cq_attr){.wait_obj = wait, .wait_set = set},
                        &node->cq, &node->cq));
    CHECK_OK(fi_cntr_open(node->domain, &(struct fi_cntr_attr){.wait_obj = wait, .wait_set = set},
                          counter, counter));
    CHECK_OK(fi_endpoint(node->domain, node->info, &node->ep, NULL));
    CHECK_OK(fi_ep_bind(node->ep, &node->av->fid, 0));
    CHECK_OK(fi_ep_bind(node->ep, &node->cq->fid, FI_TRANSMIT | FI_RECV));
    CHECK_OK(fi_ep_bind(node->ep, &(*counter)->fid, FI_RECV));
    CHECK_OK(fi_enable(node->ep));
    node->card.size = sizeof node->card.bytes;
    CHECK_OK(fi_getname(&node->ep->fid, node->card.bytes, &node->card.size));
    return node;
}

static void *poll_one(struct fid_poll *set)
{
    void *context = NULL;

    CHECK(fi_poll(set, &context, 1) >= 0);
    return context;
}

TEST(a_poll_set_reports_a_queue_until_it_is_read_and_a_counter_once)
{
    struct node *node = open_watched(NULL), *sender = node_open(NULL);
    struct fid_cntr **counter = &node->counters[COUNTER_RECV];
    struct fid_poll *set;
    void *first;

    CHECK_OK(fi_poll_open(node->domain, &(struct fi_poll_attr){0}, &set));
    CHECK_OK(fi_poll_add(set, &node->cq->fid, 0));
    CHECK_OK(fi_poll_add(set, &(*counter)->fid, 0));
    POST(fi_recv(node->ep, NULL, 0, NULL, FI_ADDR_UNSPEC, NULL));
    CHECK(!poll_one(set));
    POST(fi_inject(sender->ep, NULL, 0, node_insert(sender, &node->card)));
    WAIT_UNTIL((first = poll_one(set)));
    CHECK(first == &node->cq && poll_one(set) == counter);
    CHECK(poll_one(set) == &node->cq && poll_one(set) == &node->cq);
    CHECK_EQ(fi_cq_read(node->cq, &(struct fi_cq_entry){0}, 1), 1);
    CHECK(!poll_one(set));
    CHECK_OK(fi_cntr_adderr(*counter, 1));
    CHECK(poll_one(set) == counter);
    CHECK_OK(fi_poll_del(set, &(*counter)->fid, 0));
    CHECK_OK(fi_cntr_add(*counter, 1));
    CHECK(!poll_one(set));
    CHECK_OK(fi_poll_del(set, &node->cq->fid, 0));
    CHECK_OK(fi_close(&set->fid));
}

TEST(a_poll_set_holds_its_members_and_refuses_strangers)
{
    struct pair pair = pair_open(&(struct node_options){0});
    struct fid_cntr *counter;
    struct fid_poll *set;

    CHECK_OK(fi_cntr_open(pair.a->domain, &(struct fi_cntr_attr){0}, &counter, NULL));
    CHECK_OK(fi_poll_open(pair.a->domain, &(struct fi_poll_attr){0}, &set));
    CHECK_OK(fi_poll_add(set, &counter->fid, 0));
    CHECK_EQ(fi_poll_add(set, &counter->fid, 0), -FI_EALREADY);
    CHECK_EQ(fi_poll_add(set, &pair.b->cq->fid, 0), -FI_EDOMAIN);
    CHECK_EQ(fi_poll_add(set, &pair.a->av->fid, 0), -FI_EINVAL);
    CHECK_EQ(fi_poll_del(set, &pair.a->cq->fid, 0), -FI_ENOENT);
    CHECK_EQ(fi_close(&counter->fid), -FI_EBUSY);
    CHECK_EQ(fi_close(&set->fid), -FI_EBUSY);
    CHECK_OK(fi_poll_del(set, &counter->fid, 0));
    CHECK_OK(fi_close(&counter->fid));
    CHECK_OK(fi_close(&set->fid));
}

static struct fid_wait *open_wait_set(struct node *owner)
{
    struct fid_wait *set;

    CHECK_OK(fi_wait_open(owner->fabric, &(struct fi_wait_attr){.wait_obj = FI_WAIT_FD}, &set));
    return set;
}

TEST(each_kind_of_member_ends_a_wait_on_its_set)
{
    struct node *owner = node_open(&(struct node_options){.no_endpoint = true});
    struct fid_wait *set = open_wait_set(owner);
    struct node *node = open_watched(set);
    struct fi_eq_entry entry = {0};
    struct fid_eq *eq;

    CHECK_EQ(fi_eq_open(owner->fabric, &(struct fi_eq_attr){.wait_obj = FI_WAIT_SET}, &eq, NULL),
             -FI_EINVAL);
    CHECK_OK(fi_eq_open(owner->fabric,
                        &(struct fi_eq_attr){.wait_obj = FI_WAIT_SET, .wait_set = set}, &eq, NULL));
    double start = now();
    CHECK_EQ(fi_wait(set, 20), -FI_ETIMEDOUT);
    CHECK(now() - start >= 0.02);
    CHECK_OK(fi_cntr_add(node->counters[COUNTER_RECV], 1));
    CHECK_OK(fi_wait(set, 0));
    CHECK_EQ(fi_wait(set, 0), -FI_ETIMEDOUT);
    CHECK_OK(fi_cq_signal(node->cq));
    CHECK_OK(fi_wait(set, 0));
    CHECK_EQ(fi_wait(set, 0), -FI_ETIMEDOUT);
    CHECK_EQ(fi_eq_write(eq, FI_NOTIFY, &entry, sizeof entry, 0), sizeof entry);
    CHECK_OK(fi_wait(set, 0));
    CHECK_OK(fi_close(&eq->fid));
    CHECK_EQ(fi_wait(set, 0), -FI_ETIMEDOUT);
    CHECK_EQ(fi_close(&set->fid), -FI_EBUSY);
    node_close(node);
    CHECK_OK(fi_close(&set->fid));
}

/* The kernel limits the paths by which one descriptor is watched, the more the deeper they nest. */
TEST(a_wait_set_takes_many_members_of_one_domain)
{
    static struct fid_cntr *counters[150];
    struct node *sender = node_open(NULL);
    struct fid_wait *set = open_wait_set(sender);
    struct node *node = open_watched(set);
    struct fi_cntr_attr attr = {.wait_obj = FI_WAIT_SET, .wait_set = set};

    for (size_t i = 0; i < COUNT(counters); i++)
        CHECK_OK(fi_cntr_open(node->domain, &attr, &counters[i], NULL));
    CHECK_OK(fi_close(&counters[0]->fid));
    POST(fi_recv(node->ep, NULL, 0, NULL, FI_ADDR_UNSPEC, NULL));
    POST(fi_inject(sender->ep, NULL, 0, node_insert(sender, &node->card)));
    CHECK_OK(fi_wait(set, LONGEST));
    for (size_t i = 1; i < COUNT(counters); i++)
        CHECK_OK(fi_close(&counters[i]->fid));
    node_close(node);
    CHECK_OK(fi_close(&set->fid));
}

/* It sends each round to one of two addresses, once the last has been answered. */
static void *serve(void *argument)
{
    struct node *node = argument;

    for (uint64_t round = 0; round < ROUNDS; round++) {
        POST(fi_recv(node->ep, NULL, 0, NULL, FI_ADDR_UNSPEC, NULL));
        POST(fi_inject(node->ep, NULL, 0, round % 2));
        CHECK_EQ(fi_cq_sread(node->cq, &(struct fi_cq_tagged_entry){0}, 1, NULL, LONGEST), 1);
    }
    return NULL;
}

static void block_on_descriptor(struct fid_fabric *fabric, struct fid_wait *set)
{
    struct pollfd news = {.events = POLLIN};

    CHECK_OK(fi_control(&set->fid, FI_GETWAIT, &news.fd));
    int result = fi_trywait(fabric, &(struct fid *){&set->fid}, 1);
    CHECK(result == -FI_EAGAIN || (result == 0 && poll(&news, 1, LONGEST) == 1));
}

TEST(no_wake_up_is_lost_in_a_wait_set_of_two_domains)
{
    struct node *server = node_open(&(struct node_options){.wait = FI_WAIT_FD});
    struct fid_wait *set = open_wait_set(server);
    struct node *nodes[] = {open_watched(set), open_watched(set)};
    pthread_t thread;

    poll_stop(server);
    for (size_t i = 0; i < COUNT(nodes); i++) {
        node_insert(server, &nodes[i]->card);
        node_insert(nodes[i], &server->card);
    }
    CHECK_OK(pthread_create(&thread, NULL, serve, server));
    for (uint64_t round = 0; round < ROUNDS; round++) {
        struct node *node = nodes[round % 2];

        POST(fi_recv(node->ep, NULL, 0, NULL, FI_ADDR_UNSPEC, NULL));
        while (fi_cq_read(node->cq, &(struct fi_cq_entry){0}, 1) == -FI_EAGAIN) {
            if (round < ROUNDS / 2)
                CHECK_OK(fi_wait(set, LONGEST));
            else
                block_on_descriptor(server->fabric, set);
        }
        POST(fi_inject(node->ep, NULL, 0, node->peer));
    }
    CHECK_OK(pthread_join(thread, NULL));
    for (size_t i = 0; i < COUNT(nodes); i++)
        node_close(nodes[i]);
    CHECK_OK(fi_close(&set->fid));
}
