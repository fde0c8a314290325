/* Groups: joining and leaving, and the queue of calls that each runs through. */
#include "coll/group.h"

#include "channel/connect/lookup.h"
#include "channel/connect/proof.h"
#include "channel/describe.h"

enum { CALLS_KEPT = 64, SCRATCH_KEPT = 4 * RS_MIB };

struct queued_call {
    struct rs_list in_group;
    struct rs_collective collective;
    struct rs_queue *queue; /* where it holds a reservation, or NULL */
    uint64_t flags;
    void *context;
};

/* A group's ID comes from its members and from how often they have joined one, so they agree on it
 * without a word, and no message of an old group can reach a new one. */
struct join_history {
    struct rs_list in_engine;
    uint64_t first_id, joins;
};

static struct queued_call *first_call(const struct rs_collective_group *group)
{
    return rs_container_of(group->calls.next, struct queued_call, in_group);
}

static void report(struct rs_engine *engine, struct queued_call *call, int error, const char *text)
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
    for (uint32_t rank = 0; group->by_ip_port && rank < group->size; rank++) {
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
    struct queued_call *call =
        rs_container_of(rs_list_pop(&group->calls), struct queued_call, in_group);

    rs_steps_stop(group);
    if (rs_schedule_size(&group->schedule) > SCRATCH_KEPT)
        rs_schedule_clear(&group->schedule);
    group->running = false;
    if (group->sequence == 0)
        await_all(group, false);
    /* Any member may now go without taking what we sent it, and our close would wait for that. */
    for (uint32_t rank = 0; error && rank < group->size; rank++)
        rs_channel_suspect(&group->members[rank].peer->channel);
    if (group->sequence++ > 0)
        report(group->engine, call, error, text);
    else if (error != FI_ECANCELED)
        group->joined(group, error);
    rs_pool_put(&rs_collectives_of(group->engine)->calls, call);
}

static RS_COLD void fail_call(struct rs_collective_group *group)
{
    struct rs_scheduler *scheduler = group->engine->node.scheduler;
    char text[RS_LINE_SIZE];
    int error = rs_group_explain(group, text);

    if (!group->announced)
        scheduler->host->say(scheduler, text);
    group->announced = true;
    rs_group_drop_unexpected(group);
    end_call(group, error, text);
}

/* The low byte is that of the call's number. */
static uint64_t signature_of(const struct rs_collective *collective, uint64_t sequence)
{
    uint64_t shape = (uint64_t)collective->kind | (uint64_t)collective->type << 8 |
                     (uint64_t)collective->op << 16 | (uint64_t)collective->root << 32;

    return (rs_mix(shape) ^ collective->size) << 8 | (uint8_t)sequence;
}

static void begin_call(struct rs_collective_group *group)
{
    const struct rs_collective *collective = &first_call(group)->collective;

    assert(group->started == 0 && group->finished == 0);
    group->running = true;
    group->signature = signature_of(collective, group->sequence);
    rs_group_inspect_unexpected(group);
    if (!rs_schedule_plan(&group->schedule, collective, group->size, group->rank))
        rs_group_break(group, group->sequence, RS_FAILURE_NO_MEMORY, group->rank);
}

