#include "link/shm/direct.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/log.h"

enum { NAP_NANOSECONDS = 1000000, NAPS_BEFORE_WARNING = 5000 };

void rs_direct_init(struct rs_direct *direct, struct rs_loan_board *ours,
                    struct rs_loan_board *theirs, int socket, bool willing)
{
    struct ucred peer = {0};
    socklen_t size = sizeof peer;

    /* The ID stays 0 for a process outside our PID namespace. */
    if (willing)
        getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size);
    *direct = (struct rs_direct){.ours = ours, .theirs = theirs, .socket = socket, .pid = peer.pid};
    atomic_store_explicit(&ours->copies, peer.pid != 0, memory_order_relaxed);
}

bool rs_direct_possible(const struct rs_direct *direct)
{
    return direct->pid != 0 && atomic_load_explicit(&direct->theirs->copies, memory_order_relaxed);
}

static uint64_t pass_for(uint64_t generation, const struct rs_loan *loan)
{
    return rs_mix(rs_mix(generation ^ loan->address) ^ loan->size);
}

/* Never 0, and never repeated, so that a loan does not outlive its link. Mixed, so that stray bytes
 * in the segment do not pass for one. */
static uint64_t new_generation(void)
{
    static _Atomic uint64_t last;

    return rs_mix(atomic_fetch_add_explicit(&last, 1, memory_order_relaxed) + 1);
}

struct rs_loan rs_direct_lend(struct rs_direct *direct, enum rs_loan_use use, struct iovec memory)
{
    struct rs_loan loan = {.address = (uintptr_t)memory.iov_base, .size = memory.iov_len};

    if (direct->generations[use] == 0) {
        direct->generations[use] = new_generation();
        atomic_store_explicit(&direct->ours->generations[use], direct->generations[use],
                              memory_order_relaxed);
    }
    loan.pass = pass_for(direct->generations[use], &loan);
    return loan;
}

/* Not the C library's wrapper, which is a cancellation point. */
static bool hangs_up_within(const struct rs_direct *direct, long nanoseconds)
{
    struct pollfd end = {direct->socket, POLLRDHUP, 0};
    struct timespec span = {.tv_nsec = nanoseconds};

    return syscall(SYS_ppoll, &end, 1, &span, NULL, 0) > 0;
}

void rs_direct_recall(struct rs_direct *direct, enum rs_loan_use use)
{
    uint64_t generation = direct->generations[use];

    if (generation == 0)
        return;
    direct->generations[use] = 0;
    atomic_store_explicit(&direct->ours->generations[use], 0, memory_order_relaxed);
    atomic_thread_fence(memory_order_seq_cst);
    for (uint64_t naps = 1;
         atomic_load_explicit(&direct->theirs->writing, memory_order_acquire) == generation &&
         !hangs_up_within(direct, NAP_NANOSECONDS);
         naps++)
        if (naps == NAPS_BEFORE_WARNING)
            rs_say("process %d has stopped while copying into a buffer of ours; waiting until it "
                   "goes on or ends",
                   direct->pid);
}

/* Once the peer has gone, its ID may be another process's. */
static bool still_stands(const struct rs_direct *direct, enum rs_loan_use use,
                         const struct rs_loan *loan, uint64_t *generation)
{
    *generation = atomic_load_explicit(&direct->theirs->generations[use], memory_order_relaxed);
    return *generation != 0 && loan->pass == pass_for(*generation, loan) &&
           !hangs_up_within(direct, 0);
}

static bool move_bytes(struct rs_direct *direct, long call, uint64_t address,
                       const struct iovec *parts, size_t count)
{
    const struct iovec remote = {(void *)(uintptr_t)address, rs_iov_size(parts, count)};
    long moved = syscall(call, direct->pid, parts, count, &remote, 1UL, 0UL);

    /* A container or a security module forbids it, and will do so again. */
    if (moved < 0 && errno != EFAULT && errno != ENOMEM)
        atomic_store_explicit(&direct->ours->copies, 0, memory_order_relaxed);
    return moved >= 0 && (size_t)moved == remote.iov_len;
}

static bool read_from(struct rs_direct *direct, const struct rs_loan *loan, size_t offset,
                      const struct iovec *parts, size_t count)
{
    uint64_t generation;

    if (!move_bytes(direct, SYS_process_vm_readv, loan->address + offset, parts, count))
        return false;
    atomic_thread_fence(memory_order_acquire);
    return still_stands(direct, RS_LOAN_TO_READ, loan, &generation);
}

static bool write_to(struct rs_direct *direct, const struct rs_loan *loan, size_t offset,
                     const struct iovec *parts, size_t count)
{
    const _Atomic uint64_t *shown = &direct->theirs->generations[RS_LOAN_TO_WRITE];
    uint64_t generation;

    if (!still_stands(direct, RS_LOAN_TO_WRITE, loan, &generation))
        return false;
    atomic_store_explicit(&direct->ours->writing, generation, memory_order_relaxed);
    atomic_thread_fence(memory_order_seq_cst);

    bool written = atomic_load_explicit(shown, memory_order_relaxed) == generation &&
                   move_bytes(direct, SYS_process_vm_writev, loan->address + offset, parts, count);
    atomic_store_explicit(&direct->ours->writing, 0, memory_order_release);
    return written;
}

bool rs_direct_copy(struct rs_direct *direct, enum rs_loan_use use, const struct rs_loan *loan,
                    size_t offset, const struct iovec *parts, size_t count)
{
    if (direct->pid == 0)
        return false;
    return use == RS_LOAN_TO_READ ? read_from(direct, loan, offset, parts, count)
                                  : write_to(direct, loan, offset, parts, count);
}
