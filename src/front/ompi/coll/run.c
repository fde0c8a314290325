/* Running a schedule to its end, by the PML's messages and on the host's segment. */
#include "front/ompi/coll/team.h"

/* Open MPI's own tags count down from -1, and stop short of these. Each kind of call has its own,
 * so that what a wrong call leaves behind does not reach the others. */
enum { SILENT_TAG = INT32_MIN, FORMING_TAG, FIRST_CALL_TAG };

/* A stamp comes sooner than a poll ends, so a wait mostly looks and only now and then polls. */
enum { LOOKS_PER_POLL = 512, POLLS_PER_CLOCK = 16 };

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
    return rs_pml_send(bytes, size, rs_ompi.byte, (int)to, FORMING_TAG, RS_OMPI_STANDARD,
                       team->handle);
}

int rs_team_receive(struct rs_team *team, uint32_t from, void *bytes, size_t size)
{
    return rs_pml_recv(bytes, size, rs_ompi.byte, (int)from, FORMING_TAG, team->handle, NULL);
}

/* A probe fails if its source has. */
static int ask_after(struct rs_team *team, uint32_t index)
{
    struct rs_place place = {team->layout->places[team->rank].host, index};
    int rank = (int)rs_layout_rank_at(team->layout, place);
    int error = rs_pml_iprobe(rank, SILENT_TAG, team->handle, &(int){0}, NULL);

    atomic_store(&team->awaited, rs_comm_known_peer(rs_comm_of(team->handle), rank));
    return error;
}

/* The member may have died or given up. Other traffic resets a caller's patience, so this keeps a
 * time of its own. */
static RS_COLD int attend_to_delay(struct rs_team *team, rs_time *since)
{
    rs_time now = rs_now();

    if (!*since)
        *since = now;
    if (now - *since < RS_PATIENCE_BEFORE_NAPS / 2)
        return 0;
    rs_host_ask_to_be_woken(&team->host);

    int error = now - *since >= SUSPICION ? ask_after(team, team->host.awaited) : 0;
    if (!error && rs_host_is_broken(&team->host))
        error = RS_MPI_ERR_OTHER;
    /* It may have done its part first. */
    return rs_host_watch(&team->host, 1) ? 0 : error;
}

/* Until the stamp that the host waits for has come. */
static int await_stamp(struct rs_team *team)
{
    unsigned looks = rs_worker_is_crowded(rs_rank.worker) ? 1 : LOOKS_PER_POLL;
    struct rs_patience patience = {0};
    rs_time since = 0;

    for (unsigned polls = 1; !rs_host_watch(&team->host, looks); polls++) {
        int error =
            patience.waited || polls % POLLS_PER_CLOCK == 0 ? attend_to_delay(team, &since) : 0;

        if (rs_unlikely(error))
            return error;
        rs_pml_wait_step(&patience);
    }
    atomic_store_explicit(&team->awaited, NULL, memory_order_relaxed);
    return 0;
}

int rs_team_run_on_host(struct rs_team *team, const struct rs_host_op *op)
{
    enum rs_host_outcome outcome = rs_host_advance(&team->host, op);

    rs_pml_keep_up();
    for (; outcome == RS_HOST_WAITING; outcome = rs_host_advance(&team->host, op)) {
        int error = await_stamp(team);

        if (rs_unlikely(error))
            return rs_team_fail(team, error);
    }
    if (rs_unlikely(outcome == RS_HOST_DISAGREED))
        rs_team_fail(team, RS_MPI_ERR_TRUNCATE);
    return outcome == RS_HOST_OVER ? 0 : RS_MPI_ERR_TRUNCATE;
}

static int start(struct rs_team *team, struct rs_step *step, int tag)
{
    struct rs_ompi_request *request = NULL;
    int error = 0;

    if (step->kind == RS_STEP_HOST)
        error = rs_team_run_on_host(team, &team->schedule.host_ops[step->member]);
    else if (step->kind == RS_STEP_SEND)
        error = rs_pml_isend(step->source, step->size, rs_ompi.byte, (int)step->member, tag,
                             RS_OMPI_STANDARD, team->handle, &request);
    else if (step->kind == RS_STEP_RECEIVE)
        error = rs_pml_irecv(step->landing, step->size, rs_ompi.byte, (int)step->member, tag,
                             team->handle, &request);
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
    if (error || step->kind != RS_STEP_RECEIVE)
        return error;
    /* Fewer bytes are harmless where they stay, but would be misplaced if we passed them on. */
    if (status.size != step->size &&
        (step->source || rs_schedule_owns(&team->schedule, step->target)))
        return RS_MPI_ERR_TRUNCATE;
    if (!step->source)
        return 0;

    const char *arrived = step->landing;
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

/* A truncation leaves the members in step, so the call goes on to its end. */
static int run_steps(struct rs_team *team, int tag)
{
    struct rs_step *steps = team->schedule.steps;
    size_t count = team->schedule.count, started = 0, finished = 0;
    int outcome = 0;

    while (finished < count && !team->error) {
        int error = started < count && steps[started].after <= finished
                        ? start(team, &steps[started++], tag)
                        : finish(team, &steps[finished++]);

        if (rs_unlikely(error))
            outcome = error == RS_MPI_ERR_TRUNCATE ? error : rs_team_fail(team, error);
    }
    while (finished < started)
        give_up(&steps[finished++]);
    return outcome;
}

RS_INLINE int run(struct rs_team *team, const struct rs_collective *call)
{
    if (rs_unlikely(!team->formed))
        rs_team_consider_forming(team, call);
    if (rs_unlikely(team->error))
        return team->error;
    if (!rs_schedule_plan(&team->schedule, call, team->members, team->rank))
        return rs_team_fail(team, RS_MPI_ERR_NO_MEM);

    int error =
        run_steps(team, FIRST_CALL_TAG + 2 * (int)call->kind + rs_collective_is_pairwise(call));
    if (!team->error)
        rs_team_trim(team);
    /* Others wait for our last sends, and the program may now compute for long. */
    if (rs_rank.threaded || rs_rank.has_sent)
        rs_pml_flush();
    return error;
}

int rs_team_run(struct rs_team *team, const struct rs_collective *call)
{
    uint64_t calls = rs_team_enter(team, call->kind);
    int error = run(team, call);

    rs_team_leave(team, calls);
    return error;
}

RS_COLD int rs_team_run_part(struct rs_team *team, const struct rs_collective *call)
{
    return run(team, call);
}
