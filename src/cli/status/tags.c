/* What the 64 bits of a tag mean to each MPI. */
#include <stdlib.h>

#include "cli/status/status.h"

/* Both keep the program's tag here. */
#define PROGRAM_TAG UINT64_C(0x7fffffff)

/* Above it the PML has the sign, which marks Open MPI's own traffic, and the communicator. */
enum { PML_SIGN_SHIFT = 31, PML_COMMUNICATOR_SHIFT = 32 };

/* MPICH has a context, whose lowest bit marks collectives, and whose next three number the helpers
 * of a communicator. Above that are three bits for protocols of its own. */
enum {
    MPICH_CONTEXT_SHIFT = 31,
    MPICH_COMMUNICATOR_SHIFT = 35,
    MPICH_COMMUNICATOR_MASK = 0xffff,
    MPICH_PROTOCOL_SHIFT = 51,
    MPICH_PROTOCOL_MASK = 7,
};

#define UNNAMED_COLLECTIVE "a collective"

static uint64_t bits_of(const json_t *entry, const char *key)
{
    return strtoull(rs_status_text(entry, key), NULL, 16);
}

static void set_program_tag(json_t *entry)
{
    json_object_set_new(entry, "mpi_tag",
                        bits_of(entry, "ignore") & PROGRAM_TAG
                            ? json_null()
                            : json_integer((json_int_t)(bits_of(entry, "tag") & PROGRAM_TAG)));
}

static const char *running_on(const json_t *endpoint, json_int_t communicator)
{
    const json_t *call;

    rs_json_each(call, json_object_get(endpoint, "mpi_collectives"))
        if (rs_report_number(call, "communicator") == communicator)
            return rs_status_text(call, "collective");
    return UNNAMED_COLLECTIVE;
}

/* `poster` is the endpoint if the entry is a receive. A message may be of a later call. */
static void decode_for_pml(json_t *entry, const json_t *poster)
{
    uint64_t tag = bits_of(entry, "tag");
    json_int_t communicator = (json_int_t)(tag >> PML_COMMUNICATOR_SHIFT);

    json_object_set_new(entry, "communicator", json_integer(communicator));
    if (tag >> PML_SIGN_SHIFT & 1)
        json_object_set_new(entry, "collective", json_string(running_on(poster, communicator)));
    else
        set_program_tag(entry);
}

static const char *mpich_collective(uint64_t tag)
{
    static const char *const names[] = {
        [1] = "MPI_Barrier",         [2] = "MPI_Bcast",      [3] = "MPI_Gather",
        [4] = "MPI_Gatherv",         [5] = "MPI_Scatter",    [6] = "MPI_Scatterv",
        [7] = "MPI_Allgather",       [8] = "MPI_Allgatherv", [9] = "MPI_Alltoall",
        [10] = "MPI_Alltoallv",      [11] = "MPI_Reduce",    [14] = "MPI_Allreduce",
        [17] = "MPI_Reduce_scatter", [20] = "MPI_Scan",      [24] = "MPI_Exscan",
    };

    return tag < rs_countof(names) && names[tag] ? names[tag] : UNNAMED_COLLECTIVE;
}

static void decode_for_mpich(json_t *entry)
{
    uint64_t tag = bits_of(entry, "tag");

    json_object_set_new(
        entry, "communicator",
        json_integer((json_int_t)(tag >> MPICH_COMMUNICATOR_SHIFT & MPICH_COMMUNICATOR_MASK)));
    if (tag >> MPICH_CONTEXT_SHIFT & 1)
        json_object_set_new(entry, "collective", json_string(mpich_collective(tag & PROGRAM_TAG)));
    else if (tag >> MPICH_PROTOCOL_SHIFT & MPICH_PROTOCOL_MASK)
        json_object_set_new(entry, "acknowledgement", json_true());
    else
        set_program_tag(entry);
}

static void decode_queue(const json_t *endpoint, const char *queue, const json_t *poster)
{
    json_t *entry;

    rs_json_each(entry, rs_status_oldest(endpoint, queue)) {
        if (!json_object_get(entry, "tag"))
            continue;
        if (rs_report_holds(endpoint, "pml"))
            decode_for_pml(entry, poster);
        else
            decode_for_mpich(entry);
    }
}

/* Open MPI sends nothing tagged through the provider, so in an MPI job that is MPICH's. */
void rs_status_decode_tags(json_t *process)
{
    const json_t *endpoint;

    rs_json_each(endpoint, json_object_get(process, "endpoints")) {
        if (!rs_report_holds(endpoint, "pml") && !rs_report_holds(process, "mpi_job"))
            continue;
        decode_queue(endpoint, "receives", endpoint);
        decode_queue(endpoint, "unexpected", NULL);
    }
}
