#include "job/root/hub.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* How long a job that failed to start stays to tell the cause to members that come later. */
#define LINGER (2 * RS_SECOND)

bool rs_hub_init(struct rs_hub *hub, uint32_t size)
{
    *hub = (struct rs_hub){.size = size, .deadline = RS_NEVER, .first_left = size};
    hub->seats = calloc(size, sizeof *hub->seats);
    hub->blobs = calloc(size, sizeof *hub->blobs);
    /* Reserved now, so that lack of memory can itself be reported. */
    return hub->seats && hub->blobs &&
           rs_bytes_reserve(&hub->failure, RS_MESSAGE_HEADER_SIZE + RS_MESSAGE_SHORT);
}

void rs_hub_destroy(struct rs_hub *hub)
{
    for (uint32_t rank = 0; hub->blobs && rank < hub->size; rank++)
        rs_bytes_free(&hub->blobs[rank]);
    free(hub->blobs);
    free(hub->seats);
    rs_bytes_free(&hub->result);
    rs_bytes_free(&hub->failure);
}

static bool has_failed(const struct rs_hub *hub)
{
    return hub->failure.size > 0;
}

void rs_hub_fail(struct rs_hub *hub, int error, const char *format, ...)
{
    struct rs_failure failure = {.error = error};
    va_list arguments;

    if (has_failed(hub))
        return;
    va_start(arguments, format);
    vsnprintf(failure.text, sizeof failure.text, format, arguments);
    va_end(arguments);
    rs_failure_write(&hub->failure, &failure);
}

bool rs_hub_is_seated(const struct rs_hub *hub, uint32_t rank)
{
    return hub->seats[rank].state == RS_SEAT_BUSY || hub->seats[rank].state == RS_SEAT_WAITING;
}

static void finish_round(struct rs_hub *hub)
{
    struct rs_bytes result = {0};

    if (!rs_result_write(&result, hub->blobs, hub->size)) {
        rs_hub_fail(hub, ENOMEM, "rank 0 has no memory for the blobs of all members");
        return;
    }
    rs_bytes_free(&hub->result);
    hub->result = result;
    for (uint32_t rank = 0; rank < hub->size; rank++) {
        hub->seats[rank].state = RS_SEAT_BUSY;
        hub->seats[rank].sent = 0;
        rs_bytes_free(&hub->blobs[rank]);
    }
    hub->waiting = 0;
    hub->started = true;
    hub->deadline = RS_NEVER;
}

static void fail_for_leaver(struct rs_hub *hub)
{
    rs_hub_fail(hub, ECONNRESET, "rank %u (%s) has left the job", hub->first_left,
                hub->seats[hub->first_left].label);
}

static void enter(struct rs_hub *hub, uint32_t rank, enum rs_call call, struct ripstop_blob blob)
{
    hub->seats[rank].state = RS_SEAT_WAITING;
    if (hub->waiting++ == 0) {
        hub->first_waiting = rank;
        hub->call = call;
    }
    if (hub->first_left < hub->size)
        fail_for_leaver(hub);
    else if (call != hub->call)
        rs_hub_fail(hub, EINVAL, "rank %u is in %s while rank %u is in %s", rank,
                    rs_call_name(call), hub->first_waiting, rs_call_name(hub->call));
    else if (!rs_bytes_append(&hub->blobs[rank], blob.data, blob.size))
        rs_hub_fail(hub, ENOMEM, "rank 0 has no memory for the blob of rank %u", rank);
    else if (hub->waiting == hub->size)
        finish_round(hub);
}

static void leave(struct rs_hub *hub, uint32_t rank)
{
    hub->seats[rank].state = RS_SEAT_LEFT;
    if (hub->first_left == hub->size)
        hub->first_left = rank;
    /* The hub goes with rank 0, so the others need the answer to their next call now. */
    if (hub->waiting > 0 || rank == 0)
        fail_for_leaver(hub);
}

static void check_hello(struct rs_hub *hub, const struct rs_hello *hello)
{
    if (hello->size != hub->size)
        rs_hub_fail(hub, EINVAL, "rank %u (%s) has RIPSTOP_SIZE=%u, but rank 0 has %u", hello->rank,
                    hello->label, hello->size, hub->size);
    else if (hub->seats[hello->rank].state != RS_SEAT_EMPTY)
        rs_hub_fail(hub, EEXIST, "rank %u was started twice, as %s and as %s", hello->rank,
                    hub->seats[hello->rank].label, hello->label);
}

static void refuse_with_failure(struct rs_hub *hub, uint32_t rank, struct rs_failure *refusal)
{
    struct rs_root_message message;

    rs_message_parse(hub->failure.data, hub->failure.size, RS_MESSAGE_SHORT, &message);
    rs_failure_read(&message, refusal);
    if (rank < hub->size && hub->seats[rank].state == RS_SEAT_EMPTY)
        hub->seats[rank].state = RS_SEAT_GONE;
}

