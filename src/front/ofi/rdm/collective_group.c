#include "front/ofi/rdm/collective_group.h"

#include "core/core.h"
#include "front/ofi/completion/eq.h"
#include "front/ofi/extras/av_set.h"
#include "front/ofi/format.h"
#include "front/ofi/transfer/post.h"

/* It may outlive its endpoint, whose engine then leaves the group for it. */
struct joined_group {
    struct fid_mc fid;
    struct rs_collective_group core;
    struct rs_domain *domain;
    struct rs_eq *eq;
    fi_addr_t *addresses; /* by rank */
    fi_addr_t parent;
    struct rs_list in_joining;
    struct rs_endpoint *endpoint; /* valid while it is on that list */
};

static struct joined_group *group_of(const struct rs_collective_group *core)
{
    return rs_container_of(core, struct joined_group, core);
}

uint32_t rs_collective_rank_of(const struct rs_collective_group *core, fi_addr_t address)
{
    const fi_addr_t *addresses = group_of(core)->addresses;
    uint32_t rank = 0;

    if (address < core->size && addresses[address] == address)
        return (uint32_t)address;
    while (rank < core->size && addresses[rank] != address)
        rank++;
    return rank;
}

static struct joined_group *joining_entry(struct rs_list *member)
{
    return rs_container_of(member, struct joined_group, in_joining);
}

static void stop_joining(struct joined_group *group)
{
    rs_list_remove(&group->in_joining);
    rs_domain_update_after_poll(group->domain);
}

/* fi_mc_addr takes no lock, so this writes once: before fi_join_collective returns, or else just
 * before the event. */
static void publish_address(struct joined_group *group)
{
    if (group->core.engine && group->fid.fi_addr != group->core.id)
        group->fid.fi_addr = group->core.id;
}

static void joined(struct rs_collective_group *core, int error)
{
    struct joined_group *group = group_of(core);
    struct fi_eq_entry event = {.fid = &group->fid.fid, .context = group->fid.fid.context};

    stop_joining(group);
    publish_address(group);
    if ((error ? rs_eq_post_error(group->eq, &event, error, NULL)
               : rs_eq_post(group->eq, FI_JOIN_COMPLETE, &event)) < 0)
        rs_say("there is no memory to report the end of fi_join_collective");
}

static void free_group(struct joined_group *group)
{
    rs_eq_forget(group->eq, &group->fid.fid);
    rs_eq_release(group->eq);
    atomic_fetch_sub(&group->domain->users, 1);
    free(group->core.members);
    free(group->addresses);
    free(group);
}

static int close_group(struct fid *fid)
{
    struct joined_group *group = rs_container_of(fid, struct joined_group, fid.fid);
    struct rs_worker *worker = &group->domain->worker;

    if (rs_worker_inherited(worker))
        return 0;
    rs_worker_enter_control(worker);
    stop_joining(group);
    rs_collective_leave(&group->core);
    rs_worker_leave_control(worker);
    free_group(group);
    return 0;
}

static struct fi_ops object_ops = RS_OBJECT_OPS(close_group, rs_no_bind, rs_no_control);

/* NULL without memory. */
static struct joined_group *new_group(struct rs_endpoint *endpoint, const struct rs_av_set *set,
                                      void *context)
{
    struct joined_group *group = calloc(1, sizeof *group);

    if (!group)
        return NULL;
    group->fid = (struct fid_mc){{FI_CLASS_MC, context, &object_ops}, FI_ADDR_NOTAVAIL};
    group->domain = endpoint->domain;
    group->endpoint = endpoint;
    rs_list_init(&group->in_joining);
    atomic_fetch_add(&group->domain->users, 1);
    rs_eq_bind(&group->eq, &endpoint->eq->fid.fid);
    group->core.size = (uint32_t)set->count;
    group->core.joined = joined;
    group->core.by_ip_port = rs_format_holds_ip_ports(group->domain->address_format);
    group->core.members = calloc(set->count, sizeof *group->core.members);
    group->addresses = calloc(set->count, sizeof *group->addresses);
    if (!group->core.members || !group->addresses) {
        free_group(group);
        return NULL;
    }
    memcpy(group->addresses, set->addresses, set->count * sizeof *group->addresses);
    return group;
}

static int refuse(const char *reason)
{
    rs_say("fi_join_collective: %s", reason);
    return -FI_EINVAL;
}

static int compare_peers(const void *a, const void *b)
{
    uintptr_t x = (uintptr_t)((const struct rs_group_member *)a)->peer;
    uintptr_t y = (uintptr_t)((const struct rs_group_member *)b)->peer;

    return (x > y) - (x < y);
}

/* One endpoint can have several addresses. This leaves the members in no useful order. */
static bool has_twins(struct rs_collective_group *core)
{
    qsort(core->members, core->size, sizeof *core->members, compare_peers);
    for (uint32_t i = 1; i < core->size; i++)
        if (core->members[i].peer == core->members[i - 1].peer)
            return true;
    return false;
}

