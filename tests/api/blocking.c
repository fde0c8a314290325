/* Sleeping until there is news, inside the provider or on its descriptor. A lost wake-up shows as a
 * wait that runs out of patience. */
#include <poll.h>
#include <pthread.h>

#include "suite.h"

enum { ROUNDS = 300, LONGEST = (int)(PATIENCE * 1000) };

typedef void wait_call(struct node *node, uint64_t round);

struct player {
    struct node *node;
    wait_call *wait;
    bool serves;
};

static void wait_in_queue(struct node *node, UNUSED uint64_t round)
{
    CHECK_EQ(fi_cq_sread(node->cq, &(struct fi_cq_tagged_entry){0}, 1, NULL, LONGEST), 1);
}

static void wait_in_counter(struct node *node, uint64_t round)
{
    CHECK_OK(fi_cntr_wait(node->counters[COUNTER_RECV], round + 1, LONGEST));
}

static void block_on(struct node *node, struct fid *object)
{
    struct pollfd news = {.events = POLLIN};
    CHECK_OK(fi_control(object, FI_GETWAIT, &news.fd));
    int result = fi_trywait(node->fabric, &object, 1);
    CHECK(result == -FI_EAGAIN || (result == 0 && poll(&news, 1, LONGEST) == 1));
}

static void wait_on_queue_descriptor(struct node *node, UNUSED uint64_t round)
{
    while (fi_cq_read(node->cq, &(struct fi_cq_tagged_entry){0}, 1) == -FI_EAGAIN)
        block_on(node, &node->cq->fid);
}

static void wait_on_counter_descriptor(struct node *node, uint64_t round)
{
    while (fi_cntr_read(node->counters[COUNTER_RECV]) <= round)
        block_on(node, &node->counters[COUNTER_RECV]->fid);
}

/* Most pauses sweep the moment at which the other side goes to sleep. The long ones let the
 * progress thread take over, so that it is the one to find the message. */
static void pause_before_sending(uint64_t round, uint64_t *state)
{
    if (round % 100 == 99)
        poll(NULL, 0, 25);
    for (double end = now() + (double)random_below(state, 80) / 1e6; now() < end;)
        continue;
}

static void *play(void *argument)
{
    const struct player *player = argument;
    struct node *node = player->node;
    uint64_t state = 1 + player->serves, got;
    for (uint64_t round = 0; round < ROUNDS; round++) {
        POST(fi_recv(node->ep, &got, sizeof got, NULL, FI_ADDR_UNSPEC, NULL));
        if (!player->serves)
            player->wait(node, round);
        pause_before_sending(round, &state);
        POST(fi_inject(node->ep, &round, sizeof round, node->peer));
        if (player->serves)
            player->wait(node, round);
        CHECK_EQ(got, round);
    }
    return NULL;
}

static struct pair open_unpolled(struct node_options options)
{
    options.wait = FI_WAIT_FD;
    options.counters = true;
    struct pair pair = pair_open(&options);
    poll_stop(pair.a);
    poll_stop(pair.b);
    return pair;
}

static void rally(wait_call *wait)
{
    struct pair pair = open_unpolled((struct node_options){0});
    pthread_t thread;
    CHECK_OK(pthread_create(&thread, NULL, play, &(struct player){pair.b, wait, false}));
    play(&(struct player){pair.a, wait, true});
    CHECK_OK(pthread_join(thread, NULL));
}

TEST(no_wake_up_is_lost_in_a_queue)
{
    rally(wait_in_queue);
}

TEST(no_wake_up_is_lost_in_a_counter)
{
    rally(wait_in_counter);
}

TEST(no_wake_up_is_lost_on_the_descriptor_of_a_queue)
{
    rally(wait_on_queue_descriptor);
}

TEST(no_wake_up_is_lost_on_the_descriptor_of_a_counter)
{
    rally(wait_on_counter_descriptor);
}

TEST(a_wait_lasts_as_long_as_its_time_out)
{
    struct pair pair = open_unpolled((struct node_options){0});
    double start = now();
    CHECK_EQ(fi_cq_sread(pair.a->cq, &(struct fi_cq_tagged_entry){0}, 1, NULL, 20), -FI_EAGAIN);
    CHECK_EQ(fi_cntr_wait(pair.a->counters[COUNTER_RECV], 1, 20), -FI_ETIMEDOUT);
    CHECK(now() - start >= 0.04);
}

static void *wait_to_be_signalled(void *node)
{
    CHECK_EQ(fi_cq_sread(((struct node *)node)->cq, &(struct fi_cq_tagged_entry){0}, 1, NULL, -1),
             -FI_EAGAIN);
    return NULL;
}

