/* Discovery, address sets, and how collectives sit beside other operations. */
#include <malloc.h>

#include "team.h"

static uint64_t offered_caps(uint64_t wanted)
{
    struct fi_info *hints = node_hints(NULL), *info;

    hints->caps = wanted;
    CHECK_OK(fi_getinfo(API_VERSION, NULL, NULL, 0, hints, &info));
    uint64_t caps = info->caps | info->tx_attr->caps | info->rx_attr->caps;
    fi_freeinfo(info);
    fi_freeinfo(hints);
    return caps;
}

TEST(offered_only_on_request)
{
    CHECK_EQ(offered_caps(0) & FI_COLLECTIVE, 0);
    CHECK_EQ(offered_caps(FI_TAGGED | FI_ATOMIC) & FI_COLLECTIVE, 0);
    CHECK_BITS(offered_caps(FI_COLLECTIVE), FI_COLLECTIVE);
    CHECK_EQ(fi_barrier(node_open(NULL)->ep, 0, NULL), -FI_EOPNOTSUPP);
}

TEST(a_closed_group_takes_its_unread_event_along)
{
    struct team team = team_open(1, NULL);
    struct member *member = &team.members[0];
    struct fi_eq_entry entry;

    member_join(member, 1);
    WAIT_UNTIL(fi_eq_read(member->eq, &(uint32_t){0}, &entry, sizeof entry, FI_PEEK) > 0);
    team_leave(&team);
    CHECK_EQ(fi_eq_read(member->eq, &(uint32_t){0}, &entry, sizeof entry, 0), -FI_EAGAIN);
    team_close(&team);
}

TEST(query_agrees_with_the_model)
{
    struct fid_domain *domain = node_open(NULL)->domain;
    struct fi_collective_attr attr = {.op = FI_NOOP, .datatype = FI_VOID};

    CHECK_OK(fi_query_collective(domain, FI_BARRIER, &attr, 0));
    CHECK_EQ(fi_query_collective(domain, FI_BROADCAST, &attr, 0), -FI_EOPNOTSUPP);
    for (size_t type = 0; type < ATOMIC_TYPES; type++) {
        for (enum fi_op op = 0; op <= FI_MSWAP; op++) {
            bool defined = op <= FI_BXOR && model_defines(&atomic_types[type], op);
            attr = (struct fi_collective_attr){.op = op, .datatype = atomic_types[type].datatype};
            CHECK_EQ(fi_query_collective(domain, FI_REDUCE, &attr, 0),
                     defined ? 0 : -FI_EOPNOTSUPP);
            CHECK_OK(fi_query_collective(domain, FI_GATHER, &attr, 0));
            CHECK_EQ(attr.datatype_attr.size, atomic_types[type].size);
            CHECK(attr.max_members >= MEMBERS_MOST && attr.datatype_attr.count >= GIB);
        }
    }
}

static struct fid_av_set *range(struct fid_av *av, fi_addr_t first, fi_addr_t last, uint64_t stride)
{
    struct fi_av_set_attr attr = {.start_addr = first, .end_addr = last, .stride = stride};
    struct fid_av_set *set;

    CHECK_OK(fi_av_set(av, &attr, &set, NULL));
    return set;
}

/* {1, 3, 5} + {0, 1, 2, 3, 4}, less {0}, within {0 ... 4}, less 3, and then 5: {1, 2, 4, 5}; and 1
 * goes to the end. */
static struct fid_av_set *shuffled_set(struct fid_av *av)
{
    struct fid_av_set *set = range(av, 1, 100, 2), *low = range(av, 0, 4, 1);
    struct fid_av_set *zero = range(av, FI_ADDR_NOTAVAIL, FI_ADDR_NOTAVAIL, 0);

