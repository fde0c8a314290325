/* Running our own program on a far host, through the user's ssh. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "cli/common/cli.h"
#include "cli/common/paths.h"
#include "cli/launch/hub/hub.h"
#include "cli/launch/hub/launcher.h"

enum { OWN_WORDS_MOST = 8 };

/* ssh makes its descriptors non-blocking, so it must not share the launcher's. */
static struct rs_source output;
static int output_end;
/* Found once: the file may be replaced while the job runs. */
static char self[PATH_MAX];

void rs_ssh_flush_output(void)
{
    char piece[PIPE_BUF];

    for (ssize_t got; output.ready && (got = read(output.fd, piece, sizeof piece)) > 0;)
        fwrite(piece, 1, (size_t)got, stderr);
}

static void pass_output(RS_UNUSED struct rs_source *source)
{
    rs_ssh_flush_output();
}

static bool open_output(void)
{
    int ends[2];

    if (output.ready)
        return true;
    if (pipe2(ends, O_CLOEXEC) != 0 || fcntl(ends[0], F_SETFL, O_NONBLOCK) != 0)
        return false;
    output_end = ends[1];
    rs_source_open(&output, ends[0], EPOLLIN, pass_output);
    return true;
}

/* Only our own path and numbers reach the far shell, and that path is known to need no quotes. */
static bool run(struct rs_child *child, const struct rs_far_host *host, const char *arguments,
                struct rs_child_plan plan, void (*ended)(struct rs_child *child, int wait_status))
{
    const struct rs_spool *ssh = rs_launcher_ssh();
    const char **argv = rs_need(calloc(ssh->size + OWN_WORDS_MOST, sizeof *argv));
    struct rs_spool command = {0};
    size_t count = 0;

    rs_each_word(word, ssh->bytes, ssh->size)
    {
        argv[count++] = word;
        /* As the launchers do: a forwarded display would keep the session open. */
        if (count == 1 && strcmp(basename(word), "ssh") == 0)
            argv[count++] = "-x";
    }
    rs_spool_print(&command, "exec %s %s %s", self, arguments, rs_hub.launch.desk);
    argv[count++] = host->name;
    argv[count] = command.bytes;
    plan.argv = (char *const *)argv;
    plan.parting_signal = SIGTERM;

    bool started = rs_child_start(child, &plan, ended);
    rs_spool_free(&command);
    free(argv);
    return started;
}

/* The whole brief waits in a pipe, so the key is in no file and we never block. */
static int pipe_with(const struct rs_brief *brief)
{
    struct rs_spool text = {0};
    int ends[2];

    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0)
        return -1;
    rs_brief_write(brief, &text);
    errno = E2BIG;

    bool whole = write(ends[1], text.bytes, text.size) == (ssize_t)text.size;
    rs_spool_free(&text);
    close(ends[1]);
    if (!whole)
        close(ends[0]);
    return whole ? ends[0] : -1;
}

bool rs_ssh_start_far_half(struct rs_far_host *host, const struct rs_brief *brief,
                           void (*ended)(struct rs_child *child, int wait_status))
{
    char folder[PATH_MAX];

    if (!self[0] && !rs_path_installed("libexec", "ripstop-launch", folder, self))
        return false;

    int input = open_output() ? pipe_with(brief) : -1;

    if (input < 0) {
        rs_cli_say("cannot write to ssh: %s", strerror(errno));
        return false;
    }

    const struct rs_child_plan plan = {.stdio = {input, output_end, output_end}};
    bool started = run(&host->ssh, host, "far", plan, ended);
    close(input);
    return started;
}

/* Without a terminal, ssh cannot ask for a password in mid-job. */
static bool leave_terminal(void)
{
    setsid();
    return setenv("SSH_ASKPASS_REQUIRE", "never", 1) == 0;
}

bool rs_ssh_probe(struct rs_far_host *host, void (*ended)(struct rs_child *child, int wait_status))
{
    const struct rs_child_plan plan = {
        .stdio = {RS_CHILD_NOTHING, RS_CHILD_NOTHING, RS_CHILD_NOTHING}, .prepare = leave_terminal};
    char arguments[sizeof "probe 4294967295"];

    snprintf(arguments, sizeof arguments, "probe %u", host->pid);
    return run(&host->probe, host, arguments, plan, ended);
}
