/* Faults of Open MPI 4 that give wrong bytes, and that our choice of its components would bring to
 * programs which do not meet them on its own transports. The guard stands in front of the
 * function where each can be mended. */
#include <stdlib.h>
#include <string.h>

#include "base/guard.h"
#include "base/log.h"
#include "guard/symbol.h"

/* The start of opal_class_t. */
struct class
{
    const char *name;
    void *parent, *construct, *destruct;
    int initialized, depth;
    void *constructors, *destructors;
    size_t size;
};

/* mca_pml_base_request_t is an ompi_request_t, this, a convertor, and then the next. */
struct request_head {
    int32_t complete, free_called, type;
    void *comm, *datatype;
};

struct request_tail {
    void *buffer;
    size_t count;
    int32_t peer, tag;
    void *process;
    uint64_t sequence;
};

/* Past a transport's eager size, pml ob1 points a buffered send's convertor at its copy, and never
 * back. A persistent send would then repeat its first bytes. That size is 64 KiB on Open MPI's own
 * TCP, but 4 KiB on btl ofi. */
static void rewind_to_buffer(char *request)
{
    const struct class *base = RS_NEXT(const struct class *, "ompi_request_t_class");
    const struct class *middle = RS_NEXT(const struct class *, "opal_convertor_t_class");
    const struct class *whole = RS_NEXT(const struct class *, "mca_pml_base_request_t_class");

    if (!base || !middle || !whole ||
        whole->size !=
            base->size + sizeof(struct request_head) + middle->size + sizeof(struct request_tail))
        return;

    struct request_head *head = (void *)(request + base->size);
    char *convertor = (char *)(head + 1);
    const struct request_tail *tail = (void *)(convertor + middle->size);

    RS_NEXT(int (*)(void *, void *, size_t, void *), "opal_convertor_prepare_for_send")
    (convertor, head->datatype, tail->count, tail->buffer);
}

RS_EXPORTED int mca_pml_base_bsend_request_fini(void *request)
{
    int result = RS_NEXT(int (*)(void *), __func__)(request);

    if (RS_NEXT(void *, "orte_init"))
        rewind_to_buffer(request);
    return result;
}

/* osc pt2pt accumulates into one contiguous run at the type's lower bound, where padding may be. It
 * is given a type whose bounds are those of its data. */
RS_EXPORTED int ompi_osc_base_process_op(void *target, void *source, size_t size, void *type,
                                         int count, void *op)
{
    typedef int bounds_of(void *, ptrdiff_t *, ptrdiff_t *);
    __typeof__(&ompi_osc_base_process_op) real = RS_NEXT(__typeof__(real), __func__);
    ptrdiff_t lower = 0, extent = 0, true_lower = 0, true_extent = 0;
    void *shifted;

    if (RS_NEXT(void *, "orte_init")) {
        RS_NEXT(bounds_of *, "PMPI_Type_get_extent")(type, &lower, &extent);
        RS_NEXT(bounds_of *, "PMPI_Type_get_true_extent")(type, &true_lower, &true_extent);
    }
    if (lower == true_lower)
        return real(target, source, size, type, count, op);

    int result = RS_NEXT(int (*)(void *, ptrdiff_t, ptrdiff_t, void **),
                         "PMPI_Type_create_resized")(type, true_lower, extent, &shifted);
    if (result)
        return result;
    RS_NEXT(int (*)(void **), "PMPI_Type_commit")(&shifted);
    result = real(target, source, size, shifted, count, op);
    RS_NEXT(int (*)(void **), "PMPI_Type_free")(&shifted);
    return result;
}

static bool spans_hosts(uintptr_t comm)
{
    enum { TYPE_SHARED = 0 };
    int (*size_of)(uintptr_t, int *) = RS_NEXT(__typeof__(size_of), "PMPI_Comm_size");
    int all = 0, here = 0;
    uintptr_t info, host;

    if (RS_NEXT(int (*)(uintptr_t *), "PMPI_Info_create")(&info))
        return false;

    int error = RS_NEXT(int (*)(uintptr_t, int, int, uintptr_t, uintptr_t *),
                        "PMPI_Comm_split_type")(comm, TYPE_SHARED, 0, info, &host);
    RS_NEXT(int (*)(uintptr_t *), "PMPI_Info_free")(&info);
    if (error)
        return false;
    size_of(comm, &all);
    size_of(host, &here);
    RS_NEXT(int (*)(uintptr_t *), "PMPI_Comm_free")(&host);
    return here < all;
}

/* osc rdma, which serves threads, deadlocks on a dynamic window that spans hosts. On TCP, Open MPI
 * alone refuses any window between hosts to threads, so this one stays refused. */
static bool would_deadlock(uintptr_t comm, int flavor)
{
    enum { FLAVOR_DYNAMIC = 3 };
    const char *components = getenv("OMPI_MCA_osc");

    return flavor == FLAVOR_DYNAMIC && components && strcmp(components, RS_ONE_SIDED_BY_RMA) == 0 &&
           spans_hosts(comm);
}

/* osc pt2pt answers a compare-and-swap by a blocking send, under a lock, and deadlocks unless that
 * send completes at once. On btl ofi it does so only if each send is followed by a poll. */
static void complete_sends_at_once(void)
{
    int *threshold = rs_open_mpi_parameter("btl", "ofi", "progress_threshold");

    if (threshold)
        *threshold = 0;
}

/* Every window begins here. The arguments are passed on as words, since version 5 has one fewer. */
RS_EXPORTED int ompi_osc_base_select(void *window, void *base, size_t size, uintptr_t unit,
                                     uintptr_t comm, uintptr_t info, uintptr_t flavor, void *model)
{
    enum { NOT_SUPPORTED = -8 };

    if (RS_NEXT(void *, "orte_init")) {
        if (would_deadlock(comm, (int)flavor)) {
            rs_say("Open MPI 4 has no dynamic window between hosts under MPI_THREAD_MULTIPLE");
            return NOT_SUPPORTED;
        }
        complete_sends_at_once();
    }
    return RS_NEXT(__typeof__(&ompi_osc_base_select), __func__)(window, base, size, unit, comm,
                                                                info, flavor, model);
}
