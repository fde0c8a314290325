#include "front/ompi/rank.h"

#include <stdio.h>
#include <unistd.h>

#include "base/guard.h"
#include "front/ompi/coll/team.h"
#include "openmpi/exchange.h"

enum { REQUESTS_KEPT = 8192, KEY_SIZE = 32, ERROR_TEXT_SIZE = 256, LAUNCHER_SECONDS = 2 };

struct rs_rank rs_rank;

/* Another process. Its peer's address points here. */
struct other_rank {
    struct rs_hashed by_name;
    struct rs_ompi_name name;
    struct rs_peer *peer;
    char *trouble; /* the engine's last word on it, or NULL */
    int error;     /* the MPI error that names it, or 0 until one is needed */
};

/* For a rank whose Open MPI has opened no endpoint of ours to share. */
static struct rs_worker own_worker;
static struct rs_listener own_listener;

/* MPI can start again after its last session has ended, while PMIx keeps what it was told. */
static unsigned starts;

static struct other_rank *member_at(fi_addr_t address)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    return address == FI_ADDR_NOTAVAIL ? NULL : (struct other_rank *)(uintptr_t)address;
}

struct rs_peer *rs_rank_peer_at(fi_addr_t source)
{
    return member_at(source) ? member_at(source)->peer : NULL;
}

static void peer_ended(struct rs_peer *peer, int error, const char *text)
{
    struct other_rank *member = member_at(peer->address);

    if (member && error && text && !member->trouble)
        member->trouble = strdup(text);
}

/* Any thread may call it. Open MPI's says yes as soon as MPI_Finalize has begun to wait. */
static int (*ask_if_finalized)(int *finalized);

static void describe(struct rs_json *json)
{
    int finalized = 0;

    if (ask_if_finalized)
        ask_if_finalized(&finalized);
    rs_json_bool(json, "pml", true);
    rs_json_bool(json, "finalized", finalized);
    rs_census_describe(json);
}

static const struct rs_peer_events peer_events = {.ended = peer_ended, .describe = describe};

/* We can notice a rank's death before the launcher does, and an abort here would then replace that
 * rank's exit status and the launcher's line about it. The lock is kept so that no other thread
 * aborts meanwhile. A job that goes on pays once. */
static void let_launcher_speak_first(void)
{
    static bool waited;

    if (!waited)
        sleep(LAUNCHER_SECONDS);
    waited = true;
}

int rs_rank_error(struct rs_peer *peer, int error)
{
    struct other_rank *member = peer ? member_at(peer->address) : NULL;
    char text[ERROR_TEXT_SIZE];

    if (error == FI_ETRUNC)
        return RS_MPI_ERR_TRUNCATE;
    if (error == FI_ENOMEM)
        return RS_MPI_ERR_NO_MEM;
    if (member && !member->error) {
        let_launcher_speak_first();
        snprintf(text, sizeof text, "Ripstop has lost rank %u: %.200s", member->name.rank,
                 member->trouble ? member->trouble : rs_errno_text(error));
        member->error = rs_ompi.add_error(RS_MPI_ERR_OTHER);
        rs_ompi.describe_error(member->error, text, (int)strlen(text) + 1);
    }
    return member && member->error > 0 ? member->error : RS_MPI_ERR_OTHER;
}

static struct rs_listener *open_own_listener(void)
{
    struct rs_settings settings;
    char error[RS_SETTING_ERROR_SIZE];

    if (!rs_settings_load(&settings, error)) {
        rs_say("%s", error);
        return NULL;
    }
    if (rs_worker_open(&own_worker, &settings, (struct rs_worker_options){.serialized = true}))
        return NULL;
    rs_worker_enter_control(&own_worker);

    int result = rs_listener_open(&own_listener, &own_worker);
    rs_worker_leave_control(&own_worker);
    if (result)
        rs_worker_close(&own_worker);
    /* The guard must not take it for a sign that Open MPI's own traffic has come to Ripstop. */
    else if (&ripstop_guard)
        atomic_fetch_sub(&ripstop_guard.listeners, 1);
    return result ? NULL : &own_listener;
}

static void close_own_listener(void)
{
    rs_worker_enter_control(&own_worker);
    rs_listener_close(&own_listener);
    rs_worker_leave_control(&own_worker);
    rs_worker_close(&own_worker);
}

void rs_rank_follow_thread_level(void)
{
    if (rs_rank.threaded || !*(rs_ompi.major == 4 ? rs_ompi.world_threaded : rs_ompi.uses_threads))
        return;
    rs_worker_take_threads(rs_rank.worker);
    rs_pool_empty(&rs_rank.requests);
    rs_rank.requests.room = 0;
    rs_rank.threaded = true;
}

