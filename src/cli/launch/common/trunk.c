#include "cli/launch/common/trunk.h"

#include "cli/common/cli.h"
#include "cli/launch/common/loop.h"
#include "cli/launch/common/spool.h"

/* A tag holds the type, the ID and the number. Its top bit keeps hellos, which come from anybody,
 * apart from the rest. */
enum { TYPE_SHIFT = 56, TYPE_MASK = 0x7f, ID_SHIFT = 32 };
#define HELLO_BIT (UINT64_C(1) << 63)

struct parcel {
    struct rs_callback sent;
    struct rs_trunk *trunk;
    size_t size; /* with this head */
    char bytes[];
};

static struct rs_worker worker;
static struct rs_listener listener;
static struct rs_engine engine;
static struct rs_source wakener;
static struct rs_trunk reception;
static struct rs_trunk_user receptionist;

/* One receive at a time keeps notes in order. One that names the peer also makes the channel count
 * it as needed, so that the peer time-out runs. */
static void await_note(struct rs_trunk *trunk)
{
    const struct rs_receive receive = {.iov = &(struct iovec){trunk->inbox, RS_NOTE_MOST},
                                       .count = 1,
                                       .tag = trunk->peer ? 0 : HELLO_BIT,
                                       .ignore = ~HELLO_BIT,
                                       .flags = FI_TAGGED | RS_CALLBACK,
                                       .context = &trunk->arrival};

    if (rs_engine_receive(&engine, trunk->peer, &receive) < 0 && trunk->peer)
        trunk->user->failed(trunk);
}

static void arrived(struct rs_callback *callback, const struct rs_completion *completion)
{
    struct rs_trunk *trunk = rs_container_of(callback, struct rs_trunk, arrival);
    uint64_t tag = completion->entry.tag;
    const struct rs_note note = {tag >> TYPE_SHIFT & TYPE_MASK, (tag >> ID_SHIFT) % RS_NOTE_IDS,
                                 (uint32_t)tag, trunk->inbox, completion->entry.len};

    if (completion->error && trunk->peer) {
        trunk->user->failed(trunk);
        return;
    }
    if (!completion->error && note.type < RS_NOTE_TYPES && trunk->user->handlers[note.type]) {
        trunk->inbox[note.size] = '\0';
        trunk->user->handlers[note.type](trunk->peer ? trunk : NULL, &note);
    }
    await_note(trunk);
}

static void listen_to(struct rs_trunk *trunk, struct rs_peer *peer,
                      const struct rs_trunk_user *user)
{
    *trunk = (struct rs_trunk){peer, user, {arrived}, rs_need(malloc(RS_NOTE_MOST + 1)), 0};
    await_note(trunk);
}

static void wake(RS_UNUSED struct rs_source *source)
{
}

bool rs_trunks_open(const struct rs_settings *settings, rs_note_handler *greeted)
{
    struct rs_settings own = *settings;

    /* As in an MPI job, refused calls are an outage: we have better ways to learn of a death. */
    own.mpi_job = true;
    own.links = 1U << RS_LINK_TCP;
    own.streams = 1;
    own.verbose = false;

    int result = rs_worker_open(&worker, &own, (struct rs_worker_options){.alone = true});
    if (result) {
        rs_cli_say("cannot open an endpoint: %s", strerror(-result));
        return false;
    }
    rs_worker_enter(&worker);
    if (rs_listener_open(&listener, &worker) != 0)
        return false;
    rs_engine_open(&engine, &listener, NULL);
    rs_source_open(&wakener, rs_worker_fd(&worker), EPOLLIN, wake);
    receptionist.handlers[RS_NOTE_HELLO] = greeted;
    if (greeted)
        listen_to(&reception, NULL, &receptionist);
    return true;
}

const struct rs_listener *rs_trunks_listener(void)
{
    return &listener;
}

const struct rs_card *rs_trunks_card(void)
{
    return rs_engine_card(&engine);
}

/* The poll comes last, so that the caller sees what the handlers have done before it sleeps again.
 * Going to sleep first sends what is held, which can run handlers too. */
void rs_trunks_turn(rs_time deadline)
{
    if (!wakener.ready) {
        rs_loop_turn(deadline);
        return;
    }

    bool busy = rs_worker_holds_output(&worker) || !rs_worker_quiesce(&worker);
    rs_loop_turn(busy ? 0 : rs_min(deadline, rs_worker_deadline(&worker)));
    rs_worker_count_empty_poll(&worker);
    rs_worker_poll_all(&worker);
}

void rs_trunk_open(struct rs_trunk *trunk, const struct rs_card *card,
                   const struct rs_trunk_user *user)
{
    listen_to(trunk, rs_need(rs_engine_peer(&engine, card)), user);
}

static void sent(struct rs_callback *callback, RS_UNUSED const struct rs_completion *completion)
{
    struct parcel *parcel = rs_container_of(callback, struct parcel, sent);

    parcel->trunk->unsent -= parcel->size;
    free(parcel);
}

/* A peer's failure is heard of through its receive. */
void rs_trunk_send(struct rs_trunk *trunk, struct rs_note note)
{
    if (!trunk->peer)
        return;

    struct parcel *parcel = rs_need(malloc(sizeof *parcel + note.size));
    const struct rs_send send = {
        .iov = &(struct iovec){parcel->bytes, note.size},
        .count = 1,
        .tag = (note.type == RS_NOTE_HELLO ? HELLO_BIT : 0) | (uint64_t)note.type << TYPE_SHIFT |
               (uint64_t)note.id << ID_SHIFT | note.number,
        .flags = FI_TAGGED | RS_CALLBACK,
        .context = parcel,
    };

    parcel->sent.done = sent;
    parcel->trunk = trunk;
    parcel->size = sizeof *parcel + note.size;
    trunk->unsent += parcel->size;
    if (note.size > 0)
        memcpy(parcel->bytes, note.bytes, note.size);

    int result = rs_engine_send(trunk->peer, &send);
    if (result != 0)
        sent(&parcel->sent, NULL);
    if (result == -FI_ENOMEM)
        rs_need(NULL);
}

bool rs_trunk_is_up(const struct rs_trunk *trunk)
{
    return trunk->peer && rs_peer_answers(trunk->peer);
}
