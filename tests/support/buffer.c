#include "support/buffer.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { BLANK = 0xee };

struct kept {
    struct kept *next;
    void *buffer;
};

static struct kept *all_kept;
static pthread_mutex_t kept_lock = PTHREAD_MUTEX_INITIALIZER;

void *buffer_zeroed(size_t size)
{
    struct kept *kept = malloc(sizeof *kept);
    void *buffer = calloc(size ? size : 1, 1);
    CHECK(kept && buffer);
    pthread_mutex_lock(&kept_lock);
    *kept = (struct kept){all_kept, buffer};
    all_kept = kept;
    pthread_mutex_unlock(&kept_lock);
    return buffer;
}

uint8_t *buffer_blank(size_t size)
{
    uint8_t *buffer = buffer_zeroed(size);
    fill_blank(buffer, size);
    return buffer;
}

uint8_t *buffer_patterned(size_t size, uint64_t seed)
{
    uint8_t *buffer = buffer_zeroed(size);
    fill_pattern(buffer, size, seed);
    return buffer;
}

void buffers_free_all(void)
{
    while (all_kept) {
        struct kept *kept = all_kept;
        all_kept = kept->next;
        free(kept->buffer);
        free(kept);
    }
}

static uint64_t mix(uint64_t x)
{
    x = (x ^ x >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    x = (x ^ x >> 27) * UINT64_C(0x94d049bb133111eb);
    return x ^ x >> 31;
}

uint64_t random_below(uint64_t *state, uint64_t bound)
{
    return mix(*state += UINT64_C(0x9e3779b97f4a7c15)) % bound;
}

void fill_blank(void *buffer, size_t size)
{
    memset(buffer, BLANK, size);
}

static void fill_from(uint8_t *bytes, size_t size, uint64_t seed, size_t offset)
{
    uint64_t counter = mix(seed + 1) + offset;
    size_t at = 0;
    for (; at + sizeof counter <= size; at += sizeof counter) {
        uint64_t word = mix(counter + at);
        memcpy(bytes + at, &word, sizeof word);
    }
    uint64_t last = mix(counter + at);
    memcpy(bytes + at, &last, size - at);
}

void fill_pattern(void *buffer, size_t size, uint64_t seed)
{
    fill_from(buffer, size, seed, 0);
}

static void compare(struct place place, const uint8_t *got, const uint8_t *wanted, size_t size,
                    size_t offset)
{
    if (size == 0 || memcmp(got, wanted, size) == 0)
        return;
    size_t at = 0;
    while (at + 1 < size && got[at] == wanted[at])
        at++;
    fail_at(place, "byte %zu is %#x, not %#x (%#x is blank)", offset + at, got[at], wanted[at],
            BLANK);
}

void check_same_at(struct place place, const void *got, const void *wanted, size_t size)
{
    compare(place, got, wanted, size, 0);
}

void check_pattern_at(struct place place, const void *buffer, size_t size, uint64_t seed)
{
    uint8_t wanted[4096];
    for (size_t at = 0; at < size; at += sizeof wanted) {
        size_t part = size - at < sizeof wanted ? size - at : sizeof wanted;
        fill_from(wanted, part, seed, at);
        compare(place, (const uint8_t *)buffer + at, wanted, part, at);
    }
}

void check_blank_at(struct place place, const void *buffer, size_t size)
{
    uint8_t wanted[4096];
    fill_blank(wanted, sizeof wanted);
    for (size_t at = 0; at < size; at += sizeof wanted) {
        size_t part = size - at < sizeof wanted ? size - at : sizeof wanted;
        compare(place, (const uint8_t *)buffer + at, wanted, part, at);
    }
}
