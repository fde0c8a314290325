/* A call is one daemon: the agent that has asked for it, and then its connection to the launcher.
 */
#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "cli/common/cli.h"
#include "cli/launch/common/command.h"
#include "cli/launch/common/splice.h"
#include "cli/launch/hub/hub.h"

enum { SIGNAL_STATUS = 128, SSH_FAILURE = 255 };

struct daemon_call {
    struct rs_list in_host;
    uint32_t id;
    struct rs_caller *agent; /* NULL once it has its answer */
    const char *words;       /* the agent's */
    size_t size;
    uint16_t port;
    bool cut_off; /* its connection is closed, so the daemon's status means nothing */
    bool done;
    struct rs_splice splice;
};

static uint32_t last_id;

static struct daemon_call *call_at(struct rs_list *member)
{
    return rs_container_of(member, struct daemon_call, in_host);
}

static struct rs_far_host *host_of(struct rs_trunk *trunk)
{
    return rs_container_of(trunk, struct rs_far_host, trunk);
}

/* The newest come first. */
static struct daemon_call *find(struct rs_trunk *trunk, uint32_t id)
{
    rs_list_each(member, &host_of(trunk)->daemons)
        if (call_at(member)->id == id)
            return call_at(member);
    return NULL;
}

static void release_agent(struct daemon_call *call, uint8_t status)
{
    if (call->agent)
        rs_caller_answer(call->agent, &status, 1);
    call->agent = NULL;
}

static void start(struct rs_far_host *host, const struct daemon_call *call)
{
    rs_trunk_send(&host->trunk,
                  (struct rs_note){RS_NOTE_START, call->id, 0, call->words, call->size});
}

static const char *take_word(struct daemon_call *call)
{
    const char *word = call->words;
    size_t size = rs_min(strlen(word) + 1, call->size);

    call->words += size;
    call->size -= size;
    return word;
}

/* Open MPI puts a hostfile's port after the host's name. */
static const char *take_ssh_port(struct daemon_call *call)
{
    if (strcmp(call->words, "-p") != 0)
        return "";
    take_word(call);
    return take_word(call);
}

void rs_calls_request(struct rs_caller *agent, const char *words, size_t size)
{
    struct daemon_call wanted = {.agent = agent, .words = words, .size = size};
    const char *name = take_word(&wanted);
    const char *ssh_port = take_ssh_port(&wanted);

    wanted.port = rs_command_port(wanted.words, wanted.size);
    if (name[0] == '-')
        rs_hub_fail("\"%s\" is not the name of a host", name);
    else if (!wanted.port || wanted.size > RS_NOTE_MOST)
        rs_hub_fail("the launcher's command for %s is too long or has no IPv4 address in it", name);

    struct rs_far_host *host = rs_hub.failed_at ? NULL : rs_hosts_find(name, ssh_port);
    if (host && host->state == RS_HOST_GONE && !rs_hub.failed_at && !rs_hub_is_interrupted())
        rs_hosts_blame(host, "it went while the job had nothing there");
    if (!host || host->state > RS_HOST_JOINED) {
        release_agent(&wanted, SSH_FAILURE);
        return;
    }

    struct daemon_call *call = rs_need(malloc(sizeof *call));
    *call = wanted;
    call->id = ++last_id % RS_NOTE_IDS;
    rs_list_prepend(&host->daemons, &call->in_host);
    if (host->state == RS_HOST_JOINED)
        start(host, call);
}

void rs_calls_start(struct rs_far_host *host)
{
    rs_list_each(member, &host->daemons)
        start(host, call_at(member));
}

void rs_calls_drop(struct rs_far_host *host)
{
    rs_list_each(member, &host->daemons) {
        release_agent(call_at(member), SSH_FAILURE);
        rs_splice_finish(&call_at(member)->splice);
    }
}

bool rs_calls_are_done(struct rs_far_host *host)
{
    rs_list_each(member, &host->daemons)
        if (!call_at(member)->done)
            return false;
    return true;
}

/* MPICH takes an agent that leaves before it has accepted the daemon's call for a failure. */
static void spoke(struct rs_splice *splice)
{
    release_agent(rs_container_of(splice, struct daemon_call, splice), RS_EXIT_OK);
}

static void hung_up(struct rs_splice *splice)
{
    rs_container_of(splice, struct daemon_call, splice)->cut_off = true;
    rs_trunk_send(splice->trunk, (struct rs_note){.type = RS_NOTE_CLOSE, .id = splice->id});
}

static const struct rs_splice_user launcher_end = {spoke, hung_up};

void rs_calls_opened(struct rs_trunk *trunk, const struct rs_note *note)
{
    struct daemon_call *call = find(trunk, note->id);

    if (!call || !call->agent || call->splice.trunk)
        return;

    const struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(call->port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0) {
        rs_hub_fail("cannot connect %s to the launcher: %s", host_of(trunk)->name, strerror(errno));
        release_agent(call, SSH_FAILURE);
        return;
    }
    /* A failure shows as a hang-up. */
    (void)!connect(fd, (const struct sockaddr *)&address, sizeof address);
    rs_splice_open(&call->splice, fd, trunk, call->id, &launcher_end);
}

void rs_calls_pass(struct rs_trunk *trunk, const struct rs_note *note)
{
    struct daemon_call *call = find(trunk, note->id);

    if (call)
        rs_splice_take(&call->splice, note);
}

/* The launcher judges this as it would without us. */
void rs_calls_closed(struct rs_trunk *trunk, const struct rs_note *note)
{
    struct daemon_call *call = find(trunk, note->id);

    if (!call || call->cut_off)
        return;
    rs_cli_say("the launcher's daemon on %s has hung up, but not ended", host_of(trunk)->name);
    call->cut_off = true;
    release_agent(call, SSH_FAILURE);
    rs_splice_finish(&call->splice);
}

/* A daemon also ends badly when the launcher aborts the job, which then says why by itself. */
static void judge(struct rs_far_host *host, const struct daemon_call *call, int status)
{
    int signal = status - SIGNAL_STATUS;

    if (host->state != RS_HOST_JOINED || rs_hub_is_interrupted() || rs_hub.failed_at)
        return;
    if (call->agent)
        rs_hub_fail("the launcher's daemon did not start on %s (exit status %d)", host->name,
                    status);
    else if (signal > 0 && signal < NSIG && !call->cut_off)
        rs_hosts_blame(host, "the launcher's daemon there was killed (%s)", strsignal(signal));
}

void rs_calls_ended(struct rs_trunk *trunk, const struct rs_note *note)
{
    struct daemon_call *call = find(trunk, note->id);
    uint8_t status = (uint8_t)note->number;

    if (!call)
        return;
    call->done = status == 0 && !call->agent;
    judge(host_of(trunk), call, status);
    if (status != 0 && !call->cut_off && !rs_hub.suspect) {
        rs_hub.suspect = host_of(trunk);
        rs_hub.suspect_status = status;
    }
    release_agent(call, status ? status : SSH_FAILURE);
    rs_splice_finish(&call->splice);
}
