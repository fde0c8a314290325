/* What the MPI test programs share. Any failed check aborts the job. */
#ifndef RS_TESTS_MPI_COMMON_H
#define RS_TESTS_MPI_COMMON_H

#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define WORLD MPI_COMM_WORLD
#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))
#define require(holds) ((holds) ? (void)0 : fail(#holds, __FILE__, __LINE__))

static int rank;
static int ranks;

static inline _Noreturn void fail(const char *what, const char *file, int line)
{
    fprintf(stderr, "%s:%d: rank %d: not true: %s\n", file, line, rank, what);
    MPI_Abort(WORLD, 1);
    abort();
}

static inline void start(int thread_level)
{
    int provided;

    MPI_Init_thread(NULL, NULL, thread_level, &provided);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &ranks);
    require(provided >= thread_level);
}

/* Rank 0 prints "NAME ok" once every rank has come this far. */
static inline int finish(const char *name)
{
    MPI_Barrier(WORLD);
    if (rank == 0)
        printf("%s ok\n", name);
    MPI_Finalize();
    return 0;
}

static inline void *allocate(size_t size)
{
    void *memory = calloc(1, size + 1);

    require(memory != NULL);
    return memory;
}

static inline unsigned char pattern(int seed, int offset)
{
    uint64_t mixed = ((uint64_t)seed << 32 | (uint32_t)offset) * UINT64_C(0x9e3779b97f4a7c15);

    return (unsigned char)((mixed ^ mixed >> 29) * UINT64_C(0xbf58476d1ce4e5b9) >> 56);
}

static inline void fill(unsigned char *bytes, int size, int seed)
{
    for (int i = 0; i < size; i++)
        bytes[i] = pattern(seed, i);
}

static inline bool is_filled(const unsigned char *bytes, int size, int seed)
{
    for (int i = 0; i < size; i++)
        if (bytes[i] != pattern(seed, i))
            return false;
    return true;
}

static inline int size_of(const MPI_Status *status)
{
    int size;

    MPI_Get_count(status, MPI_BYTE, &size);
    return size;
}

#endif
