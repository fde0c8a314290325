/* Reading and writing a peer's registered memory. */
#include "suite.h"

/* Open MPI's keys are pointers, and MPICH's have the top bit set. */
#define KEY UINT64_C(0x80007f0012345678)
#define DATA UINT64_C(0xfedcba9876543210)

enum { MARGIN = 67 };

static const size_t sizes[] = {0, 1, SMALL, MEDIUM, 16 * KIB, 64 * KIB + 1, LARGE};

static uint8_t *expose_blank(struct node *node, size_t size, uint64_t access, uint64_t key)
{
    uint8_t *memory = buffer_blank(size);
    node_expose(node, memory, size, access, key);
    return memory;
}

static void write_expecting(int error, struct node *node, size_t size, uint64_t at, uint64_t key)
{
    struct op write;
    uint8_t *out = buffer_patterned(size, size);
    POST(fi_write(node->ep, out, size, NULL, node->peer, at, key, expect(&write)));
    FINISH_WITH(&write, error);
    CHECK_BITS(write.entry.flags, FI_RMA | FI_WRITE);
}

static uint8_t *read_expecting(int error, struct node *node, size_t size, uint64_t at, uint64_t key)
{
    struct op read;
    uint8_t *in = buffer_blank(size);
    POST(fi_read(node->ep, in, size, NULL, node->peer, at, key, expect(&read)));
    FINISH_WITH(&read, error);
    CHECK_BITS(read.entry.flags, FI_RMA | FI_READ);
    if (error)
        CHECK_BLANK(in, size);
    return in;
}

static void write_and_read_back(struct pair pair)
{
    uint8_t *target = expose_blank(pair.b, LARGE + 2 * MARGIN, REMOTE_ACCESS, KEY);
    for (size_t i = 0; i < COUNT(sizes); i++) {
        trying("%zu bytes", sizes[i]);
        write_expecting(0, pair.a, sizes[i], MARGIN, KEY);
        poll_all(); /* Takes the target's lock, which orders its progress thread's writes for a
                       sanitizer. */
        CHECK_BLANK(target, MARGIN);
        CHECK_PATTERN(target + MARGIN, sizes[i], sizes[i]);
        CHECK_BLANK(target + MARGIN + sizes[i], MARGIN);
        CHECK_PATTERN(read_expecting(0, pair.a, sizes[i], MARGIN, KEY), sizes[i], sizes[i]);
    }
    CHECK_EQ(pair.b->journal_count, 0);
}

TEST(writes_land_exactly_and_can_be_read_back)
{
    write_and_read_back(pair_open(NULL));
}

TEST(a_node_can_be_its_own_target)
{
    struct node *node = node_open(NULL);
    node_insert(node, &node->card);
    write_and_read_back((struct pair){node, node});
}

TEST(local_vectors)
{
    struct pair pair = pair_open(NULL);
    struct node *a = pair.a;
    uint8_t *target = expose_blank(pair.b, LARGE, REMOTE_ACCESS, KEY);
    for (size_t i = 0; i < COUNT(sizes); i++) {
        trying("%zu bytes", sizes[i]);
        struct iovec out[4], in[3];
        struct op op;
        scatter(buffer_patterned(sizes[i], i), sizes[i], out, COUNT(out));
        scatter(buffer_blank(sizes[i]), sizes[i], in, COUNT(in));
        POST(fi_writev(a->ep, out, NULL, COUNT(out), a->peer, 0, KEY, expect(&op)));
        FINISH(&op);
        POST(fi_readv(a->ep, in, NULL, COUNT(in), a->peer, 0, KEY, expect(&op)));
        FINISH(&op);
        CHECK_PATTERN(target, sizes[i], i);
        CHECK_PATTERN(gather(in, COUNT(in)), sizes[i], i);
    }
}

static void use_remote_vector(struct pair pair, size_t size, uint64_t first_key)
{
    trying("%zu bytes", size);
    size_t count = pair.a->info->tx_attr->rma_iov_limit < 4 ? 1 : 4;
    struct iovec local[3], regions[4];
    struct fi_rma_iov remote[4];
    scatter(buffer_blank(size), size, regions, count);
    for (size_t i = 0; i < count; i++) {
        regions[i].iov_base =
            expose_blank(pair.b, regions[i].iov_len + 1, REMOTE_ACCESS, first_key + i) + 1;
        remote[i] = (struct fi_rma_iov){1, regions[i].iov_len, first_key + i};
    }
    struct op op;
    struct fi_msg_rma message = {local, NULL, COUNT(local), pair.a->peer, remote, count, &op, 0};
    scatter(buffer_patterned(size, 1), size, local, COUNT(local));
    expect(&op);
    POST(fi_writemsg(pair.a->ep, &message, FI_DELIVERY_COMPLETE));
    FINISH(&op);
    scatter(buffer_blank(size), size, local, COUNT(local));
    expect(&op);
    POST(fi_readmsg(pair.a->ep, &message, 0));
    FINISH(&op);
    CHECK_PATTERN(gather(regions, count), size, 1);
    CHECK_PATTERN(gather(local, COUNT(local)), size, 1);
}

