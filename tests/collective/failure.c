/* Members that die, leave or disagree. */
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "team.h"

enum { MEMBERS = 6, LAST = MEMBERS - 1 };

static void check_fails(struct call *call, size_t survivors, int error, const char *text)
{
    for (size_t rank = 0; rank < survivors; rank++) {
        trying("collective %d of %zu elements at member %zu", call->kind, call->count, rank);
        FINISH_WITH(&call->ops[rank], error);
        CHECK_TEXT(call->ops[rank].error_text, text);
    }
    call_free(call);
}

static void post_without_last(struct call *call, const struct team *team)
{
    call_prepare(call, MEMBERS, 1);
    for (size_t rank = 0; rank < LAST; rank++)
        call_post(call, &team->members[rank], rank);
}

/* It joins every group and then makes no call. */
static _Noreturn void be_victim(int line, size_t groups)
{
    struct member member = member_open(NULL);
    struct card card;

    CHECK_EQ(write(line, &member.node->card, sizeof card), sizeof card);
    for (size_t rank = 0; rank < MEMBERS; rank++) {
        CHECK_EQ(recv(line, &card, sizeof card, MSG_WAITALL), sizeof card);
        node_insert(member.node, &card);
    }
    for (size_t i = 0; i < groups; i++) {
        member_join(&member, MEMBERS);
        CHECK_OK(member_joined(&member));
    }
    _exit((int)read(line, &card, 1));
}

static pid_t open_team_with_victim(struct team *team, size_t groups)
{
    struct card card;
    int line[2];

    CHECK_OK(socketpair(AF_UNIX, SOCK_STREAM, 0, line));
    pid_t victim = fork();
    CHECK(victim >= 0);
    close(line[victim == 0 ? 0 : 1]);
    if (victim == 0)
        be_victim(line[1], groups);
    *team = team_open(LAST, NULL);
    CHECK_EQ(recv(line[0], &card, sizeof card, MSG_WAITALL), sizeof card);
    for (size_t rank = 0; rank < LAST; rank++) {
        node_insert(team->members[rank].node, &card);
        CHECK_EQ(write(line[0], &team->members[rank].node->card, sizeof card), sizeof card);
    }
    CHECK_EQ(write(line[0], &card, sizeof card), sizeof card);
    return victim;
}

/* Each kind of call has a group of its own, small and large, so that one death tests them all. */
TEST(killed_member_fails_every_call_everywhere)
{
    static struct team teams[2 * KINDS];
    static struct call calls[2 * KINDS];
    struct team team;
    pid_t victim = open_team_with_victim(&team, COUNT(teams));

    for (size_t i = 0; i < COUNT(teams); i++) {
        teams[i] = team;
        for (size_t rank = 0; rank < LAST; rank++)
            member_join(&teams[i].members[rank], MEMBERS);
        for (size_t rank = 0; rank < LAST; rank++)
            CHECK_OK(member_joined(&teams[i].members[rank]));
        calls[i] = (struct call){i % KINDS, i < KINDS ? 1 : 100000, .op = FI_SUM};
        post_without_last(&calls[i], &teams[i]);
    }
    CHECK_OK(kill(victim, SIGKILL));
    CHECK_EQ(waitpid(victim, NULL, 0), victim);
    poll_gently();
    for (size_t i = 0; i < COUNT(teams); i++) {
        check_fails(&calls[i], LAST, FI_ECONNABORTED, "member 5 has died");
        team_leave(&teams[i]);
    }
    CHECK_EQ(log_count("a collective of 6 members failed: member 5"), COUNT(teams) * LAST);

    trying("a new group of the survivors");
    team_join(&team);
    call_run((struct call){FI_ALLREDUCE, 100000, .op = FI_SUM}, &team);
    team_close(&team);
}

TEST(closed_endpoint_fails_this_call_the_next_and_a_join)
{
    struct team team = team_open(MEMBERS, NULL);
    struct call first = {FI_ALLTOALL, .count = 20000}, next = {FI_BROADCAST, .count = 1};

    team_join(&team);
    post_without_last(&first, &team);
    member_close(&team.members[LAST]);
    check_fails(&first, LAST, FI_ECONNABORTED, "member 5 has died, closed its endpoint");
    post_without_last(&next, &team);
    check_fails(&next, LAST, FI_ECONNABORTED, "member 5");
    team.size = LAST;
    team_leave(&team);
    for (size_t rank = 0; rank < LAST; rank++)
        member_join(&team.members[rank], MEMBERS);
    for (size_t rank = 0; rank < LAST; rank++)
        CHECK_EQ(member_joined(&team.members[rank]), FI_ECONNABORTED);
    team_close(&team);
}

/* A join links only members whose ranks differ by a power of two, so member 2 has never reached the
 * last, and has a message for it when the call fails. */
