/* Groups: joining and leaving, and the queue of calls that each runs through. */
#include "coll/group.h"

#include "channel/connect/proof.h"

enum { CALLS_KEPT = 64 };

struct call {
    struct rs_list in_group;
    struct rs_collective collective;
    struct rs_queue *queue; /* where it holds a reservation, or NULL */
    uint64_t flags;
    void *context;
};

/* A group's ID comes from its members and from how often they have joined one, so they agree on it
 * without a word, and no frame of an old group can reach a new one. */
struct lineage {
    struct rs_list in_engine;
    uint64_t first_id, joins;
};

static struct call *first_call(const struct rs_collective_group *group)
{
    return rs_container_of(group->calls.next, struct call, in_group);
}

static void report(struct rs_engine *engine, struct call *call, int error, const char *text)
{
    if (call->queue && !engine->node.closing && (error || call->flags & FI_COMPLETION)) {
        struct rs_completion *completion = rs_complete(call->queue, call->context, FI_COLLECTIVE);
        if (error)
            rs_completion_fail(completion, error, text);
    } else if (call->queue) {
        rs_queue_unreserve(call->queue);
    }
    rs_counter_count(engine->counters[RS_COUNT_SEND], error);
}

/* Without a link, a member could go unnoticed; and whoever is awaited gets dialled. */
static void await_all(const struct rs_collective_group *group, bool awaited)
{
    for (uint32_t rank = 0; group->by_place && rank < group->size; rank++) {
        struct rs_peer *peer = group->members[rank].peer;

        if (rank == group->rank)
            continue;
        if (awaited) {
            peer->awaited++;
            rs_channel_await(&peer->channel);
        } else {
            peer->awaited--;
        }
    }
}

/* The one way that a call ends. */
static void end_call(struct rs_collective_group *group, int error, const char *text)
{
    struct call *call = rs_container_of(rs_list_pop(&group->calls), struct call, in_group);

    rs_steps_stop(group);
    rs_schedule_trim(&group->schedule);
    group->running = false;
    if (group->sequence == 0)
        await_all(group, false);
    if (group->sequence++ > 0)
        report(group->engine, call, error, text);
    else if (error != FI_ECANCELED)
        group->joined(group, error);
    rs_pool_put(&group->engine->collectives.calls, call);
}

static RS_COLD void fail_call(struct rs_collective_group *group)
{
    struct rs_scheduler *scheduler = group->engine->node.scheduler;
    char text[RS_LINE_SIZE];
    int error = rs_group_explain(group, text);

    if (!group->announced)
        scheduler->host->say(scheduler, text);
    group->announced = true;
    end_call(group, error, text);
}

static uint64_t signature_of(const struct rs_collective *collective)
{
    uint64_t shape = (uint64_t)collective->kind | (uint64_t)collective->type << 8 |
                     (uint64_t)collective->op << 16 | (uint64_t)collective->root << 32;

    return rs_mix(shape) ^ collective->size;
}

/* Members that disagree may have schedules in which no step would ever look at these frames. */
static void inspect_early_frames(struct rs_collective_group *group)
{
    rs_list_each(member, &group->engine->collectives.early) {
        const struct rs_coll_frame *coll_frame = &rs_early_entry(member)->coll_frame;
        if (coll_frame->group != group->id)
            continue;
        if (coll_frame->kind == RS_COLL_FRAME_BROKEN)
            rs_group_hear_failure(group, coll_frame);
        else if (coll_frame->sequence == group->sequence &&
                 coll_frame->signature != group->signature)
            rs_group_disagree(group, coll_frame->peer);
    }
}

static void begin_call(struct rs_collective_group *group)
{
    const struct rs_collective *collective = &first_call(group)->collective;

    group->running = true;
    group->signature = signature_of(collective);
    inspect_early_frames(group);
    if (!rs_schedule_plan(&group->schedule, collective, group->size, group->rank))
        rs_group_break(group, group->sequence, RS_FAILURE_NO_MEMORY, group->rank);
}

