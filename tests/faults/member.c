#include "member.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MEMBERS_MOST = 96, OWN_LINE = 3 };

/* Longer than any wait inside a task, so that the member, which knows more, fails first. */
#define TASK_SECONDS 120.0

/* A fork shares its parent's addresses, so a task travels as a pointer. */
struct order {
    member_task *task;
    size_t size;
    uint64_t number;
    struct card card;
};

struct report {
    struct card card;
    double answer;
};

static struct member members[MEMBERS_MOST];
static size_t member_count;

/* In a member. */
static struct node *own_node;
static struct order current_order;
static struct report next_report;

static pid_t read_host_pid(const char *host)
{
    char text[64];
    snprintf(text, sizeof text, "/run/testhosts/%s.pid", host);
    FILE *file = fopen(text, "re");
    CHECK(file && fgets(text, sizeof text, file));
    fclose(file);
    return (pid_t)strtol(text, NULL, 10);
}

static void enter_host(const char *host)
{
    static const char *const spaces[] = {"net", "uts", "ipc", "mnt"};
    pid_t pid = read_host_pid(host);
    for (size_t i = 0; i < COUNT(spaces); i++) {
        char path[64];
        snprintf(path, sizeof path, "/proc/%d/ns/%s", pid, spaces[i]);
        int fd = open(path, O_RDONLY | O_CLOEXEC);
        CHECK_OK(setns(fd, 0));
        close(fd);
    }
}

/* False if nothing has come yet. */
static bool hear(int line, void *message, size_t size)
{
    ssize_t got = recv(line, message, size, MSG_DONTWAIT);
    if (got < 0 && errno == EAGAIN)
        return false;
    if (got != (ssize_t)size)
        FAIL("another process of this test has ended early");
    return true;
}

static _Noreturn void serve(const char *host, int line)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    CHECK_EQ(dup2(line, OWN_LINE), OWN_LINE);
    closefrom(OWN_LINE + 1);
    enter_host(host);
    for (;;) {
        WAIT_WITHIN(2 * TASK_SECONDS, hear(OWN_LINE, &current_order, sizeof current_order));
        current_order.task(own_node, current_order.size, current_order.number);
        CHECK_EQ(send(OWN_LINE, &next_report, sizeof next_report, 0), sizeof next_report);
    }
}

struct member *member_start(const char *host)
{
    CHECK(member_count < MEMBERS_MOST);
    int lines[2];
    CHECK_OK(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, lines));
    fflush(NULL);
    pid_t pid = fork();
    CHECK(pid >= 0);
    if (pid == 0)
        serve(host, lines[1]);
    close(lines[1]);
    struct member *member = &members[member_count++];
    *member = (struct member){.host = host, .pid = pid, .line = lines[0]};
    snprintf(member->name, sizeof member->name, "%s:%d", host, pid);
    return member;
}

static void give(struct member *member, struct order order)
{
    CHECK(member->pid && !member->busy);
    CHECK_EQ(send(member->line, &order, sizeof order, MSG_NOSIGNAL), sizeof order);
    member->busy = true;
}

void member_begin(struct member *member, member_task *task, size_t size, uint64_t number)
{
    give(member, (struct order){.task = task, .size = size, .number = number});
}

bool member_is_idle(struct member *member)
{
    struct report report;
    if (member->busy && hear(member->line, &report, sizeof report)) {
        member->busy = false;
        member->card = report.card;
        member->answer = report.answer;
    }
    return !member->busy;
}

void member_finish(struct member *member)
{
    WAIT_WITHIN(TASK_SECONDS, member_is_idle(member));
}

void member_do(struct member *member, member_task *task, size_t size, uint64_t number)
{
    member_begin(member, task, size, number);
    member_finish(member);
}

void member_answer(double answer)
{
    next_report.answer = answer;
}

static void open_own_node(struct node *self UNUSED, size_t size UNUSED, uint64_t number UNUSED)
{
    nodes_close_all();
    own_node = node_open(NULL);
    next_report.card = own_node->card;
}

void member_open(struct member *member)
{
    member_do(member, open_own_node, 0, 0);
}

static void insert_given_card(struct node *self, size_t size UNUSED, uint64_t number UNUSED)
{
    node_insert(self, &current_order.card);
}

void member_insert(struct member *member, const struct card *card)
{
    give(member, (struct order){.task = insert_given_card, .card = *card});
    member_finish(member);
}

void member_kill(struct member *member)
{
    CHECK(member->pid > 0);
    CHECK_OK(kill(member->pid, SIGKILL));
    CHECK_EQ(waitpid(member->pid, NULL, 0), member->pid);
    member->pid = 0;
}

void member_stop(struct member *member)
{
    CHECK(member->pid > 0);
    CHECK_OK(kill(member->pid, SIGSTOP));
    CHECK_EQ(waitpid(member->pid, NULL, WUNTRACED), member->pid);
}

void member_continue(struct member *member)
{
    CHECK(member->pid > 0);
    CHECK_OK(kill(member->pid, SIGCONT));
}

static void await_exit(struct member *member)
{
    int status = -1;
    WAIT_WITHIN(TASK_SECONDS, waitpid(member->pid, &status, WNOHANG) == member->pid);
    CHECK_EQ(status, 0);
    member->pid = 0;
}

void member_exit_by(struct member *member, member_task *task)
{
    member_begin(member, task, 0, 0);
    await_exit(member);
}

static void close_and_exit(struct node *self UNUSED, size_t size UNUSED, uint64_t number UNUSED)
{
    nodes_close_all();
    exit(0);
}

void member_end(struct member *member)
{
    member_exit_by(member, close_and_exit);
}

void members_end_all(void)
{
    for (size_t i = 0; i < member_count; i++)
        if (members[i].pid)
            member_begin(&members[i], close_and_exit, 0, 0);
    for (size_t i = 0; i < member_count; i++)
        if (members[i].pid)
            await_exit(&members[i]);
}
