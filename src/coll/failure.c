/* How a group fails. Only a member's partners can see that it is gone, so each member that learns
 * of a failure tells those it has a link to, and those at each power of two from it in rank.
 *
 * Closing a group dials nobody, so a member without a link can miss that. But one that waits always
 * dials, and then it asks. */
#include <stdio.h>

#include "channel/connect/lookup.h"
#include "coll/group.h"

static const struct {
    int error;
    const char *text;
} failures[RS_FAILURES] = {
    [RS_FAILURE_LOST] = {FI_ECONNABORTED, "has died, closed its endpoint or become unreachable"},
    [RS_FAILURE_LEFT] = {FI_ENOTCONN, "has closed the group"},
    [RS_FAILURE_ABANDONED] = {FI_ENOTCONN, "has closed the group in the middle of a call"},
    [RS_FAILURE_DISAGREED] = {FI_EINVAL, "and another member differ in the kind of call, or in its "
                                         "count, type, operation or root"},
    [RS_FAILURE_NO_MEMORY] = {FI_ENOMEM, "has run out of memory"},
};

static bool is_neighbour(const struct rs_collective_group *group, uint32_t rank)
{
    uint32_t ahead = (rank + group->size - group->rank) % group->size;
    uint32_t behind = group->size - ahead;

    return (ahead & (ahead - 1)) == 0 || (behind & (behind - 1)) == 0;
}

/* Every program closes its groups as it ends, which is no reason to dial one that may have ended.
 */
static bool should_hear(const struct rs_collective_group *group, uint32_t rank)
{
    const struct rs_channel *channel = &group->members[rank].peer->channel;

    if (rank == group->rank || !rs_channel_usable(channel) || rs_channel_unbound(channel))
        return false;
    return rs_channel_engaged(channel) ||
           (group->failure != RS_FAILURE_LEFT && is_neighbour(group, rank));
}

static void tell_failure(const struct rs_collective_group *group, struct rs_peer *peer)
{
    rs_coll_control_send(&(struct rs_coll_control){.peer = peer,
                                                   .kind = RS_COLL_BROKEN,
                                                   .group = group->id,
                                                   .sequence = group->broken_from,
                                                   .first = group->failure,
                                                   .second = group->culprit});
}

void rs_group_break(struct rs_collective_group *group, uint64_t from, enum rs_failure failure,
                    uint32_t culprit)
{
    assert(failure < RS_FAILURES && culprit < group->size);
    if (from >= group->broken_from)
        return;
    group->broken_from = from;
    group->failure = failure;
    group->culprit = culprit;
    for (uint32_t rank = 0; rank < group->size; rank++)
        if (should_hear(group, rank))
            tell_failure(group, group->members[rank].peer);
}

/* No member finishes the join before all have begun it. So one that has gone either did its part,
 * or the join cannot succeed, and a member that has still not begun proves the second. */
void rs_collective_check_members(struct rs_collective_group *group)
{
    const struct rs_step *step = rs_steps_awaiting(group, NULL);
    struct rs_group_member *awaited = step ? &group->members[step->member] : NULL;

    for (uint32_t rank = 0; awaited && !awaited->doubted && rank < group->size; rank++) {
        if (!rs_member_is_lost(&group->members[rank]))
            continue;
        awaited->doubted = true;
        rs_coll_control_send(&(struct rs_coll_control){.peer = awaited->peer,
                                                       .kind = RS_COLL_ASK,
                                                       .group = group->id,
                                                       .first = true,
                                                       .second = rank});
    }
}

void rs_group_on_early_ask(const struct rs_coll_control *ask)
{
    if (ask->first)
        rs_coll_control_send(&(struct rs_coll_control){.peer = ask->peer,
                                                       .kind = RS_COLL_BROKEN,
                                                       .group = ask->group,
                                                       .first = RS_FAILURE_LOST,
                                                       .second = ask->second});
}

/* The group's size for a stranger. */
static uint32_t rank_of(const struct rs_collective_group *group, const struct rs_peer *peer)
{
    uint32_t rank = 0;

    while (rank < group->size && group->members[rank].peer != peer)
        rank++;
    return rank;
}

void rs_group_on_broken(struct rs_collective_group *group, const struct rs_coll_control *broken)
{
    if (broken->sequence < group->broken_from && broken->first < RS_FAILURES &&
        broken->second < group->size && rank_of(group, broken->peer) < group->size)
        rs_group_break(group, broken->sequence, (enum rs_failure)broken->first,
                       (uint32_t)broken->second);
}

void rs_group_ask(struct rs_collective_group *group, uint32_t rank)
{
    struct rs_group_member *member = &group->members[rank];
    struct rs_peer *peer = member->peer;

    if (member->asked_at == peer->links || rs_channel_state(&peer->channel) != RS_STATE_ACTIVE)
        return;
    member->asked_at = peer->links;
    rs_coll_control_send(
        &(struct rs_coll_control){.peer = peer, .kind = RS_COLL_ASK, .group = group->id});
}

void rs_group_on_ask(const struct rs_collective_group *group, const struct rs_coll_control *ask)
{
    if (!group)
        rs_coll_control_send(&(struct rs_coll_control){
            .peer = ask->peer, .kind = RS_COLL_GONE, .group = ask->group});
    else if (group->broken_from != UINT64_MAX && rank_of(group, ask->peer) < group->size)
        tell_failure(group, ask->peer);
}

void rs_group_on_gone(struct rs_collective_group *group, const struct rs_peer *peer)
{
    uint32_t rank = rank_of(group, peer);

    if (rank == group->size)
        return;
    group->members[rank].gone = true;
    rs_steps_lose(group, peer);
}

void rs_group_disagree(struct rs_collective_group *group, const struct rs_peer *peer)
{
    uint32_t rank = rank_of(group, peer);

    if (rank < group->size)
        rs_group_break(group, group->sequence, RS_FAILURE_DISAGREED, rank);
}

int rs_group_explain(const struct rs_collective_group *group, char text[RS_LINE_SIZE])
{
    snprintf(text, RS_LINE_SIZE, "a collective of %u members failed: member %u %s", group->size,
             group->culprit, failures[group->failure].text);
    return failures[group->failure].error;
}