void rs_group_advance(struct rs_collective_group *group)
{
    const struct rs_schedule *schedule = &group->schedule;

    while (!rs_list_empty(&group->calls)) {
        if (group->sequence >= group->broken_from)
            fail_call(group);
        else if (!group->running)
            begin_call(group);
        else if (group->finished == schedule->count)
            end_call(group, 0, NULL);
        else if (group->finished < group->started && schedule->steps[group->finished].over)
            group->finished++;
        else if (group->started < schedule->count &&
                 schedule->steps[group->started].after <= group->finished)
            rs_step_start(group, &schedule->steps[group->started++]);
        else
            return;
    }
}

int rs_collective_post(struct rs_collective_group *group, const struct rs_collective *collective,
                       uint64_t flags, void *context)
{
    struct rs_engine *engine = group->engine;
    struct call *call = rs_pool_get(&engine->collectives.calls);

    if (!call)
        return -FI_ENOMEM;
    if (engine->send_queue && !rs_queue_reserve(engine->send_queue)) {
        rs_pool_put(&engine->collectives.calls, call);
        return -FI_ENOMEM;
    }
    *call = (struct call){
        .collective = *collective, .queue = engine->send_queue, .flags = flags, .context = context};
    rs_list_append(&group->calls, &call->in_group);
    rs_group_advance(group);
    return 0;
}

struct rs_collective_group *rs_collective_find(const struct rs_engine *engine, uint64_t id)
{
    rs_hash_each(member, &engine->collectives.by_id, id) {
        struct rs_collective_group *group =
            rs_hash_entry(member, struct rs_collective_group, by_id);
        if (group->id == id)
            return group;
    }
    return NULL;
}

/* The lineage in which an ID has been used, or would be the first. */
static struct lineage *find_lineage(const struct rs_collectives *collectives, uint64_t id)
{
    rs_list_each(member, &collectives->lineages) {
        struct lineage *lineage = rs_container_of(member, struct lineage, in_engine);
        if (id - lineage->first_id < lineage->joins)
            return lineage;
    }
    return NULL;
}

/* Not its addresses, which members may know differently, and which a successor takes over. */
static uint64_t name_of(const struct rs_peer *peer)
{
    uint8_t id[RS_ID_SIZE];
    uint64_t name = 0;

    rs_proof_id(rs_channel_card(&peer->channel), id);
    for (size_t i = 0; i < sizeof name; i++)
        name = name << 8 | id[i];
    return name;
}

static bool choose_id(struct rs_collectives *collectives, struct rs_collective_group *group)
{
    uint64_t first_id = group->size;

    for (uint32_t rank = 0; rank < group->size; rank++)
        first_id = rs_mix(first_id ^ name_of(group->members[rank].peer));
    first_id >>= 1;

    struct lineage *lineage = find_lineage(collectives, first_id);
    if (!lineage) {
        lineage = malloc(sizeof *lineage);
        if (!lineage)
            return false;
        *lineage = (struct lineage){.first_id = first_id};
        rs_list_append(&collectives->lineages, &lineage->in_engine);
    }
    group->id = lineage->first_id + lineage->joins++;
    return true;
}

int rs_collective_join(struct rs_engine *engine, struct rs_collective_group *group)
{
    struct rs_collectives *collectives = &engine->collectives;
    struct call *barrier = rs_pool_get(&collectives->calls);

    if (!barrier)
        return -FI_ENOMEM;
    if (!choose_id(collectives, group)) {
        rs_pool_put(&collectives->calls, barrier);
        return -FI_ENOMEM;
    }
    for (uint32_t rank = 0; rank < group->size; rank++) {
        group->members[rank].peer->references++;
        group->members[rank].era = group->members[rank].peer->era;
    }
    group->engine = engine;
    group->broken_from = UINT64_MAX;
    rs_list_append(&collectives->groups, &group->in_engine);
    rs_hash_insert(&collectives->by_id, &group->by_id, group->id);
    *barrier = (struct call){.collective.kind = FI_BARRIER};
    rs_list_init(&group->calls);
    rs_list_append(&group->calls, &barrier->in_group);
    await_all(group, true);
    rs_group_advance(group);
    return 0;
}

