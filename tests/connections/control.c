/* Control calls may come from any thread, even under FI_THREAD_DOMAIN, so they must wait for a
 * thread that is in the data path. A page fault holds one there. */
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>

#include "suite.h"

static struct fi_cq_err_entry *trap;
static void (*control_call)(struct fid *ep);
static atomic_bool held, returned, overtaken;

static void hold(UNUSED int number)
{
    atomic_store(&held, true);
    poll(NULL, 0, 100);
    atomic_store(&overtaken, atomic_load(&returned));
    mprotect(trap, sizeof *trap, PROT_READ | PROT_WRITE);
}

static void *call_meanwhile(void *ep)
{
    while (!atomic_load(&held))
        poll(NULL, 0, 1);
    control_call(ep);
    atomic_store(&returned, true);
    return NULL;
}

static void check_waits_its_turn(void (*call)(struct fid *ep))
{
    struct node *node = node_open(&(struct node_options){.host = HOST});
    struct fid_ep *ep;
    struct op miss;
    pthread_t thread;
    control_call = call;
    trap = mmap(NULL, sizeof *trap, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(trap != MAP_FAILED);
    CHECK_OK(fi_endpoint(node->domain, node->info, &ep, NULL));
    poll_stop(node);
    post_recvmsg(node, FI_TAGGED, NULL, 0, 1, FI_PEEK, expect(&miss));

    CHECK_OK(pthread_create(&thread, NULL, call_meanwhile, &ep->fid));
    CHECK_OK(sigaction(SIGSEGV, &(struct sigaction){.sa_handler = hold, .sa_flags = SA_RESETHAND},
                       NULL));
    CHECK_EQ(fi_cq_readerr(node->cq, trap, 0), 1);
    CHECK_OK(pthread_join(thread, NULL));
    CHECK(!atomic_load(&overtaken));
    CHECK_OK(fi_close(&ep->fid));
}

static void set_name(struct fid *ep)
{
    struct sockaddr_in name = address_of(HOST, 7000);
    CHECK_OK(fi_setname(ep, &name, sizeof name));
}

TEST(setting_a_name_waits_for_the_data_path)
{
    check_waits_its_turn(set_name);
}

static void set_option(struct fid *ep)
{
    size_t least = 1;
    CHECK_OK(fi_setopt(ep, FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV, &least, sizeof least));
}

TEST(setting_an_option_waits_for_the_data_path)
{
    check_waits_its_turn(set_option);
}

static void get_option(struct fid *ep)
{
    size_t least, size = sizeof least;
    CHECK_OK(fi_getopt(ep, FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV, &least, &size));
}

TEST(getting_an_option_waits_for_the_data_path)
{
    check_waits_its_turn(get_option);
}
