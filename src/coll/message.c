/* What each message of the collective space means to its group. */
#include "coll/group.h"

enum { CONTROL_SIZE = 2 * sizeof(uint64_t) };

static uint64_t group_of(const struct rs_arrival *arrival)
{
    return arrival->tag >> RS_COLL_KIND_BITS;
}

static enum rs_coll_kind kind_of(const struct rs_arrival *arrival)
{
    return arrival->tag & ((1 << RS_COLL_KIND_BITS) - 1);
}

/* For a step's message. No member is more than one call ahead, so a byte of the number will do. */
static uint8_t calls_ahead(const struct rs_collective_group *group,
                           const struct rs_arrival *arrival)
{
    return (uint8_t)(arrival->data - group->sequence);
}

void rs_coll_control_send(const struct rs_coll_control *control)
{
    uint8_t payload[CONTROL_SIZE];
    struct rs_writer writer = rs_writer_of(payload, sizeof payload);

    rs_put_u64(&writer, control->first);
    rs_put_u64(&writer, control->second);
    rs_engine_send_unmetered(control->peer, payload, sizeof payload,
                             rs_coll_tag(control->group, control->kind), control->sequence, NULL);
}

static struct rs_coll_control control_of(const struct rs_arrival *arrival)
{
    struct rs_reader reader = rs_reader_of(arrival->payload, arrival->size);
    uint64_t first = rs_get_u64(&reader);

    return (struct rs_coll_control){
        arrival->peer, kind_of(arrival),   group_of(arrival), arrival->data,
        first,         rs_get_u64(&reader)};
}

static bool is_well_formed(const struct rs_arrival *arrival)
{
    enum rs_coll_kind kind = kind_of(arrival);

    if (kind == RS_COLL_RENDEZVOUS)
        return arrival->size > RS_COLLECTIVE_EAGER_SIZE;
    if (kind == RS_COLL_EAGER)
        return arrival->payload && arrival->size <= RS_COLLECTIVE_EAGER_SIZE;
    return kind <= RS_COLL_GONE && arrival->payload && arrival->size == CONTROL_SIZE;
}

static bool take_control(struct rs_collective_group *group, struct rs_coll_control control)
{
    if (!group && !rs_group_was_joined(control.peer->engine, control.group)) {
        if (control.kind == RS_COLL_ASK)
            rs_group_on_early_ask(&control);
        return control.kind != RS_COLL_BROKEN;
    }
    if (control.kind == RS_COLL_ASK)
        rs_group_on_ask(group, &control);
    else if (group && control.kind == RS_COLL_BROKEN)
        rs_group_on_broken(group, &control);
    else if (group)
        rs_group_on_gone(group, control.peer);
    return true;
}

static bool take_step(struct rs_collective_group *group, const struct rs_arrival *arrival)
{
    if (!group)
        return rs_group_was_joined(arrival->peer->engine, group_of(arrival));

    uint8_t ahead = calls_ahead(group, arrival);
    if (ahead > 1 || group->sequence + ahead >= group->broken_from)
        return true;
    if (ahead || !group->running)
        return false;
    if (arrival->data == group->signature)
        return kind_of(arrival) == RS_COLL_EAGER && rs_steps_deliver(group, arrival);
    rs_group_disagree(group, arrival->peer);
    return true;
}

bool rs_coll_arrived(const struct rs_arrival *arrival)
{
    if (!is_well_formed(arrival)) {
        rs_channel_abort(&arrival->peer->channel, FI_EIO, "it sent a malformed collective message");
        return true;
    }

    struct rs_collective_group *group =
        rs_collective_find(arrival->peer->engine, group_of(arrival));
    bool taken = kind_of(arrival) < RS_COLL_BROKEN ? take_step(group, arrival)
                                                   : take_control(group, control_of(arrival));
    if (taken && group)
        rs_group_advance(group);
    return taken;
}

/* Members that disagree may have schedules in which no step would ever look at these messages. */
void rs_group_inspect_unexpected(struct rs_collective_group *group)
{
    rs_list_each(member, &group->engine->matchers[RS_SPACE_COLLECTIVE].unexpected) {
        const struct rs_arrival *arrival = &rs_message_entry(member)->arrival;

        if (group_of(arrival) != group->id)
            continue;
        if (kind_of(arrival) == RS_COLL_BROKEN) {
            struct rs_coll_control broken = control_of(arrival);
            rs_group_on_broken(group, &broken);
        } else if (calls_ahead(group, arrival) == 0 && arrival->data != group->signature) {
            rs_group_disagree(group, arrival->peer);
        }
    }
}

void rs_group_drop_unexpected(const struct rs_collective_group *group)
{
    struct rs_matcher *matcher = &group->engine->matchers[RS_SPACE_COLLECTIVE];

    rs_list_each(member, &matcher->unexpected)
        if (group_of(&rs_message_entry(member)->arrival) == group->id)
            rs_message_drop(matcher, rs_message_entry(member));
}
