/* Groups whose members are named by socket address, and so must first learn each other's cards. */
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "team.h"

/* The first contact is over the network, and the suite checks which kind of link follows. */
static struct team open_by_place(size_t size, const char *host)
{
    const char *links = getenv("FI_RIPSTOP_LINKS");

    if (!links || strcmp(links, "tcp") != 0)
        skip_because("socket addresses need a network link");
    return team_open(size, &(struct node_options){.host = host});
}

static void replace_last(struct team *team, const struct card *card)
{
    fi_addr_t last = team->size - 1;

    for (size_t rank = 0; rank < last; rank++) {
        CHECK_OK(fi_av_remove(team->members[rank].node->av, &last, 1, 0));
        CHECK_EQ(node_insert(team->members[rank].node, card), last);
    }
}

TEST(members_join_and_agree)
{
    struct team team = open_by_place(5, "10.77.0.1"), second = team;

    for (size_t rank = 0; rank < team.size; rank++) {
        member_join(&team.members[rank], team.size);
        member_join(&second.members[rank], team.size);
    }
    for (size_t rank = 0; rank < team.size; rank++) {
        EVENT(team.members[rank].eq, FI_JOIN_COMPLETE);
        EVENT(team.members[rank].eq, FI_JOIN_COMPLETE);
        CHECK_EQ(fi_mc_addr(team.members[rank].group), fi_mc_addr(team.members[0].group));
    }
    call_run((struct call){FI_ALLREDUCE, 100000, .op = FI_SUM}, &team);
    call_run((struct call){FI_ALLTOALL, .count = 3}, &second);
    team_leave(&second);
    team_close(&team);
}

TEST(a_member_may_go_by_several_addresses)
{
    struct team team = open_by_place(3, "0.0.0.0");
    struct card other = team.members[2].node->card;
    struct sockaddr_in address;

    memcpy(&address, other.bytes, sizeof address);
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    memcpy(other.bytes, &address, sizeof address);
    replace_last(&team, &other);
    team_join(&team);
    call_run((struct call){FI_ALLGATHER, .count = 3}, &team);
    team_close(&team);
}

TEST(a_successor_at_the_same_address_can_join)
{
    struct team team = open_by_place(2, "10.77.0.1");
    struct card cards[] = {team.members[0].node->card, team.members[1].node->card};
    struct call call = {.kind = FI_BARRIER};
    struct sockaddr_in address;
    char port[8];

    team_join(&team);
    member_close(&team.members[1]);
    call_prepare(&call, team.size, 1);
    call_post(&call, &team.members[0], 0);
    FINISH_WITH(&call.ops[0], FI_ECONNABORTED);
    call_free(&call);
    CHECK_OK(fi_close(&team.members[0].group->fid));

    memcpy(&address, cards[1].bytes, sizeof address);
    snprintf(port, sizeof port, "%u", ntohs(address.sin_port));
    team.members[1] = member_open(&(struct node_options){.host = "10.77.0.1", .service = port});
    for (size_t rank = 0; rank < team.size; rank++)
        node_insert(team.members[1].node, &cards[rank]);
    team_join(&team);
    call_run((struct call){FI_ALLGATHER, .count = 3}, &team);
    team_close(&team);
}

TEST(a_member_that_never_answers_fails_the_join)
{
    set_setting("PEER_TIMEOUT", "1");
    struct team team = open_by_place(3, "10.77.0.1");

    poll_gently();
    member_close(&team.members[2]);
    for (size_t rank = 0; rank < 2; rank++)
        member_join(&team.members[rank], team.size);
    for (size_t rank = 0; rank < 2; rank++)
        CHECK_EQ(member_joined(&team.members[rank]), FI_ECONNABORTED);
    team_close(&team);
}

TEST(a_join_that_waits_for_a_card_can_be_given_up)
{
    struct team team = open_by_place(3, "10.77.0.1");
    struct node *left = team.members[1].node;

    member_close(&team.members[2]);
    for (size_t rank = 0; rank < 2; rank++)
        member_join(&team.members[rank], team.size);
    CHECK_OK(fi_close(&team.members[0].group->fid));
    team.members[0].group = NULL;
    CHECK_OK(fi_close(&left->ep->fid));
    left->ep = NULL;
    poll_all();
    CHECK_EQ(fi_close(&team.members[1].eq->fid), -FI_EBUSY);
    CHECK_OK(fi_close(&team.members[1].group->fid));
    CHECK_OK(fi_close(&team.members[1].eq->fid));
    member_close(&team.members[0]);
}