    CHECK_OK(fi_av_set_insert(zero, 0));
    CHECK_OK(fi_av_set_union(set, low));
    CHECK_OK(fi_av_set_diff(set, zero));
    CHECK_OK(fi_av_set_intersect(set, low));
    CHECK_OK(fi_av_set_remove(set, 3));
    CHECK_OK(fi_av_set_insert(set, 5));
    CHECK_OK(fi_av_set_remove(set, 1));
    CHECK_OK(fi_av_set_insert(set, 1));
    CHECK_EQ(fi_av_set_insert(set, 1), -FI_EINVAL);
    CHECK_EQ(fi_av_set_insert(set, 6), -FI_EINVAL);
    CHECK_EQ(fi_av_set_remove(set, 3), -FI_EINVAL);
    CHECK_OK(fi_close(&low->fid));
    CHECK_OK(fi_close(&zero->fid));
    return set;
}

TEST(sets_that_unite_in_turn_do_not_grow)
{
    struct team team = team_open(3, NULL);
    struct fid_av_set *sets[2];

    for (size_t i = 0; i < 2; i++)
        sets[i] = range(team.members[0].node->av, FI_ADDR_NOTAVAIL, FI_ADDR_NOTAVAIL, 0);
    CHECK_OK(fi_av_set_insert(sets[0], 1));
    CHECK_OK(fi_av_set_insert(sets[1], 2));

    size_t before = mallinfo2().hblkhd;
    for (size_t turn = 0; turn < 40; turn++)
        CHECK_OK(fi_av_set_union(sets[turn % 2], sets[1 - turn % 2]));
    CHECK(mallinfo2().hblkhd <= before);
    for (size_t i = 0; i < 2; i++) {
        CHECK_OK(fi_av_set_remove(sets[i], 2 - i));
        CHECK_OK(fi_close(&sets[i]->fid));
    }
    team_close(&team);
}

TEST(set_gives_the_order_and_root_is_an_address)
{
    static const uint64_t order[] = {2, 4, 5, 1};
    struct team world = team_open(6, NULL);
    struct member parts[6];
    uint64_t gathered[COUNT(order)] = {0};
    struct op ops[COUNT(order)];

    team_join(&world);
    for (size_t rank = 0; rank < world.size; rank++) {
        struct fid_av_set *set = shuffled_set(world.members[rank].node->av);
        parts[rank] = world.members[rank];
        CHECK_OK(fi_join_collective(parts[rank].node->ep, fi_mc_addr(world.members[rank].group),
                                    set, 0, &parts[rank].group, parts[rank].node));
        CHECK_OK(fi_close(&set->fid));
    }
    for (size_t rank = 0; rank < world.size; rank++)
        CHECK_OK(member_joined(&parts[rank]));
    CHECK_EQ(fi_barrier(parts[0].node->ep, fi_mc_addr(parts[0].group), NULL), -FI_EINVAL);
    for (size_t i = 0; i < COUNT(order); i++)
        CHECK_OK(fi_gather(parts[order[i]].node->ep, &order[i], 1, NULL,
                           order[i] == 1 ? gathered : NULL, NULL, fi_mc_addr(parts[order[i]].group),
                           1, FI_UINT64, 0, expect(&ops[i])));
    call_run((struct call){FI_ALLGATHER, .count = 5}, &world);
    for (size_t i = 0; i < COUNT(order); i++)
        FINISH(&ops[i]);
    CHECK_SAME(gathered, order, sizeof order);
    for (size_t rank = 0; rank < world.size; rank++)
        CHECK_OK(fi_close(&parts[rank].group->fid));
    team_close(&world);
}

static int try_join(const struct member *member, fi_addr_t first, fi_addr_t last)
{
    struct fid_av_set *set = range(member->node->av, first, last, 1);
    struct fid_mc *group;
    int result = fi_join_collective(member->node->ep, FI_ADDR_NOTAVAIL, set, 0, &group, NULL);

    CHECK_OK(fi_close(&set->fid));
    return result;
}