bool rs_hub_admit(struct rs_hub *hub, const struct rs_hello *hello, rs_time now,
                  struct rs_failure *refusal)
{
    /* A latecomer must not bring down a job that runs. */
    if (hub->started) {
        refusal->error = EEXIST;
        snprintf(refusal->text, sizeof refusal->text,
                 "the job has started without this rank %u; was it started twice?", hello->rank);
        return false;
    }
    check_hello(hub, hello);
    if (has_failed(hub)) {
        refuse_with_failure(hub, hello->rank, refusal);
        return false;
    }
    if (hello->patience != RS_NEVER)
        hub->deadline = rs_min(hub->deadline, now + hello->patience);
    snprintf(hub->seats[hello->rank].label, RS_LABEL_SIZE, "%s", hello->label);
    enter(hub, hello->rank, RS_CALL_JOIN, (struct ripstop_blob){0});
    return true;
}

void rs_hub_receive(struct rs_hub *hub, uint32_t rank, const struct rs_root_message *message)
{
    const struct rs_seat *seat = &hub->seats[rank];
    struct rs_failure failure;
    struct ripstop_blob blob;
    enum rs_call call;

    /* Rank 0 is the hub's own process, and the only one whose word the others are given. */
    if (rank == 0 && rs_failure_read(message, &failure))
        rs_hub_fail(hub, failure.error, "%s", failure.text);
    else if (seat->state != RS_SEAT_BUSY || seat->sent < hub->result.size ||
             !rs_entry_read(message, &call, &blob))
        rs_hub_lose(hub, rank, EPROTO);
    else if (call == RS_CALL_LEAVE)
        leave(hub, rank);
    else if (!has_failed(hub))
        enter(hub, rank, call, blob);
}

void rs_hub_lose(struct rs_hub *hub, uint32_t rank, int error)
{
    struct rs_seat *seat = &hub->seats[rank];

    if (!rs_hub_is_seated(hub, rank))
        return;
    seat->state = RS_SEAT_GONE;
    if (error == EPROTO)
        rs_hub_fail(hub, EPROTO, "rank %u (%s) broke the job protocol", rank, seat->label);
    else if (error == EPIPE)
        rs_hub_fail(hub, ECONNRESET, "rank %u (%s) ended without leaving the job", rank,
                    seat->label);
    else
        rs_hub_fail(hub, ECONNRESET, "rank %u (%s) died or became unreachable: %s", rank,
                    seat->label, rs_errno_text(error));
}

static void fail_for_missing(struct rs_hub *hub)
{
    bool *missing = calloc(hub->size, sizeof *missing);
    char ranks[RS_RANKS_TEXT_SIZE] = "a member";

    for (uint32_t rank = 0; missing && rank < hub->size; rank++)
        missing[rank] = hub->seats[rank].state == RS_SEAT_EMPTY;
    if (missing)
        rs_ranks_text(missing, hub->size, ranks);
    free(missing);
    rs_hub_fail(hub, ETIMEDOUT, "%s of %u did not join in time (RIPSTOP_TIMEOUT)", ranks,
                hub->size);
}

void rs_hub_tick(struct rs_hub *hub, rs_time now)
{
    if (hub->started)
        return;
    if (now < hub->deadline) {
        if (has_failed(hub))
            hub->deadline = rs_min(hub->deadline, now + LINGER);
        return;
    }
    fail_for_missing(hub);
    for (uint32_t rank = 0; rank < hub->size; rank++)
        if (hub->seats[rank].state == RS_SEAT_EMPTY)
            hub->seats[rank].state = RS_SEAT_GONE;
    hub->deadline = RS_NEVER;
}

struct ripstop_blob rs_hub_output(const struct rs_hub *hub, uint32_t rank)
{
    size_t sent = hub->seats[rank].sent;

    if (!rs_hub_is_seated(hub, rank))
        return (struct ripstop_blob){0};
    if (sent < hub->result.size)
        return (struct ripstop_blob){hub->result.data + sent, hub->result.size - sent};
    sent -= hub->result.size;
    return (struct ripstop_blob){hub->failure.data + sent, hub->failure.size - sent};
}

void rs_hub_sent(struct rs_hub *hub, uint32_t rank, size_t size)
{
    hub->seats[rank].sent += size;
}

bool rs_hub_is_over(const struct rs_hub *hub)
{
    if (rs_hub_is_seated(hub, 0))
        return false;
    for (uint32_t rank = 0; rank < hub->size; rank++)
        if (hub->seats[rank].state == RS_SEAT_EMPTY || rs_hub_output(hub, rank).size > 0)
            return false;
    return true;
}
