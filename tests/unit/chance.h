/* Repeatable random numbers, for tests that compare a container with a plain model. */
#ifndef RS_TESTS_CHANCE_H
#define RS_TESTS_CHANCE_H

#include "base/util.h"

static inline uint64_t below(uint64_t bound)
{
    static uint64_t draws;

    return rs_mix(++draws) % bound;
}

#endif
