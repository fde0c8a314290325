/* Running one step. A small send is one DATA frame. A large receive says READY, the bytes move as
 * a transfer, and DONE gives the sender its buffer back. */
#include "coll/group.h"

struct rs_flight {
    struct rs_transfer transfer;
    struct rs_collective_group *group;
    struct rs_step *step;
};

static struct rs_peer *peer_of(const struct rs_collective_group *group, const struct rs_step *step)
{
    return group->members[step->member].peer;
}

static bool is_small(const struct rs_step *step)
{
    return step->size <= RS_STEP_EAGER_SIZE;
}

static void tell(const struct rs_collective_group *group, const struct rs_step *step,
                 struct rs_coll_frame coll_frame)
{
    coll_frame.peer = peer_of(group, step);
    coll_frame.group = group->id;
    coll_frame.sequence = group->sequence;
    coll_frame.signature = group->signature;
    rs_coll_frame_send(&coll_frame);
}

/* For a step that has waited for its peer. */
static void end_step(const struct rs_collective_group *group, struct rs_step *step)
{
    if (step->flight) {
        rs_transfer_stop(&step->flight->transfer);
        free(step->flight);
        step->flight = NULL;
    }
    peer_of(group, step)->awaited--;
    step->over = true;
}

static void store(const struct rs_collective_group *group, const struct rs_step *step,
                  const void *arrival)
{
    if (step->source && step->arrival_left)
        group->schedule.reducer(step->target, arrival, step->source, step->size);
    else if (step->source)
        group->schedule.reducer(step->target, step->source, arrival, step->size);
    else if (arrival != step->target)
        rs_copy(step->target, arrival, step->size);
}

static void transfer_arrived(struct rs_transfer *transfer)
{
    struct rs_flight *flight = rs_container_of(transfer, struct rs_flight, transfer);
    struct rs_collective_group *group = flight->group;
    struct rs_step *step = flight->step;

    tell(group, step, (struct rs_coll_frame){.kind = RS_COLL_FRAME_DONE, .first = transfer->id});
    store(group, step, step->landing);
    end_step(group, step);
    rs_group_advance(group);
}

/* NULL without memory, which breaks the group. */
static struct rs_transfer *new_transfer(struct rs_collective_group *group, struct rs_step *step,
                                        const void *bytes, uint64_t id)
{
    struct rs_flight *flight = malloc(sizeof *flight);

    if (!flight) {
        rs_group_break(group, group->sequence, RS_FAILURE_NO_MEMORY, group->rank);
        return NULL;
    }
    *flight = (struct rs_flight){{.size = step->size, .id = id}, group, step};
    rs_buffer_init(&flight->transfer.buffer, &(struct iovec){(void *)bytes, step->size}, 1);
    step->flight = flight;
    return &flight->transfer;
}

static void ask_for_transfer(struct rs_collective_group *group, struct rs_step *step)
{
    uint64_t id = rs_transfer_id(++group->engine->last_id, true);
    struct rs_transfer *transfer = new_transfer(group, step, step->landing, id);

    if (!transfer)
        return;
    /* First, since it opens the session that the transfer needs. */
    tell(group, step,
         (struct rs_coll_frame){.kind = RS_COLL_FRAME_READY, .first = id, .second = step->size});
    if (rs_channel_has_session(&peer_of(group, step)->channel))
        rs_channel_expect(&peer_of(group, step)->channel, transfer, transfer_arrived);
    else
        rs_group_break(group, group->sequence, RS_FAILURE_NO_MEMORY, group->rank);
}

/* What a step that is under way waits for; RS_COLL_FRAME_KINDS if that is no frame. */
static enum rs_coll_frame_kind wanted_coll_frame(const struct rs_step *step)
{
    if (step->kind == RS_STEP_SEND)
        return step->flight ? RS_COLL_FRAME_DONE : RS_COLL_FRAME_READY;
    return is_small(step) ? RS_COLL_FRAME_DATA : RS_COLL_FRAME_KINDS;
}