TEST(closed_endpoint_never_reached_does_not_hold_up_a_close)
{
    set_setting("PEER_TIMEOUT", "20");
    struct team team = team_open(MEMBERS, NULL);
    struct call call = {FI_ALLTOALL, .count = 1};

    team_join(&team);
    member_close(&team.members[LAST]);
    call_prepare(&call, MEMBERS, 1);
    for (size_t i = 0; i < LAST; i++)
        call_post(&call, &team.members[(2 + i) % LAST], (2 + i) % LAST);
    check_fails(&call, LAST, FI_ECONNABORTED, "member 5");
    team_close(&team);
    CHECK_EQ(log_count("FI_RIPSTOP_PEER_TIMEOUT"), 0);
}

TEST(member_that_has_finished_may_go_at_once)
{
    for (enum fi_collective_op kind = 0; kind < KINDS; kind++) {
        struct team team = team_open(MEMBERS, NULL);
        struct call call = {kind, kind % 2 ? 3 : 30000, .op = FI_SUM};
        team_join(&team);
        call_prepare(&call, MEMBERS, kind);
        call_post_all(&call, &team);
        for (size_t rank = 0; rank < MEMBERS; rank++) {
            FINISH(&call.ops[rank]);
            CHECK_OK(fi_close(&team.members[rank].group->fid));
            team.members[rank].group = NULL;
            member_close(&team.members[rank]);
        }
        call_check(&call);
    }
    CHECK_EQ(log_count_complaints(), 0);
}

TEST(closed_group_cancels_its_calls_and_fails_the_others)
{
    struct team team = team_open(MEMBERS, NULL);
    struct call call = {FI_ALLREDUCE, 300000, .op = FI_SUM};

    team_join(&team);
    call_prepare(&call, MEMBERS, 1);
    for (size_t rank = 1; rank < MEMBERS; rank++)
        call_post(&call, &team.members[rank], rank);
    poll_all();
    CHECK_OK(fi_close(&team.members[LAST].group->fid));
    team.members[LAST].group = NULL;
    FINISH_WITH(&call.ops[LAST], FI_ECANCELED);
    call_post(&call, &team.members[0], 0);
    check_fails(&call, LAST, FI_ENOTCONN, "member 5 has closed the group");
    team_close(&team);
}

/* In a barrier the other member sends first, and in a broadcast it only waits. */
TEST(group_closed_while_parked_fails_the_others)
{
    const struct call calls[] = {{.kind = FI_BARRIER}, {FI_BROADCAST, .count = 1, .root = 1}};

    poll_gently();
    for (size_t i = 0; i < COUNT(calls); i++) {
        struct team team = team_open(2, NULL);
        struct node *bystander = node_open(NULL);
        struct call call = calls[i];
        team_join(&team);
        park_only_link(team.members[0].node, bystander);
        CHECK_OK(fi_close(&team.members[1].group->fid));
        team.members[1].group = NULL;
        call_prepare(&call, 2, 1);
        call_post(&call, &team.members[0], 0);
        check_fails(&call, 1, FI_ENOTCONN, "member 1 has closed the group");
        team_close(&team);
        node_close(bystander);
    }
}

TEST(removed_address_fails_the_call)
{
    struct team team = team_open(MEMBERS, NULL);
    struct call call = {FI_ALLTOALL, .count = 20000};

    team_join(&team);
    post_without_last(&call, &team);
    CHECK_OK(fi_av_remove(team.members[0].node->av, &(fi_addr_t){LAST}, 1, 0));
    check_fails(&call, LAST, FI_ECONNABORTED, "member 5");
    team_close(&team);
}

TEST(members_that_disagree_get_an_error_and_no_result)
{
    const struct call odd_ones[] = {
        {FI_ALLREDUCE, 9, .op = FI_SUM},
        {FI_ALLREDUCE, 90000, .op = FI_SUM},
        {FI_ALLREDUCE, 8, .op = FI_MAX},
        {FI_ALLREDUCE, 8, &atomic_types[4], .op = FI_SUM},
        {.kind = FI_BARRIER},
    };
    struct team team = team_open(MEMBERS, NULL);

    for (size_t i = 0; i < COUNT(odd_ones); i++) {
        struct call usual = {FI_ALLREDUCE, 8, .op = FI_SUM}, odd = odd_ones[i];
        team_join(&team);
        post_without_last(&usual, &team);
        call_prepare(&odd, MEMBERS, 1);
        call_post(&odd, &team.members[LAST], LAST);
        FINISH_WITH(&odd.ops[LAST], FI_EINVAL);
        call_free(&odd);
        check_fails(&usual, LAST, FI_EINVAL, "differ in the kind of call");
        team_leave(&team);
    }
    team_close(&team);
}