void rs_group_advance(struct rs_collective_group *group)
{
    const struct rs_schedule *schedule = &group->schedule;

    while (!rs_list_empty(&group->calls)) {
        assert(group->finished <= group->started && group->started <= schedule->count);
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
    struct queued_call *call = rs_pool_get(&rs_collectives_of(engine)->calls);

    if (!call)
        return -FI_ENOMEM;
    if (engine->send_queue && !rs_queue_reserve(engine->send_queue)) {
        rs_pool_put(&rs_collectives_of(engine)->calls, call);
        return -FI_ENOMEM;
    }
    *call = (struct queued_call){
        .collective = *collective, .queue = engine->send_queue, .flags = flags, .context = context};
    rs_list_append(&group->calls, &call->in_group);
    rs_group_advance(group);
    return 0;
}

struct rs_collective_group *rs_collective_find(const struct rs_engine *engine, uint64_t id)
{
    rs_hash_each(member, &rs_collectives_of(engine)->by_id, id) {
        struct rs_collective_group *group =
            rs_hash_entry(member, struct rs_collective_group, by_id);
        if (group->id == id)
            return group;
    }
    return NULL;
}

/* The history in which an ID has been used, or would be the first. */
static struct join_history *find_history(const struct rs_collectives *collectives, uint64_t id)
{
    rs_list_each(member, &collectives->histories) {
        struct join_history *history = rs_container_of(member, struct join_history, in_engine);
        if (id - history->first_id < history->joins)
            return history;
    }
    return NULL;
}

bool rs_group_was_joined(const struct rs_engine *engine, uint64_t id)
{
    return find_history(rs_collectives_of(engine), id);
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
    /* It must fit in a tag, with room to count the joins. */
    first_id >>= RS_COLL_KIND_BITS + 1;

    struct join_history *history = find_history(collectives, first_id);
    if (!history) {
        history = malloc(sizeof *history);
        if (!history)
            return false;
        *history = (struct join_history){.first_id = first_id};
        rs_list_append(&collectives->histories, &history->in_engine);
    }
    group->id = history->first_id + history->joins++;
    return true;
}

int rs_collective_join(struct rs_engine *engine, struct rs_collective_group *group)
{
    struct rs_collectives *collectives = rs_collectives_of(engine);
    struct queued_call *barrier = rs_pool_get(&collectives->calls);

    assert(!group->engine && group->rank < group->size);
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
    group->schedule.synchronous = true;
    group->broken_from = UINT64_MAX;
    rs_list_append(&collectives->groups, &group->in_engine);
    rs_hash_insert(&collectives->by_id, &group->by_id, group->id);
    *barrier = (struct queued_call){.collective.kind = FI_BARRIER};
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
    rs_group_drop_unexpected(group);
    for (uint32_t rank = 0; rank < group->size; rank++)
        rs_peer_release(group->members[rank].peer);
    rs_schedule_clear(&group->schedule);
    rs_list_unlink(&group->in_engine);
    rs_hash_remove(&rs_collectives_of(engine)->by_id, &group->by_id);
    group->engine = NULL;
}

static struct rs_collective_group *group_entry(struct rs_list *member)
{
    return rs_container_of(member, struct rs_collective_group, in_engine);
}

static void peer_lost(struct rs_peer *peer)
{
    rs_list_each(member, &rs_collectives_of(peer->engine)->groups) {
        rs_steps_lose(group_entry(member), peer);
        rs_group_advance(group_entry(member));
    }
}

static void peer_linked(struct rs_peer *peer)
{
    rs_list_each(member, &rs_collectives_of(peer->engine)->groups) {
        const struct rs_step *step = rs_steps_awaiting(group_entry(member), peer);
        if (step)
            rs_group_ask(group_entry(member), step->member);
    }
}

static void describe(struct rs_json *json, const struct rs_engine *engine)
{
    static const char *const names[] = {
        [FI_BARRIER] = "barrier",     [FI_BROADCAST] = "broadcast",
        [FI_ALLTOALL] = "alltoall",   [FI_ALLREDUCE] = "allreduce",
        [FI_ALLGATHER] = "allgather", [FI_REDUCE_SCATTER] = "reduce_scatter",
        [FI_REDUCE] = "reduce",       [FI_SCATTER] = "scatter",
        [FI_GATHER] = "gather",
    };

    rs_list_each(member, &rs_collectives_of(engine)->groups) {
        const struct rs_collective_group *group = group_entry(member);
        const struct rs_step *step = rs_steps_awaiting(group, NULL);

        if (!step)
            continue;
        rs_json_open(json, NULL, '{');
        rs_json_text(json, "call", group->sequence ? names[group->schedule.call.kind] : "join");
        rs_json_number(json, "number", group->sequence);
        rs_json_number(json, "members", group->size);
        rs_json_number(json, "awaited_member", step->member);
        rs_describe_name(json, &group->members[step->member].peer->channel);
        rs_json_close(json, '}');
    }
}

static void detach(struct rs_engine *engine)
{
    struct rs_collectives *collectives = rs_collectives_of(engine);

    rs_list_each(member, &collectives->groups)
        rs_collective_leave(group_entry(member));
    rs_steps_free_requests(collectives);
    while (!rs_list_empty(&collectives->histories))
        free(rs_container_of(rs_list_pop(&collectives->histories), struct join_history, in_engine));
    rs_hash_clear(&collectives->by_id);
    rs_pool_empty(&collectives->calls);
    engine->upper = NULL;
}

void rs_collectives_attach(struct rs_collectives *collectives, struct rs_engine *engine)
{
    collectives->upper =
        (struct rs_upper_layer){rs_coll_arrived, peer_linked, peer_lost, describe, detach};
    rs_list_init(&collectives->groups);
    rs_hash_init(&collectives->by_id);
    rs_list_init(&collectives->histories);
    rs_list_init(&collectives->requests);
    rs_pool_init(&collectives->calls, sizeof(struct queued_call), CALLS_KEPT);
    engine->upper = &collectives->upper;
}
