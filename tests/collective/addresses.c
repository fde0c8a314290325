/* Groups whose members are named by socket address, and so must first learn each other's cards. */
#include <netinet/in.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "team.h"

/* The first contact is over the network, and the suite checks which kind of link follows. */
static void need_network(void)
{
    const char *links = getenv("FI_RIPSTOP_LINKS");

    if (!links || strcmp(links, "tcp") != 0)
        skip_because("socket addresses need a network link");
}

static struct team open_by_address(size_t size, const char *host)
{
    need_network();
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
    struct team team = open_by_address(5, "10.77.0.1"), second = team;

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

/* The progress thread begins and ends this join in one go, and fi_mc_addr takes no lock. */
TEST(a_group_has_its_address_before_its_event)
{
    struct team team = open_by_address(1, "10.77.0.1");

    poll_stop(team.members[0].node);
    team_join(&team);
    CHECK(fi_mc_addr(team.members[0].group) != FI_ADDR_NOTAVAIL);
    team_close(&team);
}

TEST(a_member_may_go_by_several_addresses)
{
    struct team team = open_by_address(3, "0.0.0.0");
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
    struct team team = open_by_address(2, "10.77.0.1");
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
    struct team team = open_by_address(3, "10.77.0.1");

    poll_gently();
    member_close(&team.members[2]);
    for (size_t rank = 0; rank < 2; rank++)
        member_join(&team.members[rank], team.size);
    for (size_t rank = 0; rank < 2; rank++)
        CHECK_EQ(member_joined(&team.members[rank]), FI_ECONNABORTED);
    team_close(&team);
}

/* It answers for its card, and closes its endpoint once the line is closed. */
static pid_t start_deserter(int *line, struct card *card)
{
    int ends[2];

    CHECK_OK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
    pid_t child = fork();
    CHECK(child >= 0);
    close(ends[child == 0 ? 0 : 1]);
    if (child == 0) {
        struct member member = member_open(&(struct node_options){.host = "10.77.0.1"});
        CHECK_EQ(write(ends[1], &member.node->card, sizeof *card), sizeof *card);
        CHECK_EQ(read(ends[1], card, 1), 0);
        member_close(&member);
        _exit(0);
    }
    *line = ends[0];
    CHECK_EQ(recv(*line, card, sizeof *card, MSG_WAITALL), sizeof *card);
    return child;
}

static void meet(struct node *node, fi_addr_t address)
{
    struct op op;

    POST(fi_sendmsg(node->ep, &(struct fi_msg){.addr = address, .context = expect(&op)},
                    FI_COMPLETION | FI_DELIVERY_COMPLETE));
    FINISH(&op);
}

/* Member 1 has every card, and waits for member 0, which will never have that of member 2. */
static void desert_join(bool killed)
{
    struct card card;
    int line;

    need_network();
    set_setting("PEER_TIMEOUT", "1");
    pid_t deserter = start_deserter(&line, &card);
    struct team team = open_by_address(2, "10.77.0.1");

    poll_gently();
    for (size_t rank = 0; rank < team.size; rank++)
        node_insert(team.members[rank].node, &card);
    for (fi_addr_t address = 0; address < 3; address++)
        meet(team.members[1].node, address);
    member_join(&team.members[1], 3);
    meet(team.members[1].node, 2);
    if (killed)
        CHECK_OK(kill(deserter, SIGKILL));
    close(line);
    CHECK_EQ(waitpid(deserter, NULL, 0), deserter);
    member_join(&team.members[0], 3);
    for (size_t rank = 0; rank < team.size; rank++)
        CHECK_EQ(member_joined(&team.members[rank]), FI_ECONNABORTED);
    CHECK_EQ(log_count("a collective of 3 members failed: member 2 has died"), 1);

    trying("a new group of the survivors");
    team_leave(&team);
    team_join(&team);
    team_close(&team);
}

TEST(a_member_that_closes_after_answering_some_fails_the_join_for_all)
{
    desert_join(false);
}

TEST(a_member_that_dies_after_answering_some_fails_the_join_for_all)
{
    desert_join(true);
}

/* Member 3 is no partner of member 1 in the first round, and leaves without a word to it. */
TEST(a_member_that_closes_while_parked_fails_the_join_for_all)
{
    set_setting("PEER_TIMEOUT", "1");
    struct team team = open_by_address(4, "10.77.0.1");
    struct node *bystander = node_open(&(struct node_options){.host = "10.77.0.1"});

    poll_gently();
    /* A channel stays parked only once each end has dialled. */
    meet(team.members[1].node, 3);
    park_only_link(team.members[3].node, bystander);
    meet(team.members[3].node, 1);
    meet(team.members[3].node, team.members[3].node->peer);
    park_only_link(team.members[1].node, bystander);
    member_close(&team.members[3]);
    for (size_t rank = 0; rank < 3; rank++)
        member_join(&team.members[rank], team.size);
    for (size_t rank = 0; rank < 3; rank++)
        CHECK_EQ(member_joined(&team.members[rank]), FI_ECONNABORTED);
    CHECK_EQ(log_count("a collective of 4 members failed: member 3 has died"), 1);
    team_close(&team);
}

TEST(a_member_that_has_joined_may_go_at_once)
{
    for (size_t size = 3; size <= 6; size++) {
        struct team team = open_by_address(size, "10.77.0.1");

        for (size_t rank = 0; rank < size; rank++)
            member_join(&team.members[rank], size);
        for (size_t rank = 0; rank < size; rank++) {
            CHECK_OK(member_joined(&team.members[rank]));
            member_close(&team.members[rank]);
        }
    }
}

TEST(a_join_that_waits_for_a_card_can_be_given_up)
{
    struct team team = open_by_address(3, "10.77.0.1");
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
