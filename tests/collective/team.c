#include "team.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/resource.h>

/* The fixture's nodes have no event queue, which cannot be bound late, so this swaps the endpoint.
 */
struct member member_open(const struct node_options *options)
{
    struct node_options wishes = options ? *options : (struct node_options){0};
    wishes.more_caps |= FI_COLLECTIVE;
    struct member member = {.node = node_open(&wishes)};
    struct node *node = member.node;
    uint64_t selective = wishes.selective ? FI_SELECTIVE_COMPLETION : 0;

    CHECK_OK(fi_close(&node->ep->fid));
    CHECK_OK(fi_eq_open(node->fabric, &(struct fi_eq_attr){0}, &member.eq, NULL));
    CHECK_OK(fi_endpoint(node->domain, node->info, &node->ep, NULL));
    CHECK_OK(fi_ep_bind(node->ep, &member.eq->fid, 0));
    CHECK_OK(fi_ep_bind(node->ep, &node->av->fid, 0));
    CHECK_OK(fi_ep_bind(node->ep, &node->cq->fid, FI_TRANSMIT | FI_RECV | selective));
    if (wishes.counters)
        CHECK_OK(fi_ep_bind(node->ep, &node->counters[COUNTER_SEND]->fid, FI_SEND));
    CHECK_OK(fi_enable(node->ep));
    CHECK_OK(fi_getname(&node->ep->fid, node->card.bytes, &node->card.size));
    return member;
}

/* The endpoint goes first, which a group must survive. */
void member_close(struct member *member)
{
    if (!member->node)
        return;
    CHECK_OK(fi_close(&member->node->ep->fid));
    member->node->ep = NULL;
    if (member->group)
        CHECK_OK(fi_close(&member->group->fid));
    CHECK_OK(fi_close(&member->eq->fid));
    node_close(member->node);
    *member = (struct member){0};
}

void member_join(struct member *member, size_t size)
{
    struct fi_av_set_attr range = {.end_addr = size - 1, .stride = 1};
    struct fid_av_set *set;
    fi_addr_t address;

    CHECK_OK(fi_av_set(member->node->av, &range, &set, NULL));
    CHECK_OK(fi_av_set_addr(set, &address));
    CHECK_OK(fi_join_collective(member->node->ep, address, set, 0, &member->group, member->node));
    CHECK_OK(fi_close(&set->fid));
}

int member_joined(struct member *member)
{
    struct fi_eq_entry entry;
    struct fi_eq_err_entry failure = {0};
    uint32_t event;
    ssize_t result;

    ATTEMPT(result, fi_eq_read(member->eq, &event, &entry, sizeof entry, 0));
    if (result == -FI_EAVAIL) {
        CHECK(fi_eq_readerr(member->eq, &failure, 0) > 0);
        CHECK(failure.fid == &member->group->fid && failure.context == member->node);
        return failure.err;
    }
    CHECK_EQ(result, sizeof entry);
    CHECK_EQ(event, FI_JOIN_COMPLETE);
    CHECK(entry.fid == &member->group->fid && entry.context == member->node);
    return 0;
}

struct team team_open(size_t size, const struct node_options *options)
{
    struct team team = {.size = size};

    for (size_t rank = 0; rank < size; rank++)
        team.members[rank] = member_open(options);
    for (size_t rank = 0; rank < size; rank++)
        for (size_t other = 0; other < size; other++)
            CHECK_EQ(node_insert(team.members[rank].node, &team.members[other].node->card), other);
    return team;
}

void team_join(struct team *team)
{
    for (size_t rank = 0; rank < team->size; rank++)
        member_join(&team->members[rank], team->size);
    for (size_t rank = 0; rank < team->size; rank++)
        CHECK_OK(member_joined(&team->members[rank]));
}

void team_leave(struct team *team)
{
    for (size_t rank = 0; rank < team->size; rank++) {
        CHECK_OK(fi_close(&team->members[rank].group->fid));
        team->members[rank].group = NULL;
    }
}

void team_close(struct team *team)
{
    for (size_t rank = 0; rank < team->size; rank++)
        member_close(&team->members[rank]);
}

/* Without opening one, as count_descriptors does. */
static size_t count_low_descriptors(void)
{
    size_t count = 0;

    for (int fd = 0; fd < 256; fd++)
        count += fcntl(fd, F_GETFD) >= 0;
    return count;
}

void park_only_link(struct node *node, struct node *bystander)
{
    fi_addr_t address = node_insert(node, &bystander->card);
    size_t linked = count_low_descriptors();
    struct rlimit usual;

    CHECK_OK(getrlimit(RLIMIT_NOFILE, &usual));
    CHECK_OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, usual.rlim_max}));
    /* By socket address the call dials and refuses the message, and by card it takes it. */
    ssize_t result = fi_inject(node->ep, "", 0, address);
    CHECK(result == 0 || result == -FI_EAGAIN);
    WAIT_UNTIL(count_low_descriptors() <= linked - 2);
    CHECK_OK(setrlimit(RLIMIT_NOFILE, &usual));
}

static void check_links(void)
{
    trying("the links that the test used");
    CHECK_EQ(log_count("peer [^ ]+ over "),
             log_count("peer [^ ]+ over %s", getenv("FI_RIPSTOP_LINKS")));
}

int main(int argc, char **argv)
{
    if (!getenv("TESTHOSTS") || !getenv("FI_RIPSTOP_LINKS"))
        FAIL("endpoints listen on the host's interfaces: start this suite with ctest");
    set_setting("VERBOSE", "1");
    return runner_main(argc, argv, check_links);
}
