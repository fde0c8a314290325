/* The calls that start MPI or OpenSHMEM. The declarations suit every MPI's ABI: handles are passed
 * on as whole registers, and never read. */
#include <stdlib.h>
#include <unistd.h>

#include "base/guard.h"
#include "base/log.h"
#include "guard/start.h"
#include "guard/symbol.h"

/* MPI_THREAD_MULTIPLE in Open MPI and MPICH, and in the standard ABI. */
enum { MULTIPLE = 3, STANDARD_MULTIPLE = 4096 };

static bool is_multiple(long level)
{
    return level == MULTIPLE || level == STANDARD_MULTIPLE;
}

static void *real(const char *name)
{
    void *function = rs_symbol_next(name);

    if (!function) {
        rs_say("the program calls %s, which none of its libraries has", name);
        _exit(EXIT_FAILURE);
    }
    return function;
}

/* An MPI may give more than was asked for, as MPICH does when it has a progress thread. */
static int started(int error)
{
    int (*query)(int *) = rs_symbol_next("PMPI_Query_thread");
    int level = 0;

    /* A serial program's stub of MPI has little but MPI_Init, and sends nothing. */
    if (error || !query)
        return error;
    rs_start_judge();
    if (query(&level) == 0 && is_multiple(level))
        atomic_store(&ripstop_guard.threaded, true);
    return 0;
}

static int init(const char *name, int *argc, char ***argv)
{
    const char *level = getenv("OMPI_MPI_THREAD_LEVEL");

    rs_start_prepare(level && is_multiple(strtol(level, NULL, 10)));
    return started(((int (*)(int *, char ***))real(name))(argc, argv));
}

static int init_thread(const char *name, int *argc, char ***argv, int level, int *provided)
{
    rs_start_prepare(is_multiple(level));
    return started(((int (*)(int *, char ***, int, int *))real(name))(argc, argv, level, provided));
}

/* Its thread level is inside a handle, so the highest is assumed. */
static int init_session(const char *name, uintptr_t info, uintptr_t handler, void *session)
{
    rs_start_prepare(true);
    atomic_store(&ripstop_guard.starting_open_mpi, rs_symbol_next("ompi_mpi_comm_world") != NULL);

    int error = ((int (*)(uintptr_t, uintptr_t, void *))real(name))(info, handler, session);
    atomic_store(&ripstop_guard.starting_open_mpi, false);
    if (!error)
        rs_start_judge();
    return error;
}

/* Open MPI's own way in, which also catches a program that finds MPI_Init by dlsym. */
RS_EXPORTED int ompi_mpi_init(int argc, char **argv, int level, int *provided, bool again)
{
    rs_start_prepare(is_multiple(level));
    atomic_store(&ripstop_guard.starting_open_mpi, true);

    int error = ((__typeof__(&ompi_mpi_init))real(__func__))(argc, argv, level, provided, again);
    atomic_store(&ripstop_guard.starting_open_mpi, false);
    if (!error)
        rs_start_judge();
    return error;
}

/* It sends nothing, but makes the MPI read its settings. */
static int init_tools(const char *name, int level, int *provided)
{
    rs_start_unlatch();
    return ((int (*)(int, int *))real(name))(level, provided);
}

static void *real_shmem(const char *name)
{
    rs_start_reject("OpenSHMEM has a transport of its own");
    return real(name);
}

/* Fortran and profiling tools enter by the names that start with P. */
#define MPI_ENTRIES(prefix)                                                                 \
    RS_EXPORTED int prefix##_Init(int *argc, char ***argv)                                  \
    {                                                                                       \
        return init(__func__, argc, argv);                                                  \
    }                                                                                       \
    RS_EXPORTED int prefix##_Init_thread(int *argc, char ***argv, int level, int *provided) \
    {                                                                                       \
        return init_thread(__func__, argc, argv, level, provided);                          \
    }                                                                                       \
    RS_EXPORTED int prefix##_Session_init(uintptr_t info, uintptr_t handler, void *session) \
    {                                                                                       \
        return init_session(__func__, info, handler, session);                              \
    }                                                                                       \
    RS_EXPORTED int prefix##_T_init_thread(int level, int *provided)                        \
    {                                                                                       \
        return init_tools(__func__, level, provided);                                       \
    }

#define SHMEM_ENTRIES(prefix)                                                \
    RS_EXPORTED void prefix##shmem_init(void)                                \
    {                                                                        \
        ((void (*)(void))real_shmem(__func__))();                            \
    }                                                                        \
    RS_EXPORTED int prefix##shmem_init_thread(int level, int *provided)      \
    {                                                                        \
        return ((int (*)(int, int *))real_shmem(__func__))(level, provided); \
    }                                                                        \
    RS_EXPORTED void prefix##start_pes(int count)                            \
    {                                                                        \
        ((void (*)(int))real_shmem(__func__))(count);                        \
    }

MPI_ENTRIES(MPI)
MPI_ENTRIES(PMPI)
SHMEM_ENTRIES()
SHMEM_ENTRIES(p)

/* AddressSanitizer's shared runtime would otherwise refuse to run behind a preloaded library. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
RS_EXPORTED const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}
