/* Chooses the sizes and the combinations. Both ranks make the same choices, with no messages. */
#ifndef RS_TESTS_MPI_CROSS_WALK_H
#define RS_TESTS_MPI_CROSS_WALK_H

#include <fnmatch.h>

#include "cross_check.h"

enum { KIB = 1 << 10, MIB = 1 << 20, AXES = 5, HEADERS = 96 };

struct axis {
    const char *label;
    const char *const *names;
    int values;
};

struct trial {
    int on[AXES]; /* its value on each axis */
    int words;
    int actor;     /* the rank that sends, or is the origin */
    unsigned seed; /* for its data, and for choices that have no axis */
};

struct cross {
    struct axis axes[AXES];
    bool (*is_legal)(const struct trial *trial);
    int (*describe)(const struct trial *trial, char *text); /* what its seed picks; as sprintf */
    void (*run)(const struct trial *trial);
};

/* Each is tried as it is and with one word more. */
static const struct threshold {
    int bytes;
    int samples; /* how many covering samples to take; 0 for the full cross */
} thresholds[] = {
    {0, 0},         {32, 0}, /* a ring slot's first cache line */
    {120, 0},                /* a ring slot */
    {4 * KIB, 0},            /* the inject size, an atomic operand, a fragment of btl ofi */
    {16 * KIB, 0},           /* MPICH's eager size */
    {32 * KIB, 0},           /* the eager size, and a chunk, of shared memory */
    {48 * KIB, 0},           /* the eager size of TCP */
    {64 * KIB, 0},           /* the largest frame */
    {512 * KIB, 4},          /* a ring's arena */
    {MIB, 2},                /* a prepaid message, and a chunk, of TCP */
    {4 * MIB, 1},            /* a grant, and the unacknowledged stream */
    {8 * MIB, 1},            /* the largest put of btl ofi */
};

/* From the command line; see cross.c. */
static bool only_sample;
static char **patterns;
static int trials;

/* A choice among so many that depends on the seed and the question alone. */
static inline int choose(unsigned seed, int question, int choices)
{
    return pattern((int)seed, question) % choices;
}

static inline bool matches(const char *pattern, const struct trial *trial)
{
    char *rest;
    unsigned long least = strtoul(pattern, &rest, 10);

    if (*rest == '+')
        return trial->words * sizeof(word) >= least && fnmatch(rest + 1, combination, 0) == 0;
    return fnmatch(pattern, combination, 0) == 0;
}

static inline bool is_wanted(const struct trial *trial)
{
    for (char **each = patterns; *each; each++) {
        bool negated = **each == '!';

        if (matches(*each + negated, trial) == negated)
            return false;
    }
    return true;
}

static inline void attempt(const struct cross *cross, const struct trial *trial)
{
    int length = sprintf(combination, "bytes=%zu", trial->words * sizeof(word));

    for (int i = 0; i < AXES; i++)
        length += sprintf(combination + length, " %s=%s", cross->axes[i].label,
                          cross->axes[i].names[trial->on[i]]);
    length += cross->describe(trial, combination + length);
    sprintf(combination + length, " seed=%u", trial->seed);
    if (!is_wanted(trial))
        return;
    alarm(STUCK_SECONDS);
    cross->run(trial);
    alarm(0);
    trials++;
}

static inline struct trial next_trial(int words)
{
    static unsigned seed;

    /* In steps that leave each trial several sets of data. */
    seed += 4;
    return (struct trial){.words = words, .actor = words % 2, .seed = seed};
}

static inline void try_all(const struct cross *cross, int words)
{
    for (int index = 0;; index++) {
        struct trial trial = next_trial(words);
        int rest = index;

        for (int i = AXES - 1; i >= 0; i--) {
            trial.on[i] = rest % cross->axes[i].values;
            rest /= cross->axes[i].values;
        }
        if (rest > 0)
            return;
        if (cross->is_legal(&trial))
            attempt(cross, &trial);
    }
}

/* Draws combinations, and tries those that bring a new value on some axis. There are draws enough
 * to reach every value that is legal at this size. */
static inline void try_sample(const struct cross *cross, int words)
{
    enum { DRAWS = 2000 };
    unsigned seen[AXES] = {0};

    for (int draw = 0; draw < DRAWS; draw++) {
        struct trial trial = next_trial(words);
        bool is_new = false;

        for (int i = 0; i < AXES; i++)
            trial.on[i] = choose(trial.seed, -1 - i, cross->axes[i].values);
        if (!cross->is_legal(&trial))
            continue;
        for (int i = 0; i < AXES; i++) {
            is_new |= !(seen[i] & 1U << trial.on[i]);
            seen[i] |= 1U << trial.on[i];
        }
        if (is_new)
            attempt(cross, &trial);
    }
}

/* The MPI's headers count toward a threshold, and their size depends on its version and on the
 * call. So every size a little below one is sampled too. */
static inline void try_below(const struct cross *cross, int words)
{
    for (int less = 1; less <= HEADERS / (int)sizeof(word) && less < words; less++)
        try_sample(cross, words - less);
}

static inline void try_around(const struct cross *cross, int limit, int samples)
{
    enum { SAMPLES_FOR_ALL = 4 };

    if (samples == 0)
        try_below(cross, limit);
    if (only_sample && samples > 0) {
        try_sample(cross, limit + 1);
        return;
    }
    if (only_sample)
        samples = SAMPLES_FOR_ALL;
    for (int words = limit; words <= limit + 1; words++) {
        if (samples == 0)
            try_all(cross, words);
        for (int sample = 0; sample < samples; sample++)
            try_sample(cross, words);
    }
}

static inline void walk(const struct cross *cross)
{
    for (int i = 0; i < COUNT(thresholds); i++)
        try_around(cross, thresholds[i].bytes / (int)sizeof(word), thresholds[i].samples);
    strcpy(combination, "the end");
}

#endif
