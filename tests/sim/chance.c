/* The one source of chance, so that a seed decides a whole run. */
#include "sim.h"

static uint64_t state;

void sim_seed(uint64_t seed)
{
    state = rs_mix(seed);
}

uint64_t sim_random(void)
{
    return rs_mix(state += UINT64_C(0x9e3779b97f4a7c15));
}

uint64_t sim_below(uint64_t bound)
{
    return sim_random() % bound;
}

bool sim_one_in(uint64_t count)
{
    return sim_below(count) == 0;
}

static unsigned width(uint64_t value)
{
    return value ? 64 - __builtin_clzll(value) : 0;
}

uint64_t sim_spread(uint64_t least, uint64_t most)
{
    unsigned bits = width(least) + sim_below(width(most) - width(least) + 1);
    uint64_t power = UINT64_C(1) << bits;
    uint64_t low = rs_max(least, power / 2);

    return low + sim_below(rs_min(most, power - 1) - low + 1);
}
