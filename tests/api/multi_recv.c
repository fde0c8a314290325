/* FI_MULTI_RECV, as MPICH uses it for active messages. */
#include <stdlib.h>

#include "suite.h"

/* Set after fi_enable, as MPICH does. */
static struct pair open_with_minimum(size_t minimum)
{
    struct pair pair = pair_open(NULL);
    struct fid *fid = &pair.b->ep->fid;
    CHECK_OK(fi_setopt(fid, FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV, &minimum, sizeof minimum));
    size_t got = 0, size = sizeof got;
    CHECK_OK(fi_getopt(fid, FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV, &got, &size));
    CHECK_EQ(got, minimum);
    return pair;
}

struct slab {
    struct op op;
    uint8_t *memory;
    size_t size;
};

static void post_slab(struct node *node, struct slab *slab, size_t size)
{
    slab->memory = buffer_blank(size);
    slab->size = size;
    post_recvmsg(node, FI_MSG, slab->memory, size, 0, FI_MULTI_RECV | FI_COMPLETION,
                 expect_many(&slab->op));
}

static size_t count_entries(const struct node *node, uint64_t flag)
{
    size_t count = 0;
    for (size_t i = 0; i < node->journal_count; i++)
        count += (node->journal[i].flags & flag) != 0;
    return count;
}

static int by_address(const void *left, const void *right)
{
    uintptr_t a = (uintptr_t)((const struct fi_cq_err_entry *)left)->buf;
    uintptr_t b = (uintptr_t)((const struct fi_cq_err_entry *)right)->buf;
    return (a > b) - (a < b);
}

/* A large message may complete after a later small one, so order shows in where they were put.
 * Returns how many messages the slab holds, which must be those from number `first` on. */
static size_t check_slab(struct node *node, const struct slab *slab, const size_t *sizes,
                         size_t first)
{
    struct fi_cq_err_entry held[JOURNAL_MOST];
    size_t count = 0;
    bool released = false;
    for (size_t i = 0; i < node->journal_count; i++) {
        const struct fi_cq_err_entry *entry = &node->journal[i];
        if (entry->op_context != &slab->op)
            continue;
        CHECK(!released); /* MPICH reposts the buffer on that entry. */
        CHECK_EQ(entry->err, 0);
        released = entry->flags & FI_MULTI_RECV;
        if (entry->flags & FI_RECV)
            held[count++] = *entry;
    }
    qsort(held, count, sizeof *held, by_address);
    const uint8_t *free_from = slab->memory;
    for (size_t i = 0; i < count; i++) {
        CHECK((uint8_t *)held[i].buf >= free_from);
        free_from = (uint8_t *)held[i].buf + held[i].len;
        CHECK(free_from <= slab->memory + slab->size);
        CHECK_EQ(held[i].len, sizes[first + i]);
        CHECK_PATTERN(held[i].buf, held[i].len, first + i);
    }
    return count;
}

static void fill_two_slabs(enum arrival arrival, size_t unit)
{
    enum { MESSAGES = 12 };
    struct pair pair = open_with_minimum(unit);
    struct slab slabs[2];
    struct op sends[MESSAGES];
    size_t sizes[MESSAGES];
    for (size_t i = 0; arrival == EXPECTED && i < COUNT(slabs); i++)
        post_slab(pair.b, &slabs[i], 4 * unit + unit / 2);
    for (size_t i = 0; i < MESSAGES; i++) {
        sizes[i] = i % 2 ? 8 : unit;
        post_send(pair.a, FI_MSG, buffer_patterned(sizes[i], i), sizes[i], 0, &sends[i]);
    }
    settle(pair);
    for (size_t i = 0; arrival == UNEXPECTED && i < COUNT(slabs); i++)
        post_slab(pair.b, &slabs[i], 4 * unit + unit / 2);
    for (size_t i = 0; i < MESSAGES; i++)
        FINISH(&sends[i]);
    WAIT_UNTIL(count_entries(pair.b, FI_RECV) == MESSAGES);
    settle(pair);
    /* The fourth long message, which is the seventh, leaves less than the minimum. */
    CHECK_EQ(check_slab(pair.b, &slabs[0], sizes, 0), 7);
    CHECK_EQ(check_slab(pair.b, &slabs[1], sizes, 7), MESSAGES - 7);
    CHECK_EQ(count_entries(pair.b, FI_MULTI_RECV), 1);
}

TEST(small_messages_fill_one_buffer_and_then_the_next)
{
    fill_two_slabs(EXPECTED, 256);
}

TEST(waiting_small_messages_do_too)
{
    fill_two_slabs(UNEXPECTED, 256);
}

TEST(release_waits_for_large_messages_in_flight)
{
    fill_two_slabs(EXPECTED, MIB);
}

TEST(release_waits_for_large_messages_that_were_waiting)
{
    fill_two_slabs(UNEXPECTED, MIB);
}

TEST(a_message_longer_than_the_buffer_is_truncated_and_releases_it)
{
    struct pair pair = open_with_minimum(16);
    struct slab slab;
    struct op send;
    post_slab(pair.b, &slab, 64);
    post_send(pair.a, FI_MSG, buffer_patterned(100, 1), 100, 0, &send);
    FINISH(&send);
    WAIT_UNTIL(count_entries(pair.b, FI_MULTI_RECV) == 1);
    CHECK_EQ(pair.b->journal[0].err, FI_ETRUNC);
    CHECK_EQ(pair.b->journal[0].olen, 36);
    CHECK_PATTERN(slab.memory, 64, 1);
}

TEST(a_partly_used_buffer_can_be_cancelled)
{
    struct pair pair = open_with_minimum(16);
    struct slab slab;
    post_slab(pair.b, &slab, KIB);
    POST(fi_inject(pair.a->ep, "one", 4, pair.a->peer));
    WAIT_UNTIL(pair.b->journal_count == 1);
    CHECK_OK(fi_cancel(&pair.b->ep->fid, &slab.op));
    WAIT_UNTIL(pair.b->journal_count == 2);
    CHECK_EQ(pair.b->journal[1].err, FI_ECANCELED);
    POST(fi_inject(pair.a->ep, "two", 4, pair.a->peer));
    settle(pair);
    CHECK_EQ(pair.b->journal_count, 2);
    CHECK_BLANK(slab.memory + 4, KIB - 4);
}