TEST(bad_calls_are_refused)
{
    struct team team = team_open(2, NULL);
    struct member *first = &team.members[0];
    struct fid_ep *ep = first->node->ep;
    float value = 0;

    team_join(&team);
    fi_addr_t group = fi_mc_addr(first->group);
    CHECK_EQ(fi_barrier(ep, group + 1, NULL), -FI_EINVAL);
    CHECK_EQ(fi_barrier2(ep, group, FI_INJECT, NULL), -FI_EBADFLAGS);
    CHECK_EQ(fi_broadcast(ep, &value, 1, NULL, group, 2, FI_FLOAT, 0, NULL), -FI_EINVAL);
    CHECK_EQ(fi_broadcast(ep, NULL, 1, NULL, group, 0, FI_FLOAT, 0, NULL), -FI_EINVAL);
    CHECK_EQ(fi_broadcast(ep, &value, SIZE_MAX / 4 + 2, NULL, group, 0, FI_FLOAT, 0, NULL),
             -FI_EMSGSIZE);
    CHECK_EQ(fi_allreduce(ep, &value, 1, NULL, &value, NULL, group, FI_FLOAT, FI_BOR, 0, NULL),
             -FI_EOPNOTSUPP);
    CHECK_EQ(try_join(first, 1, 1), -FI_EINVAL);
    CHECK_EQ(log_count("does not hold this endpoint's own address"), 1);
    CHECK_EQ(try_join(first, 0, node_insert(first->node, &team.members[1].node->card)), -FI_EINVAL);
    CHECK_EQ(log_count("name one endpoint"), 1);
    call_run((struct call){.kind = FI_BARRIER}, &team);
    team_close(&team);
}

TEST(no_call_ends_before_every_member_has_made_it)
{
    struct team team = team_open(5, NULL), other;

    team_join(&team);
    other = team;
    team_join(&other);
    for (size_t turn = 0; turn < KINDS * team.size; turn++) {
        struct call call = {turn % KINDS, 1, .op = FI_SUM};
        size_t late = turn / KINDS;
        call_prepare(&call, team.size, turn);
        for (size_t rank = 0; rank < team.size; rank++)
            if (rank != late)
                call_post(&call, &team.members[rank], rank);
        /* Time for all that can happen to happen, and no group waits for another. */
        for (int i = 0; i < 3; i++)
            call_run((struct call){FI_ALLTOALL, .count = 1}, &other);
        for (size_t rank = 0; rank < team.size; rank++)
            CHECK(!is_done(&call.ops[rank]));
        call_post(&call, &team.members[late], late);
        call_check(&call);
    }
    team_leave(&other);
    team_close(&team);
}

TEST(wildcard_receives_see_nothing)
{
    struct team team = team_open(2, NULL);
    struct fid_ep *ep = team.members[0].node->ep;
    uint8_t *buffer = buffer_blank(LARGE);
    struct op tagged, untagged;

    CHECK_OK(fi_trecv(ep, buffer, LARGE, NULL, FI_ADDR_UNSPEC, 0, UINT64_MAX, expect(&tagged)));
    CHECK_OK(fi_recv(ep, buffer, LARGE, NULL, FI_ADDR_UNSPEC, expect(&untagged)));
    team_join(&team);
    call_run((struct call){FI_ALLREDUCE, 1, .op = FI_SUM}, &team);
    call_run((struct call){FI_ALLREDUCE, 100000, .op = FI_SUM}, &team);
    CHECK_OK(fi_cancel(&ep->fid, &tagged));
    CHECK_OK(fi_cancel(&ep->fid, &untagged));
    FINISH_WITH(&tagged, FI_ECANCELED);
    FINISH_WITH(&untagged, FI_ECANCELED);
    CHECK_BLANK(buffer, LARGE);
    team_close(&team);
}

