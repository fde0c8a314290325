/* What the benchmark programs share: failing, the clock, trials and cores. The yardstick stands
 * alone, so that it can be carried to any machine as one file. */
#ifndef BENCH_TIMING_H
#define BENCH_TIMING_H

#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* For a libfabric call, which fails with a negative number. */
#define FABRIC(call) require((call) >= 0, #call " failed")

enum { KIB = 1024, MIB = KIB * KIB };

static inline void require(int holds, const char *what)
{
    if (holds)
        return;
    fprintf(stderr, "%s: %s\n", program_invocation_short_name, what);
    exit(1);
}

static inline double seconds_on(clockid_t clock)
{
    struct timespec time;

    clock_gettime(clock, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static inline double now(void)
{
    return seconds_on(CLOCK_MONOTONIC);
}

static inline int ascending(const void *a, const void *b)
{
    double x = *(const double *)a, y = *(const double *)b;

    return (x > y) - (x < y);
}

/* It sorts the values. */
static inline double median(double *values, size_t count)
{
    qsort(values, count, sizeof *values, ascending);
    return values[count / 2];
}

/* Takes `count` steps of `work`, and returns their seconds, which must be the same at all ranks. */
typedef double step_timer(const void *work, long count);

/* The least power of two of steps that last so long. */
static inline long steps_lasting(double seconds, step_timer *time_steps, const void *work)
{
    long count = 1;

    while (time_steps(work, count) < seconds)
        count *= 2;
    return count;
}

/* The seconds of one step, in the median of some trials of `count` steps each. */
static inline double median_step(size_t trials, long count, step_timer *time_steps,
                                 const void *work)
{
    double seconds[trials];

    for (size_t i = 0; i < trials; i++)
        seconds[i] = time_steps(work, count) / (double)count;
    return median(seconds, trials);
}

/* Zeroed, and with every page in place. */
static inline void *new_buffer(size_t size)
{
    void *buffer = NULL;

    require(posix_memalign(&buffer, (size_t)4 * KIB, size) == 0, "out of memory");
    explicit_bzero(buffer, size);
    return buffer;
}

/* Gives each of two ranks a core, where the launcher has left them unbound. */
static inline void pin_to_own_core(int rank)
{
    cpu_set_t allowed, one;

    if (sched_getaffinity(0, sizeof allowed, &allowed) || CPU_COUNT(&allowed) < 2)
        return;
    for (int cpu = 0, seen = 0; cpu < CPU_SETSIZE; cpu++) {
        if (CPU_ISSET(cpu, &allowed) && seen++ == rank) {
            CPU_ZERO(&one);
            CPU_SET(cpu, &one);
            sched_setaffinity(0, sizeof one, &one);
        }
    }
}

static inline void report(const char *measure, double value, const char *unit)
{
    printf("%s %.4g %s\n", measure, value, unit);
    fflush(stdout);
}

#endif
