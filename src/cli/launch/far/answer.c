/* Runs `ripstop status` for the hub. */
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "cli/common/paths.h"
#include "cli/launch/common/loop.h"
#include "cli/launch/far/far.h"

static struct rs_trunk *hub;
static uint32_t question;
static struct rs_child status;
static struct rs_source output;

static void pass_output(struct rs_source *source)
{
    struct rs_spool piece = {0};

    if (!rs_spool_read(&piece, source->fd))
        rs_source_close(source);
    rs_trunk_send(hub, (struct rs_note){RS_NOTE_ANSWER, question, 0, piece.bytes, piece.size});
    rs_spool_free(&piece);
}

static void forget(RS_UNUSED struct rs_child *child, RS_UNUSED int wait_status)
{
}

/* A new question means that the hub has given up the last. */
void rs_answer_status(struct rs_trunk *trunk, const struct rs_note *note)
{
    char folder[PATH_MAX], path[PATH_MAX];
    int ends[2];

    hub = trunk;
    question = note->id;
    rs_source_close(&output);
    rs_child_abandon(&status);
    if (!rs_path_installed("bin", "ripstop", folder, path) || pipe2(ends, O_CLOEXEC) != 0)
        return;

    const struct rs_child_plan plan = {.argv =
                                           (char *[]){path, "status", "--json", "--local", NULL},
                                       .stdio = {RS_CHILD_NOTHING, ends[1], RS_CHILD_NOTHING},
                                       .parting_signal = SIGKILL};
    rs_child_start(&status, &plan, forget);
    close(ends[1]);
    rs_source_open(&output, ends[0], EPOLLIN, pass_output);
}
