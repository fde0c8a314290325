/* Running a schedule to its end, by the PML's messages and on the host's segment. */
#include "front/ompi/coll/team.h"

/* Open MPI's own collectives count down from -1, and stop short of it. */
#define TAG INT32_MIN

/* A stamp comes sooner than a poll ends, so a wait mostly looks and only now and then polls. */
enum { LOOKS_PER_POLL = 512 };

/* To learn whether a member is alive takes a link to it, which a short wait is not worth. */
#define SUSPICION (500 * RS_MILLISECOND)

int rs_team_fail(struct rs_team *team, int error)
{
    if (team->host.shared)
        rs_host_break(&team->host);
    return team->error = error;
}

int rs_team_send(struct rs_team *team, uint32_t to, const void *bytes, size_t size)
{
    return rs_pml_send(bytes, size, rs_ompi.byte, (int)to, TAG, RS_OMPI_STANDARD, team->handle);
}

int rs_team_receive(struct rs_team *team, uint32_t from, void *bytes, size_t size)
{
    return rs_pml_recv(bytes, size, rs_ompi.byte, (int)from, TAG, team->handle, NULL);
}

/* A probe fails if its source has. Nothing is ever sent under this tag. */
static int ask_after(const struct rs_team *team, uint32_t index)
{
    struct rs_place place = {team->layout->places[team->rank].host, index};

    return rs_pml_iprobe((int)rs_layout_rank_at(team->layout, place), TAG + 1, team->handle,
                         &(int){0}, NULL);
}

/* The member may have died, or given up. If it had stamped first, the next look goes on. */
static RS_COLD int attend_to_delay(const struct rs_team *team, rs_time waited)
{
    int error = waited >= SUSPICION ? ask_after(team, team->host.awaited) : 0;

    rs_host_ask_to_be_woken(&team->host);
    return error || !rs_host_is_broken(&team->host) ? error : RS_MPI_ERR_OTHER;
}

static RS_NOINLINE int await_host(struct rs_team *team, const struct rs_host_op *op,
                                  enum rs_host_outcome *outcome)
{
    struct rs_host *host = &team->host;
    unsigned period = rs_worker_is_crowded(rs_rank.worker) ? 1 : LOOKS_PER_POLL;
    struct rs_patience patience = {0};
    int error = 0;

    while (*outcome == RS_HOST_WAITING && !error) {
        uint64_t round = host->round;

        if (!rs_host_watch(host, period)) {
            if (rs_unlikely(patience.waited >= RS_PATIENCE_BEFORE_NAPS / 2))
                error = attend_to_delay(team, patience.waited);
            if (!error)
                rs_pml_wait_step(&patience);
        }
        *outcome = rs_host_advance(host, op);
        if (host->round != round)
            patience = (struct rs_patience){0};
    }
    return *outcome == RS_HOST_WAITING ? error : 0;
}

RS_HOT int rs_team_run_on_host(struct rs_team *team, const struct rs_host_op *op)
{
    enum rs_host_outcome outcome = rs_host_advance(&team->host, op);
    int error = 0;

    rs_pml_keep_up();
    if (outcome == RS_HOST_WAITING)
        error = await_host(team, op, &outcome);
    if (rs_unlikely(error || outcome == RS_HOST_DISAGREED))
        return rs_team_fail(team, error ? error : RS_MPI_ERR_TRUNCATE);
    return 0;
}

static char *landing_of(const struct rs_team *team, const struct rs_step *step)
{
    return step->landing || !step->source ? step->landing : team->landing;
}

static int start_receive(struct rs_team *team, struct rs_step *step,
                         struct rs_ompi_request **request)
{
    if (step->source && !step->landing && !team->landing) {
        team->landing = malloc(RS_COLLECTIVE_EAGER_SIZE);
        if (!team->landing)
            return RS_MPI_ERR_NO_MEM;
    }
    return rs_pml_irecv(landing_of(team, step), step->size, rs_ompi.byte, (int)step->member, TAG,
                        team->handle, request);
}

static int start(struct rs_team *team, struct rs_step *step)
{
    struct rs_ompi_request *request = NULL;
    int error = 0;

    if (step->kind == RS_STEP_HOST)
        error = rs_team_run_on_host(team, &team->schedule.host_ops[step->member]);
    else if (step->kind == RS_STEP_SEND)
        error = rs_pml_isend(step->source, step->size, rs_ompi.byte, (int)step->member, TAG,
                             RS_OMPI_STANDARD, team->handle, &request);
    else if (step->kind == RS_STEP_RECEIVE)
        error = start_receive(team, step, &request);
    else if (step->size > 0 && step->target != step->source)
        memmove(step->target, step->source, step->size);
    step->foreign_request = request == rs_ompi.done_request ? NULL : request;
    return error;
}

static int finish(const struct rs_team *team, struct rs_step *step)
{
    struct rs_ompi_request *request = step->foreign_request;
    struct rs_ompi_status status;

    if (!request)
        return 0;

    int error = rs_pml_wait(&request, &status);
    if (error)
        request->free(&request);
    if (error || step->kind != RS_STEP_RECEIVE || !step->source)
        return error;
    if (status.size != step->size)
        return RS_MPI_ERR_TRUNCATE;

    const char *arrived = landing_of(team, step);
    team->schedule.reducer(step->target, step->arrival_left ? arrived : step->source,
                           step->arrival_left ? step->source : arrived, step->size);
    return 0;
}

/* A receive that has matched ends by itself. A send may never, so it keeps the scratch memory. */
static RS_COLD void give_up(struct rs_step *step)
{
    struct rs_ompi_request *request = step->foreign_request;

    if (!request)
        return;
    request->cancel(request, true);
    if (step->kind == RS_STEP_SEND)
        rs_pml_forget(request);
    else if (rs_pml_wait(&request, NULL))
        request->free(&request);
}

static int run_steps(struct rs_team *team)
{
    struct rs_step *steps = team->schedule.steps;
    size_t count = team->schedule.count, started = 0, finished = 0;
    int error = 0;

    while (finished < count && !error) {
        if (started < count && steps[started].after <= finished)
            error = start(team, &steps[started++]);
        else
            error = finish(team, &steps[finished++]);
    }
    if (!error)
        return 0;
    while (finished < started)
        give_up(&steps[finished++]);
    return rs_team_fail(team, error);
}

int rs_team_run(struct rs_team *team, const struct rs_collective *call)
{
    if (rs_unlikely(!team->formed) && !rs_collective_is_pairwise(call))
        rs_team_form(team);
    if (rs_unlikely(team->error))
        return team->error;
    if (!rs_schedule_plan(&team->schedule, call, team->members, team->rank))
        return rs_team_fail(team, RS_MPI_ERR_NO_MEM);

    int error = run_steps(team);
    if (!error)
        rs_schedule_trim(&team->schedule);
    /* Others wait for our last sends, and the program may now compute for long. */
    if (rs_rank.threaded || rs_rank.has_sent)
        rs_pml_flush();
    return error;
}
