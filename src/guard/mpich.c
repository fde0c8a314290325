/* A fault of MPICH that gives wrong bytes, and only over libfabric: the request of an MPI_Rget into
 * a type with gaps completes before the data is unpacked. The guard finishes such a get at once.
 *
 * Arguments are passed on as whole words, which suits MPI_Rget and MPI_Rget_c in every ABI. */
#include "base/util.h"
#include "guard/symbol.h"

typedef uintptr_t word;

#define GET_PARAMETERS                                                             \
    void *origin, word count, word type, word rank, word place, word target_count, \
        word target_type, word window
#define GET_ARGUMENTS origin, count, type, rank, place, target_count, target_type, window

typedef int get_call(GET_PARAMETERS);
typedef int request_call(GET_PARAMETERS, void *request);

static bool has_gaps(word type)
{
    typedef int bounds_of(word, ptrdiff_t *, ptrdiff_t *);
    ptrdiff_t lower = 0, extent = 0, true_extent = 0;
    long long size = 0;

    RS_NEXT(int (*)(word, long long *), "PMPI_Type_size_x")(type, &size);
    RS_NEXT(bounds_of *, "PMPI_Type_get_extent")(type, &lower, &extent);
    RS_NEXT(bounds_of *, "PMPI_Type_get_true_extent")(type, &lower, &true_extent);
    return size != extent || size != true_extent;
}

/* A request-based get is legal only where a flush is. The request is that of an empty get. */
static int get(request_call *real, get_call *plain, GET_PARAMETERS, void *request)
{
    if (RS_NEXT(void *, "ompi_mpi_comm_world") || (int)rank < 0 || !has_gaps(type))
        return real(GET_ARGUMENTS, request);

    int error = plain(GET_ARGUMENTS);
    if (!error)
        error = RS_NEXT(int (*)(word, word), "PMPI_Win_flush_local")(rank, window);
    return error ? error : real(origin, 0, type, rank, place, 0, target_type, window, request);
}

#define ENTRY(name, plain)                                                                     \
    RS_EXPORTED int name(GET_PARAMETERS, void *request)                                        \
    {                                                                                          \
        return get(RS_NEXT(request_call *, #name), RS_NEXT(get_call *, #plain), GET_ARGUMENTS, \
                   request);                                                                   \
    }

ENTRY(MPI_Rget, PMPI_Get)
ENTRY(PMPI_Rget, PMPI_Get)
ENTRY(MPI_Rget_c, PMPI_Get_c)
ENTRY(PMPI_Rget_c, PMPI_Get_c)