static void take_coll_frame(struct rs_collective_group *group, struct rs_step *step,
                            const struct rs_coll_frame *coll_frame)
{
    if (coll_frame->kind == RS_COLL_FRAME_DONE) {
        end_step(group, step);
    } else if (step->size !=
               (coll_frame->kind == RS_COLL_FRAME_DATA ? coll_frame->size : coll_frame->second)) {
        rs_group_disagree(group, coll_frame->peer);
    } else if (coll_frame->kind == RS_COLL_FRAME_DATA) {
        store(group, step, coll_frame->payload);
        end_step(group, step);
    } else if (!rs_channel_has_session(&coll_frame->peer->channel)) {
        /* It was kept from a session that ended before we joined. */
        rs_group_break(group, group->sequence, RS_FAILURE_LOST, step->member);
    } else {
        struct rs_transfer *transfer = new_transfer(group, step, step->source, coll_frame->first);
        if (transfer)
            rs_channel_push(&coll_frame->peer->channel, transfer);
    }
}

bool rs_member_is_lost(const struct rs_group_member *member)
{
    return member->gone || !rs_channel_usable(&member->peer->channel) ||
           member->peer->era != member->era;
}

void rs_step_start(struct rs_collective_group *group, struct rs_step *step)
{
    step->over = step->kind == RS_STEP_COPY;
    if (step->over) {
        if (step->size > 0 && step->target != step->source)
            memmove(step->target, step->source, step->size);
        return;
    }

    const struct rs_group_member *member = &group->members[step->member];
    struct rs_peer *peer = member->peer;
    bool sends_at_once = step->kind == RS_STEP_SEND && is_small(step);
    struct rs_early *early =
        sends_at_once ? NULL : rs_early_find(group, peer, wanted_coll_frame(step));

    peer->awaited++;
    /* A member may well have sent us its last bytes, finished and gone. */
    if (rs_member_is_lost(member) && !(early && is_small(step))) {
        rs_group_break(group, group->sequence, member->gone ? RS_FAILURE_LEFT : RS_FAILURE_LOST,
                       step->member);
    } else if (sends_at_once) {
        tell(group, step,
             (struct rs_coll_frame){
                 .kind = RS_COLL_FRAME_DATA, .payload = step->source, .size = step->size});
        end_step(group, step);
    } else if (early) {
        take_coll_frame(group, step, &early->coll_frame);
        rs_early_free(early);
    } else if (step->kind == RS_STEP_RECEIVE && !is_small(step)) {
        ask_for_transfer(group, step);
    } else {
        rs_channel_await(&peer->channel);
    }
    if (!step->over && member->asked_at != peer->early.links)
        rs_group_ask(group, step->member);
}

bool rs_steps_offer(struct rs_collective_group *group, const struct rs_coll_frame *coll_frame)
{
    for (size_t i = group->finished; i < group->started; i++) {
        struct rs_step *step = &group->schedule.steps[i];
        if (step->over || peer_of(group, step) != coll_frame->peer ||
            wanted_coll_frame(step) != coll_frame->kind ||
            (coll_frame->kind == RS_COLL_FRAME_DONE &&
             step->flight->transfer.id != coll_frame->first))
            continue;
        take_coll_frame(group, step, coll_frame);
        return true;
    }
    return false;
}

const struct rs_step *rs_steps_awaiting(const struct rs_collective_group *group,
                                        const struct rs_peer *peer)
{
    for (size_t i = group->finished; i < group->started; i++) {
        const struct rs_step *step = &group->schedule.steps[i];
        if (!step->over && (!peer || peer_of(group, step) == peer))
            return step;
    }
    return NULL;
}

void rs_steps_stop(struct rs_collective_group *group)
{
    for (size_t i = group->finished; i < group->started; i++)
        if (!group->schedule.steps[i].over)
            end_step(group, &group->schedule.steps[i]);
    group->started = 0;
    group->finished = 0;
}