static int find_members(struct rs_endpoint *endpoint, struct joined_group *group)
{
    group->core.rank = group->core.size;
    for (uint32_t rank = 0; rank < group->core.size; rank++) {
        struct rs_peer **peer = &group->core.members[rank].peer;
        int result = rs_post_look_up(endpoint, group->addresses[rank], peer);

        if (result < 0)
            return result == -FI_EINVAL ? refuse("an address of the set has been removed") : result;
        if (rs_peer_is_self(*peer))
            group->core.rank = rank;
    }
    return 0;
}

/* Asks all members at once who they are. -FI_EAGAIN until each has said. */
static int meet_members(const struct rs_collective_group *core)
{
    int outcome = 0;

    for (uint32_t rank = 0; rank < core->size; rank++) {
        int result = rs_peer_meet(core->members[rank].peer);

        if (result == -FI_EAGAIN)
            outcome = result;
        else if (result < 0)
            return result == -FI_ENOMEM ? result : -FI_ECONNABORTED;
    }
    return outcome;
}

/* Groups with the same members get their IDs in the order in which they start. */
static bool must_let_another_start(const struct joined_group *group)
{
    rs_list_each(member, &group->domain->joining) {
        const struct joined_group *earlier = joining_entry(member);

        if (earlier == group)
            break;
        if (earlier->endpoint == group->endpoint && !earlier->core.engine &&
            earlier->core.size == group->core.size)
            return true;
    }
    return false;
}

/* -FI_EAGAIN if it cannot start yet. */
static int start_join(struct joined_group *group)
{
    struct rs_endpoint *endpoint = group->endpoint;
    struct rs_collective_group *core = &group->core;
    int result = find_members(endpoint, group);

    if (result == 0 && core->by_ip_port)
        result = must_let_another_start(group) ? -FI_EAGAIN : meet_members(core);
    if (result < 0)
        return result;
    if (has_twins(core))
        return refuse("two addresses of the set name one endpoint");
    find_members(endpoint, group);
    if (core->rank < core->size)
        return rs_collective_join(endpoint->engine, core);
    /* Some providers need every member of the parent to call, so programs do. */
    if (!rs_collective_find(endpoint->engine, group->parent))
        return refuse("the set does not hold this endpoint's own address");
    joined(core, 0);
    return 0;
}

static int begin_join(struct joined_group *group)
{
    if (group->core.by_ip_port) {
        rs_list_append(&group->domain->joining, &group->in_joining);
        rs_domain_update_after_poll(group->domain);
    }

    int result = start_join(group);
    if (result == -FI_EAGAIN)
        return 0;
    if (result < 0)
        stop_joining(group);
    publish_address(group);
    return result;
}

/* A member that went before it had answered everyone has kept some from starting. They know no ID
 * under which to tell us, and it may be one of them that we wait for. */
void rs_collective_pursue_joins(struct rs_domain *domain)
{
    rs_list_each(member, &domain->joining) {
        struct joined_group *group = joining_entry(member);

        if (group->core.engine) {
            rs_collective_check_members(&group->core);
            continue;
        }

        int result = start_join(group);
        if (result < 0 && result != -FI_EAGAIN)
            joined(&group->core, -result);
    }
}

void rs_collective_drop_joins(const struct rs_endpoint *endpoint)
{
    rs_list_each(member, &endpoint->domain->joining)
        if (joining_entry(member)->endpoint == endpoint)
            stop_joining(joining_entry(member));
}

int rs_collective_open(struct fid_ep *fid, const void *address, uint64_t flags,
                       struct fid_mc **opened, void *context)
{
    struct rs_endpoint *endpoint = rs_origin_of(&fid->fid);
    const struct fi_collective_addr *request = address;

    if (!(flags & FI_COLLECTIVE))
        return -FI_ENOSYS;
    if (flags & ~(FI_COLLECTIVE | FI_SEND | FI_RECV))
        return -FI_EBADFLAGS;
    if (!(endpoint->usable & FI_COLLECTIVE))
        return rs_post_refusal(endpoint);
    if (!endpoint->eq)
        return -FI_ENOEQ;

    const struct rs_av_set *set = request ? rs_av_set_of(request->set, endpoint->av) : NULL;
    if (!set || !opened)
        return refuse("it needs a set of the endpoint's own address vector");
    if (set->count == 0 || set->count > RS_MEMBERS_MOST)
        return refuse("the set is empty, or has more members than fi_query_collective allows");

    struct joined_group *group = new_group(endpoint, set, context);
    if (!group)
        return -FI_ENOMEM;
    group->parent = request->coll_addr;
    rs_worker_enter_control(endpoint->worker);
    int result = begin_join(group);
    rs_worker_leave_control(endpoint->worker);
    if (result < 0)
        free_group(group);
    else
        *opened = &group->fid;
    return result;
}
