/* Put, Get and Accumulate under each kind of synchronisation, in each kind of window, and the
 * fetching atomics. Each rank works on the window of the next. */
#include "common.h"

enum { CELLS = 100000, TICKETS = 50 };
enum flavour { CREATED, ALLOCATED, DYNAMIC, FLAVOURS };
enum sync { FENCE, POST_START, LOCK, LOCK_ALL, SYNCS };
enum operation { PUT, GET, ACCUMULATE, OPERATIONS };

struct window {
    MPI_Win handle;
    enum flavour flavour;
    long *cells;
    MPI_Aint *bases; /* each rank's displacement of its first cell */
};

static int next;
static int previous;
static long buffer[CELLS];

static void open_window(struct window *window, enum flavour flavour)
{
    const MPI_Aint size = CELLS * sizeof(long);
    MPI_Aint base = 0;

    window->flavour = flavour;
    if (flavour == ALLOCATED)
        MPI_Win_allocate(size, 1, MPI_INFO_NULL, WORLD, &window->cells, &window->handle);
    else
        window->cells = allocate((size_t)size);
    if (flavour == CREATED)
        MPI_Win_create(window->cells, size, 1, MPI_INFO_NULL, WORLD, &window->handle);
    if (flavour == DYNAMIC) {
        MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &window->handle);
        MPI_Win_attach(window->handle, window->cells, size);
        MPI_Get_address(window->cells, &base);
    }
    window->bases = allocate((size_t)ranks * sizeof base);
    MPI_Allgather(&base, 1, MPI_AINT, window->bases, 1, MPI_AINT, WORLD);
}

static void close_window(struct window *window)
{
    if (window->flavour == DYNAMIC)
        MPI_Win_detach(window->handle, window->cells);
    MPI_Win_free(&window->handle);
    if (window->flavour != ALLOCATED)
        free(window->cells);
    free(window->bases);
}

static MPI_Group group_of(int member)
{
    MPI_Group world;
    MPI_Group group;

    MPI_Comm_group(WORLD, &world);
    MPI_Group_incl(world, 1, &member, &group);
    MPI_Group_free(&world);
    return group;
}

static void post_and_start(MPI_Win handle)
{
    MPI_Group origin = group_of(previous);
    MPI_Group target = group_of(next);

    MPI_Win_post(origin, 0, handle);
    MPI_Win_start(target, 0, handle);
    MPI_Group_free(&origin);
    MPI_Group_free(&target);
}

static void begin_epoch(MPI_Win handle, enum sync sync)
{
    MPI_Barrier(WORLD);
    if (sync == FENCE)
        MPI_Win_fence(MPI_MODE_NOPRECEDE, handle);
    else if (sync == POST_START)
        post_and_start(handle);
    else if (sync == LOCK)
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, next, 0, handle);
    else
        MPI_Win_lock_all(0, handle);
}

static void end_epoch(MPI_Win handle, enum sync sync)
{
    if (sync == FENCE) {
        MPI_Win_fence(MPI_MODE_NOSUCCEED, handle);
    } else if (sync == POST_START) {
        MPI_Win_complete(handle);
        MPI_Win_wait(handle);
    } else if (sync == LOCK) {
        MPI_Win_unlock(next, handle);
    } else {
        MPI_Win_flush(next, handle);
        MPI_Win_unlock_all(handle);
    }
    MPI_Barrier(WORLD);
}

static long in_window(int owner, int cell)
{
    return (owner + 1) * 1000003L + cell;
}

static long in_buffer(int owner, int cell)
{
    return (owner + 1) * -7L * (cell + 1);
}

static void reset(const struct window *window)
{
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, window->handle);
    for (int i = 0; i < CELLS; i++) {
        window->cells[i] = in_window(rank, i);
        buffer[i] = in_buffer(rank, i);
    }
    MPI_Win_unlock(rank, window->handle);
}

/* Cells past the count must be untouched too. */
static void verify(const struct window *window, enum operation operation, int count)
{
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, window->handle);
    for (int i = 0; i < CELLS; i++) {
        long cell = in_window(rank, i);

        if (i < count && operation != GET)
            cell = in_buffer(previous, i) + (operation == ACCUMULATE ? cell : 0);
        require(window->cells[i] == cell);
        require(buffer[i] ==
                (i < count && operation == GET ? in_window(next, i) : in_buffer(rank, i)));
    }
    MPI_Win_unlock(rank, window->handle);
}

static void transfer(const struct window *window, enum sync sync, enum operation operation,
                     int count)
{
    MPI_Aint base = window->bases[next];
    MPI_Win handle = window->handle;

    reset(window);
    begin_epoch(handle, sync);
    if (operation == PUT)
        MPI_Put(buffer, count, MPI_LONG, next, base, count, MPI_LONG, handle);
    else if (operation == GET)
        MPI_Get(buffer, count, MPI_LONG, next, base, count, MPI_LONG, handle);
    else
        MPI_Accumulate(buffer, count, MPI_LONG, next, base, count, MPI_LONG, MPI_SUM, handle);
    end_epoch(handle, sync);
    verify(window, operation, count);
}

/* All ranks draw tickets from rank 0's first cell, and race to swap its second. */
static void contend(const struct window *window)
{
    const long one = 1;
    const long unclaimed = in_window(0, 1);
    const long all = (long)ranks * TICKETS;
    long sums[2] = {0, 0};
    long old;

    reset(window);
    begin_epoch(window->handle, LOCK_ALL);
    for (int i = 0; i < TICKETS; i++) {
        MPI_Fetch_and_op(&one, &old, MPI_LONG, 0, window->bases[0], MPI_SUM, window->handle);
        MPI_Win_flush(0, window->handle);
        sums[0] += old - in_window(0, 0);
    }
    MPI_Compare_and_swap(&one, &unclaimed, &old, MPI_LONG, 0,
                         window->bases[0] + (MPI_Aint)sizeof(long), window->handle);
    end_epoch(window->handle, LOCK_ALL);
    sums[1] = old == unclaimed;
    MPI_Allreduce(MPI_IN_PLACE, sums, 2, MPI_LONG, MPI_SUM, WORLD);
    require(sums[0] == all * (all - 1) / 2);
    require(sums[1] == 1);
}

static void exercise(enum flavour flavour)
{
    static const int counts[] = {1, 500, CELLS - 1};
    struct window window;

    open_window(&window, flavour);
    for (enum sync sync = 0; sync < SYNCS; sync++)
        for (enum operation operation = 0; operation < OPERATIONS; operation++)
            for (int i = 0; i < COUNT(counts); i++)
                transfer(&window, sync, operation, counts[i]);
    contend(&window);
    close_window(&window);
}

int main(void)
{
    start(MPI_THREAD_SINGLE);
    next = (rank + 1) % ranks;
    previous = (rank + ranks - 1) % ranks;
    for (enum flavour flavour = 0; flavour < FLAVOURS; flavour++)
        exercise(flavour);
    return finish("onesided");
}