TEST(remote_vectors_span_regions)
{
    struct pair pair = pair_open(NULL);
    use_remote_vector(pair, SMALL, 10);
    use_remote_vector(pair, MEDIUM, 20);
    use_remote_vector(pair, LARGE, 30);
}

static void check_notice(struct node *target, const uint8_t *memory, size_t size, uint64_t seed)
{
    WAIT_UNTIL(target->journal_count == 1);
    CHECK_PATTERN(memory, size, seed);
    CHECK_BITS(target->journal[0].flags, FI_RMA | FI_REMOTE_WRITE | FI_REMOTE_CQ_DATA);
    CHECK_EQ(target->journal[0].data, DATA);
    target->journal_count = 0;
}

TEST(data_reaches_the_target_queue_after_the_last_byte_and_uses_no_receive)
{
    struct pair pair = pair_open(NULL);
    struct node *a = pair.a;
    uint8_t *target = expose_blank(pair.b, LARGE, FI_REMOTE_WRITE, KEY);
    struct op write, receive;
    post_receive(pair.b, FI_MSG, NULL, 0, 0, &receive);
    for (size_t i = 0; i < COUNT(sizes); i++) {
        trying("%zu bytes", sizes[i]);
        uint8_t *out = buffer_patterned(sizes[i], i);
        POST(fi_writedata(a->ep, out, sizes[i], NULL, DATA, a->peer, 0, KEY, expect(&write)));
        check_notice(pair.b, target, sizes[i], i);
        FINISH(&write);
    }
    CHECK(!is_done(&receive));
}

TEST(injected_writes_free_their_buffer_at_once)
{
    struct pair pair = pair_open(&(struct node_options){.counters = true});
    struct node *a = pair.a;
    size_t size = a->info->tx_attr->inject_size;
    uint8_t *target = expose_blank(pair.b, 2 * size, FI_REMOTE_WRITE, KEY);
    uint8_t *out = buffer_patterned(size, 1);
    POST(fi_inject_write(a->ep, out, size, a->peer, size, KEY));
    fill_pattern(out, size, 2);
    POST(fi_inject_writedata(a->ep, out, size, DATA, a->peer, 0, KEY));
    fill_blank(out, size);
    check_notice(pair.b, target, size, 2);
    WAIT_UNTIL(fi_cntr_read(a->counters[COUNTER_WRITE]) == 2);
    CHECK_PATTERN(target + size, size, 1);
}

static void check_denied(struct pair pair, size_t size, uint64_t at, uint64_t key)
{
    trying("%zu bytes at %#jx with key %#jx", size, (uintmax_t)at, (uintmax_t)key);
    write_expecting(FI_EACCES, pair.a, size, at, key);
    read_expecting(FI_EACCES, pair.a, size, at, key);
}

TEST(wrong_keys_and_bounds_are_denied_and_the_endpoint_goes_on)
{
    struct pair pair = pair_open(NULL);
    uint8_t *memory = buffer_blank(LARGE + 2 * MARGIN);
    node_expose(pair.b, memory + MARGIN, LARGE, REMOTE_ACCESS, KEY);
    for (size_t i = 1; i < COUNT(sizes); i++) {
        check_denied(pair, sizes[i], 0, KEY + 1);
        check_denied(pair, sizes[i], 0, (uint32_t)KEY);
        check_denied(pair, sizes[i], LARGE - sizes[i] + 1, KEY);
        check_denied(pair, sizes[i], UINT64_MAX, KEY);
        check_denied(pair, sizes[i], 0 - (uint64_t)sizes[i], KEY);
        check_denied(pair, sizes[i], UINT64_C(1) << 32, KEY);
    }
    settle(pair);
    CHECK_BLANK(memory, LARGE + 2 * MARGIN);
    write_expecting(0, pair.a, 1, LARGE - 1, KEY);
    CHECK_EQ(pair.b->journal_count, 0);
}

TEST(each_right_allows_its_own_direction_only)
{
    struct pair pair = pair_open(NULL);
    uint8_t *readable = expose_blank(pair.b, LARGE, FI_REMOTE_READ, 1);
    expose_blank(pair.b, LARGE, FI_REMOTE_WRITE, 2);
    expose_blank(pair.b, LARGE, FI_SEND | FI_RECV | FI_READ | FI_WRITE, 3);
    for (size_t i = 1; i < COUNT(sizes); i++) {
        check_denied(pair, sizes[i], 0, 3);
        write_expecting(FI_EACCES, pair.a, sizes[i], 0, 1);
        read_expecting(0, pair.a, sizes[i], 0, 1);
        write_expecting(0, pair.a, sizes[i], 0, 2);
        read_expecting(FI_EACCES, pair.a, sizes[i], 0, 2);
    }
    CHECK_BLANK(readable, LARGE);
}

