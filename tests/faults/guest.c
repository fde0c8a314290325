/* Being a good guest in a process, and in a container. */
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "suite.h"

static void confine(struct node *self UNUSED, size_t size UNUSED, uint64_t number UNUSED)
{
    forbid_cross_memory();
}

static void run_confined(bool self_too)
{
    struct member *peer = member_start(LOCAL);
    member_do(peer, confine, 0, 0);
    if (self_too)
        forbid_cross_memory();
    struct duo duo = duo_join(node_open(NULL), peer);
    member_begin(peer, send_pattern, 64 * MIB, 1);
    receive_pattern(duo.self, 64 * MIB, 1);
    member_finish(peer);
    member_begin(peer, receive_pattern, 64 * MIB, 2);
    send_pattern(duo.self, 64 * MIB, 2);
    member_finish(peer);
    check_runs(duo, "shm");
}

TEST(process_vm_readv_is_forbidden)
{
    run_confined(true);
}

TEST(process_vm_readv_is_forbidden_to_one_side)
{
    run_confined(false);
}

static void send_pattern_to(struct node *self, size_t size, uint64_t address)
{
    self->peer = address;
    send_pattern(self, size, 1);
}

static void start_a_job(struct member *job[3])
{
    for (size_t i = 0; i < 3; i++)
        member_open(job[i]);
    for (uint64_t i = 1; i < 3; i++) {
        member_insert(job[0], &job[i]->card);
        member_begin(job[i], receive_pattern, LARGE, 1);
        member_do(job[0], send_pattern_to, LARGE, i - 1);
        member_finish(job[i]);
    }
}

TEST(a_killed_run_leaves_nothing_behind_and_the_next_takes_its_ports)
{
    set_setting("PORTS", "50000-50001");
    const char *leftovers = "{ find /dev/shm $TMPDIR -mindepth 1; ss -Hxa; ss -Hlt;"
                            " tail -n +2 /proc/sysvipc/shm; } | wc -l";
    for (size_t run = 0; run < 2; run++) {
        struct member *job[] = {member_start(REMOTE), member_start(REMOTE), member_start("h3")};
        start_a_job(job);
        CHECK(number_from(REMOTE, leftovers) > 0);
        for (size_t i = 0; i < COUNT(job); i++)
            member_stop(job[i]);
        for (size_t i = 0; i < COUNT(job); i++)
            member_kill(job[i]);
        CHECK_EQ(number_from(REMOTE, leftovers), 0);
    }
    CHECK_EQ(log_count("peer [^ ]+ over shm"), 4);
}

struct trio {
    struct duo local, remote;
    size_t descriptors_before, rings_before;
};

static struct trio open_both_links(void)
{
    struct member *local = member_start(LOCAL), *remote = member_start(REMOTE);
    struct trio trio = {.descriptors_before = count_descriptors(),
                        .rings_before = count_mappings("memfd:")};
    trio.local = duo_join(node_open(NULL), local);
    trio.remote = duo_join(node_open(NULL), remote);
    converse(trio.local);
    converse(trio.remote);
    return trio;
}

static void check_undisturbed(struct trio trio)
{
    check_runs(trio.local, "shm");
    check_runs(trio.remote, "tcp ");
    CHECK_EQ(log_count("resumed"), 0);
}

TEST(a_forked_child_holds_nothing_and_its_exit_tears_nothing_down)
{
    struct trio trio = open_both_links();
    CHECK(count_mappings("memfd:") > trio.rings_before);
    pid_t child = fork();
    if (child == 0) {
        CHECK_EQ(count_descriptors(), trio.descriptors_before);
        CHECK_EQ(count_mappings("memfd:"), trio.rings_before);
        exit(0);
    }
    int status = -1;
    WAIT_UNTIL(waitpid(child, &status, WNOHANG) == child);
    CHECK_EQ(status, 0);
    check_undisturbed(trio);
}

TEST(a_command_inherits_no_descriptor)
{
    struct trio trio = open_both_links();
    CHECK_OK(system("! ls -l /proc/$$/fd | grep -v ' [012] -> ' | grep -E 'socket|anon|memfd'"));
    check_undisturbed(trio);
}

static void receive_in_turn(struct node *self, size_t size, uint64_t count)
{
    for (uint64_t tag = 0; tag < count; tag++)
        receive_pattern(self, size, tag);
}

static void send_in_turn(struct node *self, size_t size, uint64_t count)
{
    for (uint64_t tag = 0; tag < count; tag++)
        send_pattern(self, size, tag);
}

TEST(direct_copies_survive_stops_at_any_moment)
{
    enum { MESSAGES = 12, SIZE = 5 * MIB + 1 };
    set_setting("COPY", "direct");
    struct member *sender = member_start(LOCAL), *receiver = member_start(LOCAL);
    member_open(sender);
    member_open(receiver);
    member_insert(sender, &receiver->card);
    member_insert(receiver, &sender->card);
    member_begin(receiver, receive_in_turn, SIZE, MESSAGES);
    member_begin(sender, send_in_turn, SIZE, MESSAGES);
    for (unsigned i = 0; i < 2000 && !member_is_idle(receiver); i++) {
        member_stop(i % 2 ? sender : receiver);
        member_continue(i % 2 ? sender : receiver);
    }
    member_finish(sender);
    member_finish(receiver);
    CHECK_EQ(log_count_complaints(), 0);
}

static void exit_in_mid_transfer(struct node *self, size_t size UNUSED, uint64_t number UNUSED)
{
    static struct op delivered, unfinished;
    post_delivery(self, MEDIUM, 1, &delivered);
    FINISH(&delivered);
    post_delivery(self, 64 * MIB, 2, &unfinished);
    poll_all();
    exit(0);
}

static void exit_with_the_endpoint_open(const char *host)
{
    struct duo duo = duo_open(host);
    struct op receive;
    converse(duo);
    post_directed(duo.self, 64 * MIB, 2, &receive);
    member_exit_by(duo.peer, exit_in_mid_transfer);
    WAIT_WITHIN(5, is_done(&receive));
    receive_pattern(duo.self, MEDIUM, 1);
}

TEST(a_local_peer_exits_with_its_endpoint_open)
{
    exit_with_the_endpoint_open(LOCAL);
}

TEST(a_remote_peer_exits_with_its_endpoint_open)
{
    exit_with_the_endpoint_open(REMOTE);
}

/* If the provider's thread did not block it, the signal would go there and end the process. */
TEST(signals_stay_with_the_application)
{
    struct trio trio = open_both_links();
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, SIGUSR1);
    CHECK_OK(sigprocmask(SIG_BLOCK, &one, NULL));
    CHECK_OK(kill(getpid(), SIGUSR1));
    check_undisturbed(trio);
    CHECK_EQ(sigtimedwait(&one, NULL, &(struct timespec){0}), SIGUSR1);
}

TEST(too_few_descriptors_for_an_endpoint_is_an_error_that_leaks_none)
{
    node_close(node_open(NULL));
    struct rlimit usual, low;
    CHECK_OK(getrlimit(RLIMIT_NOFILE, &usual));
    size_t before = count_descriptors(), refusals = 0;
    for (int error = -1; error; refusals += error != 0) {
        struct node *node;
        CHECK(refusals < 64);
        low = (struct rlimit){before + refusals, usual.rlim_max};
        CHECK_OK(setrlimit(RLIMIT_NOFILE, &low));
        error = node_try_open(NULL, &node);
        nodes_close_all();
        CHECK_OK(setrlimit(RLIMIT_NOFILE, &usual));
        WAIT_UNTIL(count_descriptors() == before);
    }
    CHECK(refusals > 0);
}