void rs_collective_leave(struct rs_collective_group *group)
{
    struct rs_engine *engine = group->engine;

    if (!engine)
        return;
    if (!engine->node.closing)
        rs_group_break(group, group->sequence,
                       rs_list_empty(&group->calls) ? RS_FAILURE_LEFT : RS_FAILURE_ABANDONED,
                       group->rank);
    while (!rs_list_empty(&group->calls))
        end_call(group, FI_ECANCELED, "the group was closed");
    rs_list_each(member, &engine->collectives.early)
        if (rs_early_entry(member)->coll_frame.group == group->id)
            rs_early_free(rs_early_entry(member));
    for (uint32_t rank = 0; rank < group->size; rank++)
        rs_peer_release(group->members[rank].peer);
    rs_schedule_clear(&group->schedule);
    rs_list_unlink(&group->in_engine);
    rs_hash_remove(&engine->collectives.by_id, &group->by_id);
    group->engine = NULL;
}

/* False if the frame must be kept for later. */
static bool deliver(struct rs_collective_group *group, const struct rs_coll_frame *coll_frame)
{
    bool taken = true;

    if (coll_frame->kind == RS_COLL_FRAME_BROKEN)
        rs_group_hear_failure(group, coll_frame);
    else if (coll_frame->kind == RS_COLL_FRAME_GONE)
        rs_group_hear_gone(group, coll_frame->peer);
    else if (coll_frame->sequence < group->sequence || coll_frame->sequence >= group->broken_from)
        return true;
    else if (coll_frame->sequence > group->sequence || !group->running)
        return false;
    else if (coll_frame->signature != group->signature)
        rs_group_disagree(group, coll_frame->peer);
    else
        taken = rs_steps_offer(group, coll_frame);
    if (taken)
        rs_group_advance(group);
    return taken;
}

const char *rs_on_collective(struct rs_peer *peer, unsigned flags, struct rs_reader *body)
{
    struct rs_coll_frame coll_frame = {.peer = peer};

    if (!rs_coll_frame_parse(&coll_frame, flags, body))
        return "it sent a malformed collective frame";

    struct rs_collective_group *group = rs_collective_find(peer->engine, coll_frame.group);
    bool joined = group || find_lineage(&peer->engine->collectives, coll_frame.group);

    if (!joined && coll_frame.kind == RS_COLL_FRAME_ASK)
        rs_group_disown(&coll_frame);
    if (!joined)
        return coll_frame.kind < RS_COLL_FRAME_ASK ? rs_early_keep(&coll_frame) : NULL;
    if (coll_frame.kind == RS_COLL_FRAME_ASK)
        rs_group_answer(group, &coll_frame);
    else if (group && !deliver(group, &coll_frame))
        return rs_early_keep(&coll_frame);
    return NULL;
}

static struct rs_collective_group *group_entry(struct rs_list *member)
{
    return rs_container_of(member, struct rs_collective_group, in_engine);
}

void rs_collectives_init(struct rs_collectives *collectives)
{
    rs_list_init(&collectives->groups);
    rs_hash_init(&collectives->by_id);
    rs_list_init(&collectives->lineages);
    rs_list_init(&collectives->early);
    rs_pool_init(&collectives->calls, sizeof(struct call), CALLS_KEPT);
}

void rs_collectives_discard(struct rs_engine *engine)
{
    struct rs_collectives *collectives = &engine->collectives;

    rs_list_each(member, &collectives->groups)
        rs_collective_leave(group_entry(member));
    rs_list_each(member, &collectives->early)
        rs_early_free(rs_early_entry(member));
    while (!rs_list_empty(&collectives->lineages))
        free(rs_container_of(rs_list_pop(&collectives->lineages), struct lineage, in_engine));
    rs_hash_clear(&collectives->by_id);
    rs_pool_empty(&collectives->calls);
}

/* Steps that have not started find out for themselves: the peer may have done its part. */
void rs_collectives_lose(struct rs_peer *peer)
{
    rs_list_each(member, &peer->engine->collectives.groups) {
        struct rs_collective_group *group = group_entry(member);
        const struct rs_step *step = rs_steps_awaiting(group, peer);
        if (step) {
            rs_group_break(group, group->sequence, RS_FAILURE_LOST, step->member);
            rs_group_advance(group);
        }
    }
}

void rs_collectives_link(struct rs_peer *peer)
{
    peer->early.links++;
    rs_list_each(member, &peer->engine->collectives.groups) {
        const struct rs_step *step = rs_steps_awaiting(group_entry(member), peer);
        if (step)
            rs_group_ask(group_entry(member), step->member);
    }
}
