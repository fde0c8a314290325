#include "support/wait.h"

#include <string.h>
#include <time.h>

#include "support/buffer.h"

enum { POLLED_MOST = 512, BATCH = 16, TEXT_SIZE = 1024 };

static _Thread_local struct node *polled[POLLED_MOST];
static _Thread_local size_t polled_count;
static bool gentle;

void *expect(struct op *op)
{
    atomic_store(&op->state, OP_PENDING);
    return op;
}

void *expect_many(struct op *op)
{
    atomic_store(&op->state, OP_REPEATING);
    return op;
}

bool is_done(const struct op *op)
{
    return atomic_load(&op->state) == OP_DONE;
}

double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

void poll_start(struct node *node)
{
    CHECK(polled_count < POLLED_MOST);
    polled[polled_count++] = node;
}

void poll_stop(struct node *node)
{
    for (size_t i = 0; i < polled_count; i++)
        if (polled[i] == node)
            polled[i] = polled[--polled_count];
}

void poll_gently(void)
{
    gentle = true;
}

static void deliver(struct node *node, const struct fi_cq_err_entry *entry, fi_addr_t source,
                    const char *text)
{
    struct op *op = entry->op_context;
    if (!op && entry->err)
        FAIL("an error entry has no context, which kills Open MPI: %s", text);
    if (!op && !(entry->flags & FI_REMOTE_CQ_DATA))
        FAIL("a completion that nobody asked for, with flags %#jx", (uintmax_t)entry->flags);
    if (!op || atomic_load(&op->state) == OP_REPEATING) {
        CHECK(node->journal_count < JOURNAL_MOST);
        node->journal[node->journal_count++] = *entry;
        return;
    }
    if (atomic_load(&op->state) != OP_PENDING)
        FAIL("a second or unwanted completion, with flags %#jx and error %d",
             (uintmax_t)entry->flags, entry->err);
    op->entry = *entry;
    op->source = source;
    op->error_text = text;
    atomic_store(&op->state, OP_DONE);
}

static size_t read_error(struct node *node)
{
    char data[TEXT_SIZE] = "", text[TEXT_SIZE] = "";
    struct fi_cq_err_entry entry = {.err_data = data, .err_data_size = sizeof data};
    ssize_t count = fi_cq_readerr(node->cq, &entry, 0);
    if (count == -FI_EAGAIN && node->info->domain_attr->threading == FI_THREAD_SAFE)
        return 0; /* Another thread took it. */
    CHECK_EQ(count, 1);
    CHECK(entry.err > 0);
    const char *told = fi_cq_strerror(node->cq, entry.prov_errno, entry.err_data, text, TEXT_SIZE);
    CHECK(told);
    size_t size = strlen(told) + 1;
    deliver(node, &entry, FI_ADDR_NOTAVAIL, memcpy(buffer_zeroed(size), told, size));
    return 1;
}

static size_t poll_node(struct node *node)
{
    struct fi_cq_tagged_entry entries[BATCH];
    fi_addr_t sources[BATCH] = {0};
    ssize_t count = node->info->caps & FI_SOURCE ? fi_cq_readfrom(node->cq, entries, BATCH, sources)
                                                 : fi_cq_read(node->cq, entries, BATCH);
    if (count == -FI_EAGAIN)
        return 0;
    if (count == -FI_EAVAIL)
        return read_error(node);
    if (count <= 0 || count > BATCH)
        FAIL("reading the queue gave %zd, which is fatal to both MPIs", count);
    for (ssize_t i = 0; i < count; i++) {
        struct fi_cq_err_entry entry = {0};
        memcpy(&entry, &entries[i], sizeof entries[i]);
        deliver(node, &entry, sources[i], "");
    }
    return (size_t)count;
}

size_t poll_all(void)
{
    size_t count = 0;
    for (size_t i = 0; i < polled_count; i++)
        count += poll_node(polled[i]);
    return count;
}

/* ThreadSanitizer cannot see that a link orders what we did to a target's memory before the
 * progress thread's part in our next write. A call that takes the target's lock shows it. */
static void touch_locks(void)
{
#ifdef __SANITIZE_THREAD__
    for (size_t i = 0; i < polled_count; i++)
        if (polled[i]->ep)
            fi_cancel(&polled[i]->ep->fid, &gentle);
#endif
}

struct wait wait_begin(struct place place, const char *condition, double limit)
{
    touch_locks();
    double start = now();
    return (struct wait){place, condition, limit, start, start};
}

/* A small share of the time already spent idle: it adds little delay, and a crowd little load. */
static void nap(double idle)
{
    double seconds = idle < 0.32 ? idle / 16 : 0.02;
    nanosleep(&(struct timespec){.tv_nsec = (long)(seconds * 1e9)}, NULL);
}

void wait_step(struct wait *wait)
{
    double time = now();
    if (time - wait->start > wait->limit)
        fail_at(wait->place, "waited %.3g s in vain for %s", wait->limit, wait->condition);
    bool may_nap = gentle && time - wait->last_event > 0.005;
    if (poll_all() > 0)
        wait->last_event = time;
    else if (polled_count == 0 || may_nap)
        nap(time - wait->last_event);
}

static void await(struct place place, const char *name, const struct op *op, double seconds)
{
    for (struct wait wait = wait_begin(place, name, seconds); !is_done(op);)
        wait_step(&wait);
}

void finish_at(struct place place, const char *name, const struct op *op, int error)
{
    await(place, name, op, PATIENCE);
    if (op->entry.err != error)
        fail_at(place, "%s ended with \"%s\", not \"%s\": %s", name, fi_strerror(op->entry.err),
                fi_strerror(error), op->error_text);
}

void finish_failed_at(struct place place, const char *name, const struct op *op, double seconds)
{
    await(place, name, op, seconds);
    if (op->entry.err == 0 || op->entry.err == FI_ECANCELED)
        fail_at(place, "%s ended with \"%s\", not a failure", name, fi_strerror(op->entry.err));
}
