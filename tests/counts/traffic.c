/* traffic WINDOW SIZE: sends windows of tagged messages between two domains of one thread, as
 * Open MPI would, for callgrind to count inside `measured`. Prints the messages and allocations.
 *
 * The clock stands still meanwhile, so that no timer, and no slowness of the tool, moves a count.
 */
#include <rdma/fabric.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_tagged.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { WINDOW_MOST = 64, MESSAGES = 4096, SIZE_MOST = 4096 };

#define EXPORTED __attribute__((visibility("default")))
#define SYNC_BIT (UINT64_C(1) << 32)

struct side {
    struct fid_av *av;
    struct fid_cq *cq;
    struct fid_ep *ep;
    fi_addr_t peer;
    unsigned char buffer[SIZE_MOST];
};

static atomic_bool frozen;
static struct timespec frozen_at;
static _Thread_local unsigned long allocations;

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*,readability-inconsistent-*) */
void *__libc_malloc(size_t size);

EXPORTED void *malloc(size_t size)
{
    allocations++;
    return __libc_malloc(size);
}

EXPORTED int clock_gettime(clockid_t clock, struct timespec *now)
{
    if (!frozen)
        return (int)syscall(SYS_clock_gettime, clock, now);
    *now = frozen_at;
    return 0;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl*,readability-inconsistent-*) */

static void require(long result, const char *what)
{
    if (result == 0)
        return;
    fprintf(stderr, "traffic: %s: %s\n", what, fi_strerror((int)-result));
    _exit(1);
}

static void open_side(struct side *side)
{
    struct fi_info *hints = fi_allocinfo();
    struct fi_info *info;
    struct fid_fabric *fabric;
    struct fid_domain *domain;

    hints->caps = FI_TAGGED | FI_DIRECTED_RECV;
    hints->ep_attr->type = FI_EP_RDM;
    hints->domain_attr->threading = FI_THREAD_DOMAIN;
    require(fi_getinfo(FI_VERSION(1, 17), NULL, NULL, 0, hints, &info), "fi_getinfo");
    require(fi_fabric(info->fabric_attr, &fabric, NULL), "fi_fabric");
    require(fi_domain(fabric, info, &domain, NULL), "fi_domain");
    require(fi_av_open(domain, &(struct fi_av_attr){0}, &side->av, NULL), "fi_av_open");
    require(
        fi_cq_open(domain, &(struct fi_cq_attr){.format = FI_CQ_FORMAT_TAGGED}, &side->cq, NULL),
        "fi_cq_open");
    require(fi_endpoint(domain, info, &side->ep, NULL), "fi_endpoint");
    require(fi_ep_bind(side->ep, &side->av->fid, 0), "fi_ep_bind");
    require(fi_ep_bind(side->ep, &side->cq->fid, FI_SEND | FI_RECV), "fi_ep_bind");
    require(fi_enable(side->ep), "fi_enable");
}

static void introduce(struct side *to, struct side *whom)
{
    char name[FI_NAME_MAX];
    size_t size = sizeof name;

    require(fi_getname(&whom->ep->fid, name, &size), "fi_getname");
    require(fi_av_insert(to->av, name, 1, &to->peer, 0, NULL) - 1, "fi_av_insert");
}

static long take_completions(struct side *side)
{
    struct fi_cq_tagged_entry entries[WINDOW_MOST];
    ssize_t count = fi_cq_read(side->cq, entries, WINDOW_MOST);

    require(count < 0 && count != -FI_EAGAIN ? count : 0, "fi_cq_read");
    return count > 0 ? count : 0;
}

static void send_window(struct side *from, struct side *to, long window, size_t size)
{
    for (long i = 0; i < window; i++)
        require(fi_trecv(to->ep, to->buffer, size, NULL, to->peer, 1, SYNC_BIT, to), "fi_trecv");
    for (long i = 0; i < window; i++) {
        ssize_t result;
        while ((result = fi_tinjectdata(from->ep, from->buffer, size, 0, from->peer, 1)) ==
               -FI_EAGAIN)
            take_completions(from);
        require(result, "fi_tinjectdata");
    }
    for (long received = 0; received < window; received += take_completions(to))
        take_completions(from);
}

static void exchange(struct side sides[2], long window, size_t size)
{
    for (long sent = 0; sent < MESSAGES; sent += 2 * window) {
        send_window(&sides[0], &sides[1], window, size);
        send_window(&sides[1], &sides[0], window, size);
    }
}

EXPORTED __attribute__((noinline)) void measured(struct side sides[2], long window, size_t size)
{
    exchange(sides, window, size);
    atomic_signal_fence(memory_order_seq_cst);
}

int main(int argc, char **argv)
{
    static struct side sides[2];
    long window = argc == 3 ? strtol(argv[1], NULL, 10) : 0;
    size_t size = argc == 3 ? strtoul(argv[2], NULL, 10) : 0;

    require(window < 1 || window > WINDOW_MOST || size > SIZE_MOST ? -FI_EINVAL : 0, "usage");
    open_side(&sides[0]);
    open_side(&sides[1]);
    introduce(&sides[0], &sides[1]);
    introduce(&sides[1], &sides[0]);
    send_window(&sides[0], &sides[1], 1, size);
    clock_gettime(CLOCK_MONOTONIC, &frozen_at);
    frozen = true;
    exchange(sides, window, size);

    unsigned long before = allocations;
    measured(sides, window, size);
    printf("%d %lu\n", MESSAGES, allocations - before);
    frozen = false;
    return 0;
}