TEST(a_signal_ends_a_wait_whenever_it_comes)
{
    struct pair pair = open_unpolled((struct node_options){0});
    uint64_t state = 1;
    for (uint64_t round = 0; round < 100; round++) {
        pthread_t thread;
        CHECK_OK(pthread_create(&thread, NULL, wait_to_be_signalled, pair.a));
        pause_before_sending(round, &state);
        CHECK_OK(fi_cq_signal(pair.a->cq));
        CHECK_OK(pthread_join(thread, NULL));
    }
}

static void *take_one(void *node)
{
    wait_in_queue(node, 0);
    return NULL;
}

TEST(each_of_several_sleepers_gets_a_completion)
{
    struct pair pair = open_unpolled((struct node_options){.threading = FI_THREAD_SAFE});
    pthread_t threads[3];
    uint64_t state = 1;
    for (uint64_t round = 0; round < 40; round++) {
        for (size_t i = 0; i < COUNT(threads); i++) {
            POST(fi_recv(pair.a->ep, NULL, 0, NULL, FI_ADDR_UNSPEC, NULL));
            CHECK_OK(pthread_create(&threads[i], NULL, take_one, pair.a));
        }
        for (size_t i = 0; i < COUNT(threads); i++) {
            pause_before_sending(round, &state);
            POST(fi_inject(pair.b->ep, NULL, 0, pair.b->peer));
        }
        for (size_t i = 0; i < COUNT(threads); i++)
            CHECK_OK(pthread_join(threads[i], NULL));
    }
}

TEST(automatic_progress_completes_a_receive_and_rings_the_descriptor)
{
    struct pair pair = open_unpolled((struct node_options){.automatic = true});
    struct pollfd news = {.events = POLLIN};
    uint8_t *in = buffer_blank(LARGE);
    CHECK_EQ(pair.b->info->domain_attr->data_progress, FI_PROGRESS_AUTO);
    CHECK_OK(fi_control(&pair.b->cq->fid, FI_GETWAIT, &news.fd));
    POST(fi_trecv(pair.b->ep, in, LARGE, NULL, FI_ADDR_UNSPEC, 1, 0, NULL));
    poll_start(pair.a);
    send_pattern(pair.a, LARGE, 1);
    CHECK_EQ(poll(&news, 1, LONGEST), 1);
    wait_in_queue(pair.b, 0);
    CHECK_PATTERN(in, LARGE, 1);
}

static void *count_two_writes(void *counter)
{
    CHECK_OK(fi_cntr_wait(counter, 2, LONGEST));
    return NULL;
}

TEST(remote_writes_wake_a_sleeper_on_the_counter_of_their_region)
{
    struct pair pair = open_unpolled((struct node_options){.more_caps = FI_RMA_EVENT});
    uint8_t *window = buffer_blank(LARGE + SMALL);
    struct fid_cntr *counter;
    struct fid_mr *region;
    struct op writes[2];
    pthread_t thread;
    CHECK_OK(fi_cntr_open(pair.b->domain, &(struct fi_cntr_attr){.wait_obj = FI_WAIT_UNSPEC},
                          &counter, NULL));
    CHECK_OK(fi_mr_reg(pair.b->domain, window, LARGE + SMALL, REMOTE_ACCESS, 0, 1, FI_RMA_EVENT,
                       &region, NULL));
    CHECK_OK(fi_mr_bind(region, &counter->fid, FI_REMOTE_WRITE));
    CHECK_OK(fi_mr_enable(region));
    CHECK_OK(pthread_create(&thread, NULL, count_two_writes, counter));
    poll_start(pair.a);
    POST(fi_write(pair.a->ep, buffer_patterned(LARGE, 1), LARGE, NULL, pair.a->peer, 0, 1,
                  expect(&writes[0])));
    POST(fi_write(pair.a->ep, buffer_patterned(SMALL, 2), SMALL, NULL, pair.a->peer, LARGE, 1,
                  expect(&writes[1])));
    CHECK_OK(pthread_join(thread, NULL));
    CHECK_PATTERN(window, LARGE, 1);
    CHECK_PATTERN(window + LARGE, SMALL, 2);
    FINISH(&writes[0]);
    FINISH(&writes[1]);
    CHECK_EQ(fi_cntr_read(counter), 2);
    CHECK_EQ(fi_close(&counter->fid), -FI_EBUSY);
    CHECK_OK(fi_close(&region->fid));
    CHECK_OK(fi_close(&counter->fid));
}
