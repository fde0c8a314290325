/* Forming a team. If any member cannot have its segment, none uses one. */
#include "front/ompi/coll/team.h"

#include "base/os/fd.h"

/* Of a process. Programs make thousands of communicators, and use a few. */
enum { SEGMENTS_MOST = 64, KEPT_MOST = 16 * RS_MIB, KEPT_IN_ANY_CASE = 4 * RS_KIB };

/* Forming takes as long as tens of small calls, and many communicators make only one or two. */
enum { EARLY_CALLS_MOST = 16, EARLY_SIZE_MOST = 256 * RS_KIB };

static atomic_uint segments;
static atomic_size_t kept;

struct rs_team *rs_team_new(struct rs_ompi_comm *handle)
{
    struct rs_team *team = calloc(1, sizeof *team);

    if (!team)
        return NULL;
    team->handle = handle;
    team->schedule.needs_landings = true;
    team->members = (uint32_t)rs_comm_of(handle)->size;
    team->rank = (uint32_t)rs_comm_of(handle)->rank;
    team->communicator = (uint32_t)(rs_comm_of(handle)->context >> 32);
    rs_census_add(team);
    return team;
}

static void drop_layout(struct rs_team *team)
{
    if (team->host.shared) {
        rs_segment_unmap(team->host.shared, rs_host_segment_size(team->host.members));
        atomic_fetch_sub(&segments, 1);
    }
    team->host = (struct rs_host){0};
    free(team->layout);
    team->layout = NULL;
}

void rs_team_free(struct rs_team *team)
{
    if (!team)
        return;
    rs_census_remove(team);
    drop_layout(team);
    rs_schedule_clear(&team->schedule);
    atomic_fetch_sub(&kept, team->kept);
    free(team);
}

void rs_team_trim(struct rs_team *team)
{
    size_t size = rs_schedule_size(&team->schedule);

    if (size <= KEPT_IN_ANY_CASE)
        size = 0;
    if (size == team->kept)
        return;
    if (size > 0 && atomic_load(&kept) - team->kept + size > KEPT_MOST) {
        rs_schedule_clear(&team->schedule);
        size = 0;
    }
    atomic_fetch_add(&kept, size - team->kept);
    team->kept = size;
}

static uint64_t own_identity(void)
{
    static _Atomic uint64_t known;

    if (!atomic_load(&known))
        atomic_store(&known, rs_host_identity(rs_rank.worker));
    return atomic_load(&segments) < SEGMENTS_MOST ? atomic_load(&known) : 0;
}

static int find_layout(struct rs_team *team)
{
    uint64_t *identities = calloc(team->members, sizeof *identities);
    uint64_t own = own_identity();
    int error =
        !identities
            ? RS_MPI_ERR_NO_MEM
            : rs_team_run_part(team, &(struct rs_collective){FI_ALLGATHER, .size = sizeof own,
                                                             .input = (char *)&own,
                                                             .result = (char *)identities});

    team->layout = error ? NULL : rs_layout_new(identities, team->members);
    free(identities);
    return error || team->layout ? error : RS_MPI_ERR_NO_MEM;
}

static void wake(uint64_t name)
{
    rs_waker_wake(rs_rank.waker, name);
}

/* Down a binomial tree, so that a crowded host needs few links for it. */
static int pass_ticket(struct rs_team *team, struct rs_place own, struct rs_segment_ticket *ticket)
{
    uint32_t locals = rs_layout_size_of(team->layout, own.host);
    const uint32_t *ranks = &team->layout->order[team->layout->first[own.host]];
    uint32_t lowest_bit = own.index & -own.index;
    int error = own.index > 0
                    ? rs_team_receive(team, ranks[own.index - lowest_bit], ticket, sizeof *ticket)
                    : 0;

    for (uint32_t bit = 1; !error && bit != lowest_bit && own.index + bit < locals; bit *= 2)
        error = rs_team_send(team, ranks[own.index + bit], ticket, sizeof *ticket);
    return error;
}

/* `ticket` stays open at its maker. */
static int map_segment(struct rs_team *team, struct rs_segment_ticket *ticket, uint8_t *mapped)
{
    struct rs_place own = team->layout->places[team->rank];
    uint32_t locals = rs_layout_size_of(team->layout, own.host);
    size_t size = rs_host_segment_size(locals);

    *mapped = locals == 1;
    if (locals == 1)
        return 0;

    void *memory = own.index == 0 ? rs_segment_make(size, ticket) : NULL;
    struct rs_segment_ticket passed = *ticket;
    int error = pass_ticket(team, own, &passed);

    if (!error && own.index > 0)
        memory = rs_segment_open(size, &passed);
    if (memory) {
        atomic_fetch_add(&segments, 1);
        rs_host_init(&team->host, memory, locals, own.index, rs_waker_name(rs_rank.waker), wake);
    }
    *mapped = memory != NULL;
    return error;
}

static int share_segments(struct rs_team *team, uint8_t *all_mapped)
{
    struct rs_segment_ticket ticket = {.fd = -1};
    int error = map_segment(team, &ticket, all_mapped);

    if (!error)
        error =
            rs_team_run_part(team, &(struct rs_collective){FI_ALLREDUCE, FI_UINT8, FI_MIN,
                                                           .size = 1, .input = (char *)all_mapped,
                                                           .result = (char *)all_mapped});
    rs_fd_close(&ticket.fd);
    return error;
}

static void form(struct rs_team *team)
{
    uint8_t shares = false;

    team->formed = true;

    int error = find_layout(team);
    if (!error && team->layout->largest > 1 && team->layout->largest <= RS_HOST_MEMBERS_MOST)
        error = share_segments(team, &shares);
    if (error)
        rs_team_fail(team, error);
    if (error || !shares)
        drop_layout(team);
    rs_schedule_clear(&team->schedule);
    team->schedule.layout = team->layout;
}

/* Forming changes the order of operands, which must not change the result of a call that is made
 * again. */
static bool depends_on_order(const struct rs_team *team, const struct rs_collective *call)
{
    return call->type >= FI_FLOAT && team->members > 2;
}

static size_t size_of(const struct rs_team *team, const struct rs_collective *call)
{
    size_t size = call->kind == FI_ALLGATHER ? call->size * team->members : call->size;

    /* Large blocks go straight to their members. */
    if (call->kind == FI_GATHER || call->kind == FI_SCATTER || call->kind == FI_ALLTOALL)
        return 0;
    for (uint32_t rank = 0; call->kind == FI_ALLGATHER && call->blocks && rank < team->members;
         rank++)
        size += call->blocks[rank].size;
    return size;
}

RS_COLD void rs_team_consider_forming(struct rs_team *team, const struct rs_collective *call)
{
    if (!rs_collective_is_pairwise(call) &&
        (++team->early_calls > EARLY_CALLS_MOST || depends_on_order(team, call) ||
         size_of(team, call) > EARLY_SIZE_MOST))
        form(team);
}