bool rs_rank_open(void)
{
    struct rs_listener *listener = rs_listener_of_open_mpi();

    if (!listener)
        listener = open_own_listener();
    if (!listener)
        return false;
    *(void **)&ask_if_finalized = rs_ompi_symbol("PMPI_Finalized");
    rs_rank = (struct rs_rank){.worker = listener->worker};
    rs_list_init(&rs_rank.finished);
    rs_hash_init(&rs_rank.members);
    rs_pool_init(&rs_rank.requests, 0, REQUESTS_KEPT);
    /* Without these two, naps merely end later. */
    rs_bell_open(&rs_rank.bell, true);
    rs_worker_enter_control(rs_rank.worker);
    rs_rank.worker->yields_elsewhere = true;
    rs_rank.waker = rs_waker_open(rs_rank.worker);
    rs_engine_open(&rs_rank.engine, listener, NULL);
    rs_rank.engine.send_queue = rs_rank.engine.receive_queue = &rs_rank.queue;
    rs_rank.engine.events = &peer_events;
    rs_worker_leave_control(rs_rank.worker);
    rs_rank_follow_thread_level();
    return true;
}

static void forget_members(void)
{
    for (size_t bucket = 0; bucket <= rs_rank.members.mask; bucket++) {
        rs_hash_each(entry, &rs_rank.members, bucket) {
            struct other_rank *member = rs_hash_entry(entry, struct other_rank, by_name);
            free(member->trouble);
            free(member);
        }
    }
    rs_hash_clear(&rs_rank.members);
}

void rs_rank_close(void)
{
    struct rs_worker *worker = rs_rank.worker;

    if (!worker || rs_worker_inherited(worker))
        return;
    rs_worker_enter_control(worker);
    rs_engine_finish(&rs_rank.engine);
    worker->yields_elsewhere = false;
    rs_waker_close(rs_rank.waker, worker);

    int error = rs_worker_job_error(worker);
    rs_worker_leave_control(worker);
    if (worker == &own_worker)
        close_own_listener();
    forget_members();
    rs_queue_destroy(&rs_rank.queue);
    rs_pool_empty(&rs_rank.requests);
    rs_bell_close(&rs_rank.bell);
    rs_rank.worker = NULL;
    if (error)
        rs_ompi.abort(EXIT_FAILURE, "Ripstop could not deliver this rank's last messages");
}

static const char *key_of(unsigned start, char key[KEY_SIZE])
{
    snprintf(key, KEY_SIZE, "ripstop.card.%u", start);
    return key;
}

void rs_rank_publish(void)
{
    static const struct rs_card none;
    char key[KEY_SIZE];

    rs_ompi_publish(key_of(++starts, key), rs_rank.worker ? rs_engine_card(&rs_rank.engine) : &none,
                    sizeof none);
}

static bool look_up(struct rs_ompi_name name, bool expected, struct rs_card *card)
{
    struct rs_ompi_name self = rs_ompi.self()->name;
    char key[KEY_SIZE];

    if (name.job == self.job && name.rank == self.rank) {
        *card = *rs_engine_card(&rs_rank.engine);
        return true;
    }
    /* Another job's count of starts is not known, and nearly always 1. */
    return rs_ompi_look_up(name, key_of(name.job == self.job ? starts : 1, key), expected, card,
                           sizeof *card) &&
           !rs_card_fault(card);
}

bool rs_rank_is_joined_by(struct rs_ompi_name name)
{
    struct rs_card card;

    return look_up(name, false, &card);
}

static uint64_t hash_of(struct rs_ompi_name name)
{
    return rs_mix((uint64_t)name.job << 32 | name.rank);
}

/* The hash is a bijection, so it stands for the name. */
static struct rs_peer *find(struct rs_ompi_name name)
{
    rs_hash_each(entry, &rs_rank.members, hash_of(name)) {
        const struct other_rank *member = rs_hash_entry(entry, struct other_rank, by_name);
        if (member->by_name.hash == hash_of(name))
            return member->peer;
    }
    return NULL;
}

static struct rs_peer *add(struct rs_ompi_name name, const struct rs_card *card)
{
    struct other_rank *member = malloc(sizeof *member);
    struct rs_peer *peer = member ? rs_engine_peer(&rs_rank.engine, card) : NULL;

    if (!peer) {
        rs_say("no memory to meet rank %u", name.rank);
        free(member);
        return NULL;
    }
    *member = (struct other_rank){.name = name, .peer = peer};
    peer->address = (uintptr_t)member;
    rs_hash_insert(&rs_rank.members, &member->by_name, hash_of(name));
    return peer;
}

struct rs_peer *rs_rank_meet(struct rs_ompi_name name)
{
    struct rs_card card;

    rs_worker_enter(rs_rank.worker);

    struct rs_peer *peer = find(name);
    rs_worker_leave(rs_rank.worker);
    if (peer)
        return peer;
    if (!look_up(name, true, &card)) {
        rs_say("the launcher has no card of rank %u", name.rank);
        return NULL;
    }
    rs_worker_enter(rs_rank.worker);
    peer = find(name);
    if (!peer)
        peer = add(name, &card);
    rs_worker_leave(rs_rank.worker);
    return peer;
}