TEST(a_denial_among_many_operations_hits_the_right_one)
{
    enum { MANY = 600, SIZE = 5000 };
    struct pair pair = pair_open(NULL);
    struct node *a = pair.a;
    uint8_t *source = buffer_patterned(SIZE, 1), *in = buffer_blank(MANY * SIZE);
    node_expose(pair.b, source, SIZE, FI_REMOTE_READ, 1);
    uint8_t *target = expose_blank(pair.b, MANY * SIZE, FI_REMOTE_WRITE, 2);
    struct op *ops = buffer_zeroed(MANY * sizeof *ops);
    for (size_t i = 0; i < MANY; i++) {
        uint64_t key = i % 7 ? 1 + i % 2 : 404;
        if (i % 2)
            POST(fi_write(a->ep, source, SIZE, NULL, a->peer, i * SIZE, key, expect(&ops[i])));
        else
            POST(fi_read(a->ep, in + i * SIZE, SIZE, NULL, a->peer, 0, key, expect(&ops[i])));
    }
    for (size_t i = 0; i < MANY; i++)
        FINISH_WITH(&ops[i], i % 7 ? 0 : FI_EACCES);
    settle(pair);
    for (size_t i = 0; i < MANY; i++)
        if (i % 7)
            CHECK_PATTERN((i % 2 ? target : in) + i * SIZE, SIZE, 1);
}

static void close_only_region(struct node *node)
{
    CHECK_OK(fi_close(&node->regions[0]->fid));
    node->region_count = 0;
}

TEST(a_key_is_unique_while_open_and_dead_once_closed)
{
    struct pair pair = pair_open(NULL);
    uint8_t *old = expose_blank(pair.b, SMALL, REMOTE_ACCESS, KEY);
    struct fid_mr *twin;
    CHECK_EQ(fi_mr_reg(pair.b->domain, old, 1, REMOTE_ACCESS, 0, KEY, 0, &twin, NULL), -FI_ENOKEY);
    read_expecting(0, pair.a, SMALL, 0, KEY);
    close_only_region(pair.b);
    check_denied(pair, SMALL, 0, KEY);
    uint8_t *fresh = expose_blank(pair.b, SMALL, REMOTE_ACCESS, KEY);
    write_expecting(0, pair.a, SMALL, 0, KEY);
    settle(pair);
    CHECK_PATTERN(fresh, SMALL, SMALL);
    CHECK_BLANK(old, SMALL);
}

/* MPICH tries this for dynamic windows, and falls back when refused. */
TEST(the_whole_address_space_cannot_be_registered)
{
    struct node *node = node_open(NULL);
    struct fid_mr *region;
    CHECK(fi_mr_reg(node->domain, NULL, UINTPTR_MAX, REMOTE_ACCESS, 0, 1, 0, &region, NULL) < 0);
}

/* The operation may win the race or lose it, but the memory is the owner's once close returns. */
static void close_in_flight(struct pair pair, bool writing, size_t polls)
{
    trying("%s, closed after %zu polls", writing ? "a write" : "a read", polls);
    size_t size = 8 * MIB;
    struct node *a = pair.a;
    uint8_t *region = buffer_patterned(size, 1), *local = buffer_patterned(size, 2);
    node_expose(pair.b, region, size, REMOTE_ACCESS, KEY);
    struct op op;
    POST(writing ? fi_write(a->ep, local, size, NULL, a->peer, 0, KEY, expect(&op))
                 : fi_read(a->ep, local, size, NULL, a->peer, 0, KEY, expect(&op)));
    for (size_t i = 0; i < polls; i++)
        poll_all();
    close_only_region(pair.b);
    bool landed = memcmp(region, local, writing ? size : 0) == 0;
    fill_blank(region, size);
    WAIT_UNTIL(is_done(&op));
    settle(pair);
    CHECK_BLANK(region, size);
    if (op.entry.err)
        CHECK_EQ(op.entry.err, FI_EACCES);
    else if (writing)
        CHECK(landed);
    else
        CHECK_PATTERN(local, size, 1);
    buffers_free_all();
}

TEST(a_region_closed_in_flight_is_never_touched_again)
{
    struct pair pair = pair_open(NULL);
    settle(pair);
    for (size_t polls = 0; polls < 10; polls = 2 * polls + 1) {
        close_in_flight(pair, true, polls);
        close_in_flight(pair, false, polls);
    }
}
