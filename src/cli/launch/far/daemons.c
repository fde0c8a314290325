/* The launcher's daemons on this host, each with a relay that takes its one call. Open MPI has one
 * for the job, and MPICH one more for each spawn. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "cli/common/cli.h"
#include "cli/launch/common/command.h"
#include "cli/launch/common/splice.h"
#include "cli/launch/far/far.h"
#include "cli/launch/gate/owner.h"

enum { UNSENT_MOST = 1 << 20 };

/* For a daemon to end, once it has closed its connection. */
#define ENDING_PATIENCE (5 * RS_SECOND)

struct far_daemon {
    struct rs_list in_daemons;
    uint32_t id;
    struct rs_child process;
    struct rs_source relay;
    struct rs_splice splice;
    rs_time hung_up_at; /* 0 if it has not, or the hub knows */
};

static const struct rs_launch *launch;
static struct rs_trunk *hub;
static struct rs_list daemons = {&daemons, &daemons};
static struct rs_source output; /* one pipe takes what they all print */
static int output_end;
static uint16_t newest_port;

static struct far_daemon *daemon_at(struct rs_list *member)
{
    return rs_container_of(member, struct far_daemon, in_daemons);
}

static struct far_daemon *find(uint32_t id)
{
    rs_list_each(member, &daemons)
        if (daemon_at(member)->id == id)
            return daemon_at(member);
    return NULL;
}

static bool pass_some_output(void)
{
    struct rs_spool piece = {0};

    rs_spool_read(&piece, output.fd);

    bool any = piece.size > 0;
    if (any)
        rs_trunk_send(hub, (struct rs_note){RS_NOTE_OUTPUT, 0, 0, piece.bytes, piece.size});
    rs_spool_free(&piece);
    return any;
}

static void pass_output(RS_UNUSED struct rs_source *source)
{
    pass_some_output();
}

bool rs_daemons_open(const struct rs_launch *wanted)
{
    int ends[2];

    launch = wanted;
    if (pipe2(ends, O_CLOEXEC) != 0 || fcntl(ends[0], F_SETFL, O_NONBLOCK) != 0) {
        rs_cli_say("cannot make a pipe: %s", strerror(errno));
        return false;
    }
    output_end = ends[1];
    rs_source_open(&output, ends[0], EPOLLIN, pass_output);
    return true;
}

static void spoke(RS_UNUSED struct rs_splice *splice)
{
}

static void hung_up(struct rs_splice *splice)
{
    rs_container_of(splice, struct far_daemon, splice)->hung_up_at = rs_now();
}

static const struct rs_splice_user daemon_end = {spoke, hung_up};

static void take_call(struct rs_source *relay)
{
    struct far_daemon *daemon = rs_container_of(relay, struct far_daemon, relay);
    int fd = accept4(relay->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);

    if (fd < 0)
        return;

    enum rs_owner owner = rs_owner_of_peer(fd);
    if (owner == RS_OWNER_STRANGER || (owner == RS_OWNER_UNKNOWN && launch->keyed)) {
        close(fd);
        return;
    }
    rs_source_close(relay);
    rs_trunk_send(hub, (struct rs_note){.type = RS_NOTE_OPENED, .id = daemon->id});
    rs_splice_open(&daemon->splice, fd, hub, daemon->id, &daemon_end);
}

static bool open_relay(struct far_daemon *daemon)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    if (fd < 0)
        return false;
    rs_source_open(&daemon->relay, fd, EPOLLIN, take_call);
    if (bind(fd, (struct sockaddr *)&address, sizeof address) != 0 || listen(fd, SOMAXCONN) != 0 ||
        getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address}) != 0)
        return false;
    newest_port = ntohs(address.sin_port);
    return true;
}

/* The launcher sees the connection end only now. So the hub always has the status first, and does
 * not depend on the ranks, which may have inherited the socket. */
static void retire(struct far_daemon *daemon, int status)
{
    rs_splice_drain(&daemon->splice);
    while (pass_some_output())
        continue;
    rs_trunk_send(
        hub, (struct rs_note){.type = RS_NOTE_ENDED, .id = daemon->id, .number = (uint32_t)status});
    rs_source_close(&daemon->relay);
    rs_list_remove(&daemon->in_daemons);
    free(daemon);
}

static void ended(struct rs_child *child, int wait_status)
{
    retire(rs_container_of(child, struct far_daemon, process), rs_exit_status_of(wait_status));
}

static bool prepare_daemon(void)
{
    if (launch->family == RS_MPI_MPICH)
        return rs_launch_prepare_mpich(launch);
    if (launch->family == RS_MPI_OPEN_MPI_5)
        return rs_launch_prepare_gate(launch, newest_port);
    return !launch->keyed || rs_launch_prepare_gate(launch, 0);
}

/* The launcher has written the command for the shell that ssh would have run. */
static bool start(struct far_daemon *daemon, const struct rs_note *note)
{
    char *shell = getenv("SHELL");
    struct rs_spool line = {0};

    rs_command_divert(note->bytes, note->size, newest_port, launch->family == RS_MPI_OPEN_MPI_5,
                      &line);

    const struct rs_child_plan plan = {
        .argv = (char *[]){shell && *shell ? shell : "/bin/sh", "-c", line.bytes, NULL},
        .stdio = {RS_CHILD_NOTHING, output_end, output_end},
        .prepare = prepare_daemon,
    };
    bool started = rs_child_start(&daemon->process, &plan, ended);
    rs_spool_free(&line);
    return started;
}

void rs_daemons_start(struct rs_trunk *trunk, const struct rs_note *note)
{
    struct far_daemon *daemon = rs_need(calloc(1, sizeof *daemon));

    hub = trunk;
    daemon->id = note->id;
    rs_list_append(&daemons, &daemon->in_daemons);
    if (!open_relay(daemon) || !start(daemon, note))
        retire(daemon, RS_EXIT_CANNOT_EXECUTE);
}

void rs_daemons_pass(RS_UNUSED struct rs_trunk *trunk, const struct rs_note *note)
{
    struct far_daemon *daemon = find(note->id);

    if (daemon)
        rs_splice_take(&daemon->splice, note);
}

void rs_daemons_close(RS_UNUSED struct rs_trunk *trunk, const struct rs_note *note)
{
    struct far_daemon *daemon = find(note->id);

    if (daemon)
        rs_splice_finish(&daemon->splice);
}

void rs_daemons_review(rs_time now)
{
    rs_source_want(&output, hub && hub->unsent > UNSENT_MOST ? 0 : EPOLLIN);
    rs_list_each(member, &daemons) {
        struct far_daemon *daemon = daemon_at(member);

        if (!daemon->hung_up_at || now < daemon->hung_up_at + ENDING_PATIENCE)
            continue;
        daemon->hung_up_at = 0;
        rs_trunk_send(hub, (struct rs_note){.type = RS_NOTE_CLOSE, .id = daemon->id});
    }
}

void rs_daemons_dismiss(void)
{
    rs_list_each(member, &daemons) {
        rs_source_close(&daemon_at(member)->relay);
        rs_splice_finish(&daemon_at(member)->splice);
    }
}

bool rs_daemons_are_gone(void)
{
    return rs_list_empty(&daemons);
}
