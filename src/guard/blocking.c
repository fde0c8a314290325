/* Calls in which Open MPI waits for other ranks in a loop of its own. Our PML sees only polls
 * there, and may nap only if it knows that the caller has nothing else to do. */
#include "base/guard.h"
#include "guard/symbol.h"

static unsigned begin(void)
{
    static atomic_uint calls;

    return atomic_exchange(&ripstop_guard.blocking_call, atomic_fetch_add(&calls, 2) + 1);
}

static int end(unsigned before, int result)
{
    atomic_store(&ripstop_guard.blocking_call, before);
    return result;
}

/* The first thing that every new communicator waits for. */
RS_EXPORTED int ompi_comm_nextcid(void *made, void *comm, void *bridge, const void *first,
                                  const void *second, bool sends_first, int mode)
{
    unsigned before = begin();

    return end(before, RS_NEXT(__typeof__(&ompi_comm_nextcid),
                               __func__)(made, comm, bridge, first, second, sends_first, mode));
}
