/* Lengths at which a provider is likely to change its method, or to wrap a buffer. */
#include <sys/mman.h>
#include <unistd.h>

#include "suite.h"

enum { GUARD = 64, SIZE_MOST = 4 * MIB + 1 };

static void carry(struct pair pair, uint8_t *out, uint8_t *in, size_t size, enum arrival arrival)
{
    trying("%zu bytes, arrival %d", size, arrival);
    struct op send, receive;
    out += size % 7; /* Users do not align their buffers. */
    in += size % 5;
    fill_pattern(out, size, size);
    fill_blank(in, size + GUARD);
    if (arrival == EXPECTED)
        post_receive(pair.b, FI_TAGGED, in, size, 1, &receive);
    post_send(pair.a, FI_TAGGED, out, size, 1, &send);
    if (arrival == UNEXPECTED) {
        settle(pair);
        post_receive(pair.b, FI_TAGGED, in, size, 1, &receive);
    }
    FINISH(&send);
    fill_blank(out, size);
    FINISH(&receive);
    CHECK_EQ(receive.entry.len, size);
    CHECK_PATTERN(in, size, size);
    CHECK_BLANK(in + size, GUARD);
}

static void carry_all_sizes(enum arrival arrival)
{
    struct pair pair = pair_open(NULL);
    uint8_t *out = buffer_blank(SIZE_MOST + GUARD), *in = buffer_blank(SIZE_MOST + 2 * GUARD);
    for (size_t size = 0; size < 600; size++)
        carry(pair, out, in, size, arrival);
    /* A boundary is often a power of two, less a header. */
    for (size_t power = KIB; power < SIZE_MOST; power *= 2)
        for (size_t size = power - (power <= 64 * KIB ? 72 : 1); size <= power + 1; size++)
            carry(pair, out, in, size, arrival);
    for (size_t size = 3 * KIB; size < SIZE_MOST; size *= 2)
        carry(pair, out, in, size, arrival);
}

TEST(expected_around_every_boundary)
{
    carry_all_sizes(EXPECTED);
}

TEST(unexpected_around_every_boundary)
{
    carry_all_sizes(UNEXPECTED);
}

enum { MIXED = 300 };

struct flow {
    struct op sends[MIXED], receives[MIXED];
    uint8_t *in[MIXED];
};

TEST(mixed_sizes_keep_their_order_in_both_directions_at_once)
{
    struct pair pair = pair_open(NULL);
    struct node *nodes[] = {pair.a, pair.b};
    struct flow *flows = buffer_zeroed(2 * sizeof *flows);
    size_t sizes[MIXED];
    uint64_t random = 1;
    for (size_t i = 0; i < MIXED; i++) {
        sizes[i] = random_below(&random, UINT64_C(2) << random_below(&random, 20));
        for (size_t n = 0; n < 2; n++) {
            flows[n].in[i] = buffer_blank(sizes[i]);
            post_receive(nodes[n], FI_MSG, flows[n].in[i], sizes[i], 0, &flows[n].receives[i]);
            post_send(nodes[n], FI_MSG, buffer_patterned(sizes[i], 2 * i + n), sizes[i], 0,
                      &flows[n].sends[i]);
        }
    }
    for (size_t i = 0; i < MIXED; i++)
        for (size_t n = 0; n < 2; n++) {
            FINISH(&flows[n].sends[i]);
            FINISH(&flows[n].receives[i]);
            CHECK_EQ(flows[n].receives[i].entry.len, sizes[i]);
            CHECK_PATTERN(flows[n].in[i], sizes[i], 2 * i + !n);
        }
}

/* Gigabytes of addresses show the same few pages over and over. The period is no power of two, so
 * an offset that is cut to 31 or 32 bits lands on other bytes. */
enum { PERIOD = 3 * MIB };

static uint8_t *map_repeating(size_t periods)
{
    uint8_t *base = mmap(NULL, periods * PERIOD, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    int fd = memfd_create("period", MFD_CLOEXEC);
    CHECK(base != MAP_FAILED && fd >= 0);
    CHECK_OK(ftruncate(fd, PERIOD));
    for (size_t i = 0; i < periods; i++)
        CHECK(mmap(base + i * PERIOD, PERIOD, PROT_READ | PROT_WRITE,
                   MAP_SHARED | MAP_FIXED | MAP_POPULATE, fd, 0) != MAP_FAILED);
    close(fd);
    return base;
}

/* Gives one period blank pages of its own, so that no other period's bytes can stand in for it. */
static void make_window(uint8_t *start)
{
    CHECK(mmap(start, PERIOD, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
               0) != MAP_FAILED);
    fill_blank(start, PERIOD);
}

static void carry_huge(struct pair pair, const uint8_t *out, uint8_t *in, size_t size)
{
    trying("%zu bytes", size);
    size_t last = size / PERIOD * PERIOD;
    size_t windows[] = {0, last / PERIOD / 2 * PERIOD, last - PERIOD, last};
    for (size_t i = 0; i < COUNT(windows); i++)
        make_window(in + windows[i]);
    struct op send, receive;
    post_receive(pair.b, FI_TAGGED, in, size + GUARD, 1, &receive);
    post_send(pair.a, FI_TAGGED, out, size, 1, &send);
    WAIT_WITHIN(4 * PATIENCE, is_done(&receive));
    FINISH(&receive);
    FINISH(&send);
    CHECK_EQ(receive.entry.len, size);
    for (size_t i = 0; i < COUNT(windows); i++)
        CHECK_PATTERN(in + windows[i], windows[i] == last ? size - last : PERIOD, 1);
    CHECK_PATTERN(in + PERIOD, PERIOD, 1);
    CHECK_BLANK(in + size, GUARD);
}

TEST(two_and_four_gibibytes_arrive_whole)
{
    skip_if_sanitized();
    struct pair pair = pair_open(NULL);
    size_t periods = 4 * GIB / PERIOD + 1;
    uint8_t *out = map_repeating(periods), *in = map_repeating(periods);
    fill_pattern(out, PERIOD, 1);
    carry_huge(pair, out, in, 2 * GIB - 1);
    carry_huge(pair, out, in, 2 * GIB);
    carry_huge(pair, out, in, 4 * GIB + 1);
}
