#include "guard/blocking.h"

#include "base/guard.h"
#include "guard/symbol.h"

static _Thread_local unsigned calls, current;

unsigned rs_blocking_call(void)
{
    return current;
}

static unsigned begin(void)
{
    unsigned before = current;

    atomic_fetch_add(&ripstop_guard.blocked_threads, 1);
    current = 2 * calls++ + 1;
    return before;
}

static int end(unsigned before, int result)
{
    atomic_fetch_sub(&ripstop_guard.blocked_threads, 1);
    current = before;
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
