/* Several application threads at once. */
#include <pthread.h>

#include "suite.h"

enum { THREADS = 4, ROUNDS = 150, KEY = 1 };

struct worker {
    pthread_t thread;
    struct pair pair;
    uint64_t number;
    uint64_t fetched[ROUNDS];
};

static struct worker *run_workers(struct pair pair, void *(*work)(void *))
{
    struct worker *workers = buffer_zeroed(THREADS * sizeof *workers);
    for (size_t i = 0; i < THREADS; i++) {
        workers[i].pair = pair;
        workers[i].number = i;
        CHECK_OK(pthread_create(&workers[i].thread, NULL, work, &workers[i]));
    }
    for (size_t i = 0; i < THREADS; i++)
        CHECK_OK(pthread_join(workers[i].thread, NULL));
    return workers;
}

static struct pair open_shared(void)
{
    return pair_open(&(struct node_options){.threading = FI_THREAD_SAFE, .counters = true});
}

static struct worker *begin(void *argument)
{
    struct worker *worker = argument;
    poll_start(worker->pair.a);
    poll_start(worker->pair.b);
    return worker;
}

static void *exchange_messages(void *argument)
{
    struct worker *worker = begin(argument);
    struct node *from = worker->number % 2 ? worker->pair.a : worker->pair.b;
    struct node *to = worker->number % 2 ? worker->pair.b : worker->pair.a;
    uint8_t *out = buffer_blank(LARGE);
    for (uint64_t round = 0; round < ROUNDS; round++) {
        uint64_t tag = round * THREADS + worker->number;
        size_t size = round % 50 == 9 ? LARGE : round * 37;
        struct op send;
        fill_pattern(out, size, tag);
        post_send(from, FI_TAGGED, out, size, tag, &send);
        receive_pattern(to, size, tag);
        FINISH(&send);
    }
    return NULL;
}

TEST(threads_share_endpoints_and_queues)
{
    struct pair pair = open_shared();
    run_workers(pair, exchange_messages);
    CHECK_EQ(fi_cntr_read(pair.a->counters[COUNTER_SEND]), THREADS / 2 * ROUNDS);
    CHECK_EQ(fi_cntr_read(pair.a->counters[COUNTER_RECV]), THREADS / 2 * ROUNDS);
}

static void *register_and_fetch(void *argument)
{
    struct worker *worker = begin(argument);
    struct node *a = worker->pair.a, *b = worker->pair.b;
    uint64_t one = 1, own = 0, key = KEY + 1 + worker->number;
    for (uint64_t round = 0; round < ROUNDS; round++) {
        struct fid_mr *region;
        struct op write, fetch;
        CHECK_OK(fi_mr_reg(b->domain, &own, sizeof own, FI_REMOTE_WRITE, 0, key, 0, &region, NULL));
        POST(fi_write(a->ep, &round, sizeof round, NULL, a->peer, 0, key, expect(&write)));
        POST(fi_fetch_atomic(a->ep, &one, 1, NULL, &worker->fetched[round], NULL, a->peer, 0, KEY,
                             FI_UINT64, FI_SUM, expect(&fetch)));
        FINISH(&write);
        FINISH(&fetch);
        CHECK_OK(fi_close(&region->fid));
        CHECK_EQ(own, round);
    }
    return NULL;
}

TEST(threads_share_regions_and_atomics)
{
    struct pair pair = open_shared();
    node_expose(pair.b, buffer_zeroed(8), 8, REMOTE_ACCESS, KEY);
    struct worker *workers = run_workers(pair, register_and_fetch);
    bool seen[THREADS * ROUNDS] = {false};
    for (size_t i = 0; i < COUNT(seen); i++) {
        uint64_t ticket = workers[i / ROUNDS].fetched[i % ROUNDS];
        CHECK(ticket < COUNT(seen) && !seen[ticket]);
        seen[ticket] = true;
    }
}

static void *insert_and_send(void *argument)
{
    struct node *hub = begin(argument)->pair.a;
    for (size_t round = 0; round < 8; round++) {
        struct node *own = node_open(NULL);
        fi_addr_t address;
        CHECK_EQ(fi_av_insert(hub->av, own->card.bytes, 1, &address, 0, NULL), 1);
        POST(fi_tinject(hub->ep, buffer_patterned(SMALL, address), SMALL, address, address));
        receive_pattern(own, SMALL, address);
    }
    nodes_close_all();
    return NULL;
}

TEST(an_address_vector_grows_under_other_threads)
{
    run_workers(open_shared(), insert_and_send);
}

static void *use_own_domains(void *argument UNUSED)
{
    for (size_t round = 0; round < 5; round++) {
        struct pair pair = pair_open(NULL);
        pass(pair.a, pair.b, LARGE);
        settle(pair);
        nodes_close_all();
    }
    return NULL;
}

/* As MPICH's virtual interfaces do: FI_THREAD_DOMAIN promises nothing between domains. */
TEST(threads_open_and_close_their_own_domains)
{
    run_workers((struct pair){0}, use_own_domains);
}