TEST(counted_once_and_selectively_completed)
{
    struct team team = team_open(3, &(struct node_options){.selective = true, .counters = true});
    struct op silent = {0}, ops[3];

    team_join(&team);
    for (size_t rank = 0; rank < team.size; rank++) {
        const struct member *member = &team.members[rank];
        CHECK_OK(fi_barrier(member->node->ep, fi_mc_addr(member->group), &silent));
        CHECK_OK(fi_barrier2(member->node->ep, fi_mc_addr(member->group), FI_COMPLETION,
                             expect(&ops[rank])));
    }
    for (size_t rank = 0; rank < team.size; rank++) {
        FINISH(&ops[rank]);
        CHECK_EQ(fi_cntr_read(team.members[rank].node->counters[COUNTER_SEND]), 2);
    }
    team_close(&team);
}

TEST(moves_on_while_a_member_computes)
{
    struct team team = team_open(4, NULL);
    struct call call = {FI_ALLREDUCE, 400000, .op = FI_SUM};

    team_join(&team);
    call_prepare(&call, team.size, 1);
    call_post_all(&call, &team);
    poll_stop(team.members[1].node);
    FINISH(&call.ops[0]);
    poll_start(team.members[1].node);
    call_check(&call);
    team_close(&team);
}

/* A member that does not poll gives no more credit, so the last of these sends goes on waiting. */
TEST(passes_messages_that_nobody_receives)
{
    enum { SENDS = 1000 };
    static struct op sends[SENDS];

    set_setting("UNEXPECTED_LIMIT", "1M");

    struct team team = team_open(2, NULL);
    struct node *sender = team.members[0].node, *receiver = team.members[1].node;
    uint8_t *buffer = buffer_blank(MEDIUM), *sink = buffer_blank(MEDIUM);
    struct call calls[] = {{FI_ALLREDUCE, 1, .op = FI_SUM}, {FI_ALLREDUCE, 400000, .op = FI_SUM}};

    team_join(&team);
    poll_stop(receiver);
    for (size_t i = 0; i < SENDS; i++)
        POST(fi_send(sender->ep, buffer, MEDIUM, NULL, 1, expect(&sends[i])));
    for (size_t i = 0; i < COUNT(calls); i++) {
        call_prepare(&calls[i], team.size, 1);
        call_post_all(&calls[i], &team);
        FINISH(&calls[i].ops[0]);
    }
    CHECK(!is_done(&sends[SENDS - 1]));
    poll_start(receiver);
    for (size_t i = 0; i < COUNT(calls); i++)
        call_check(&calls[i]);
    for (size_t i = 0; i < SENDS; i++) {
        struct op receive;
        POST(fi_recv(receiver->ep, sink, MEDIUM, NULL, FI_ADDR_UNSPEC, expect(&receive)));
        FINISH(&receive);
        FINISH(&sends[i]);
    }
    team_close(&team);
}

TEST(a_fence_does_not_wait_for_a_collective)
{
    struct team team = team_open(2, &(struct node_options){.more_caps = FI_FENCE});
    struct call call = {FI_ALLREDUCE, 400000, .op = FI_SUM};
    struct op fenced;
    const struct fi_msg message = {.addr = 1, .context = expect(&fenced)};

    team_join(&team);
    call_prepare(&call, team.size, 1);
    call_post(&call, &team.members[0], 0);
    POST(fi_sendmsg(team.members[0].node->ep, &message, FI_FENCE | FI_COMPLETION));
    FINISH(&fenced);
    call_post(&call, &team.members[1], 1);
    call_check(&call);
    team_close(&team);
}

TEST(an_alias_makes_the_calls_of_its_endpoint)
{
    struct team team = team_open(3, NULL);
    struct node *node = team.members[1].node;
    struct fid_ep *own = node->ep;

    CHECK_OK(fi_ep_alias(own, &node->ep, FI_TRANSMIT));
    team_join(&team);
    for (unsigned kind = 0; kind < KINDS; kind++)
        call_run((struct call){kind, 2, .op = FI_SUM, .root = 1}, &team);
    CHECK_OK(fi_close(&node->ep->fid));
    node->ep = own;
    team_close(&team);
}
