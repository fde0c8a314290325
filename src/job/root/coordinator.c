#include "job/root/coordinator.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* How long a job that failed to start stays to tell the cause to members that come later. */
#define LINGER (2 * RS_SECOND)

bool rs_coordinator_init(struct rs_coordinator *coordinator, uint32_t size)
{
    *coordinator = (struct rs_coordinator){.size = size, .deadline = RS_NEVER, .first_left = size};
    coordinator->ranks = calloc(size, sizeof *coordinator->ranks);
    coordinator->blobs = calloc(size, sizeof *coordinator->blobs);
    /* Reserved now, so that lack of memory can itself be reported. */
    return coordinator->ranks && coordinator->blobs &&
           rs_bytes_reserve(&coordinator->failure, RS_MESSAGE_HEADER_SIZE + RS_MESSAGE_SHORT);
}

void rs_coordinator_destroy(struct rs_coordinator *coordinator)
{
    for (uint32_t rank = 0; coordinator->blobs && rank < coordinator->size; rank++)
        rs_bytes_free(&coordinator->blobs[rank]);
    free(coordinator->blobs);
    free(coordinator->ranks);
    rs_bytes_free(&coordinator->result);
    rs_bytes_free(&coordinator->failure);
}

static bool has_failed(const struct rs_coordinator *coordinator)
{
    return coordinator->failure.size > 0;
}

void rs_coordinator_fail(struct rs_coordinator *coordinator, int error, const char *format, ...)
{
    struct rs_job_failure failure = {.error = error};
    va_list arguments;

    if (has_failed(coordinator))
        return;
    va_start(arguments, format);
    vsnprintf(failure.text, sizeof failure.text, format, arguments);
    va_end(arguments);
    rs_job_failure_write(&coordinator->failure, &failure);
}

bool rs_coordinator_is_connected(const struct rs_coordinator *coordinator, uint32_t rank)
{
    return coordinator->ranks[rank].state == RS_RANK_BUSY ||
           coordinator->ranks[rank].state == RS_RANK_WAITING;
}

static void finish_round(struct rs_coordinator *coordinator)
{
    struct rs_bytes result = {0};

    if (!rs_result_write(&result, coordinator->blobs, coordinator->size)) {
        rs_coordinator_fail(coordinator, ENOMEM,
                            "rank 0 has no memory for the blobs of all members");
        return;
    }
    rs_bytes_free(&coordinator->result);
    coordinator->result = result;
    for (uint32_t rank = 0; rank < coordinator->size; rank++) {
        coordinator->ranks[rank].state = RS_RANK_BUSY;
        coordinator->ranks[rank].sent = 0;
        rs_bytes_free(&coordinator->blobs[rank]);
    }
    coordinator->waiting = 0;
    coordinator->started = true;
    coordinator->deadline = RS_NEVER;
}

static void fail_for_leaver(struct rs_coordinator *coordinator)
{
    rs_coordinator_fail(coordinator, ECONNRESET, "rank %u (%s) has left the job",
                        coordinator->first_left, coordinator->ranks[coordinator->first_left].label);
}

static void enter(struct rs_coordinator *coordinator, uint32_t rank, enum rs_call call,
                  struct ripstop_blob blob)
{
    coordinator->ranks[rank].state = RS_RANK_WAITING;
    if (coordinator->waiting++ == 0) {
        coordinator->first_waiting = rank;
        coordinator->call = call;
    }
    if (coordinator->first_left < coordinator->size)
        fail_for_leaver(coordinator);
    else if (call != coordinator->call)
        rs_coordinator_fail(coordinator, EINVAL, "rank %u is in %s while rank %u is in %s", rank,
                            rs_call_name(call), coordinator->first_waiting,
                            rs_call_name(coordinator->call));
    else if (!rs_bytes_append(&coordinator->blobs[rank], blob.data, blob.size))
        rs_coordinator_fail(coordinator, ENOMEM, "rank 0 has no memory for the blob of rank %u",
                            rank);
    else if (coordinator->waiting == coordinator->size)
        finish_round(coordinator);
}

static void leave(struct rs_coordinator *coordinator, uint32_t rank)
{
    coordinator->ranks[rank].state = RS_RANK_LEFT;
    if (coordinator->first_left == coordinator->size)
        coordinator->first_left = rank;
    /* The coordinator goes with rank 0, so the others need the answer to their next call now. */
    if (coordinator->waiting > 0 || rank == 0)
        fail_for_leaver(coordinator);
}

static void check_hello(struct rs_coordinator *coordinator, const struct rs_hello *hello)
{
    if (hello->size != coordinator->size)
        rs_coordinator_fail(coordinator, EINVAL,
                            "rank %u (%s) has RIPSTOP_SIZE=%u, but rank 0 has %u", hello->rank,
                            hello->label, hello->size, coordinator->size);
    else if (coordinator->ranks[hello->rank].state != RS_RANK_ABSENT)
        rs_coordinator_fail(coordinator, EEXIST, "rank %u was started twice, as %s and as %s",
                            hello->rank, coordinator->ranks[hello->rank].label, hello->label);
}

static void refuse_with_failure(struct rs_coordinator *coordinator, uint32_t rank,
                                struct rs_job_failure *refusal)
{
    struct rs_root_message message;

    rs_message_parse(coordinator->failure.data, coordinator->failure.size, RS_MESSAGE_SHORT,
                     &message);
    rs_job_failure_read(&message, refusal);
    if (rank < coordinator->size && coordinator->ranks[rank].state == RS_RANK_ABSENT)
        coordinator->ranks[rank].state = RS_RANK_GONE;
}

bool rs_coordinator_admit(struct rs_coordinator *coordinator, const struct rs_hello *hello,
                          rs_time now, struct rs_job_failure *refusal)
{
    /* A latecomer must not bring down a job that runs. */
    if (coordinator->started) {
        refusal->error = EEXIST;
        snprintf(refusal->text, sizeof refusal->text,
                 "the job has started without this rank %u; was it started twice?", hello->rank);
        return false;
    }
    check_hello(coordinator, hello);
    if (has_failed(coordinator)) {
        refuse_with_failure(coordinator, hello->rank, refusal);
        return false;
    }
    if (hello->time_left != RS_NEVER)
        coordinator->deadline = rs_min(coordinator->deadline, now + hello->time_left);
    snprintf(coordinator->ranks[hello->rank].label, RS_LABEL_SIZE, "%s", hello->label);
    enter(coordinator, hello->rank, RS_CALL_JOIN, (struct ripstop_blob){0});
    return true;
}

void rs_coordinator_receive(struct rs_coordinator *coordinator, uint32_t rank,
                            const struct rs_root_message *message)
{
    const struct rs_rank_entry *entry = &coordinator->ranks[rank];
    struct rs_job_failure failure;
    struct ripstop_blob blob;
    enum rs_call call;

    /* Rank 0 is the coordinator's own process, and the only one whose word the others are given. */
    if (rank == 0 && rs_job_failure_read(message, &failure))
        rs_coordinator_fail(coordinator, failure.error, "%s", failure.text);
    else if (entry->state != RS_RANK_BUSY || entry->sent < coordinator->result.size ||
             !rs_entry_read(message, &call, &blob))
        rs_coordinator_lose(coordinator, rank, EPROTO);
    else if (call == RS_CALL_LEAVE)
        leave(coordinator, rank);
    else if (!has_failed(coordinator))
        enter(coordinator, rank, call, blob);
}

void rs_coordinator_lose(struct rs_coordinator *coordinator, uint32_t rank, int error)
{
    struct rs_rank_entry *entry = &coordinator->ranks[rank];

    if (!rs_coordinator_is_connected(coordinator, rank))
        return;
    entry->state = RS_RANK_GONE;
    if (error == EPROTO)
        rs_coordinator_fail(coordinator, EPROTO, "rank %u (%s) broke the job protocol", rank,
                            entry->label);
    else if (error == EPIPE)
        rs_coordinator_fail(coordinator, ECONNRESET, "rank %u (%s) ended without leaving the job",
                            rank, entry->label);
    else
        rs_coordinator_fail(coordinator, ECONNRESET, "rank %u (%s) died or became unreachable: %s",
                            rank, entry->label, rs_errno_text(error));
}

static void fail_for_missing(struct rs_coordinator *coordinator)
{
    bool *missing = calloc(coordinator->size, sizeof *missing);
    char ranks[RS_RANKS_TEXT_SIZE] = "a member";

    for (uint32_t rank = 0; missing && rank < coordinator->size; rank++)
        missing[rank] = coordinator->ranks[rank].state == RS_RANK_ABSENT;
    if (missing)
        rs_ranks_text(missing, coordinator->size, ranks);
    free(missing);
    rs_coordinator_fail(coordinator, ETIMEDOUT, "%s of %u did not join in time (RIPSTOP_TIMEOUT)",
                        ranks, coordinator->size);
}

void rs_coordinator_tick(struct rs_coordinator *coordinator, rs_time now)
{
    if (coordinator->started)
        return;
    if (now < coordinator->deadline) {
        if (has_failed(coordinator))
            coordinator->deadline = rs_min(coordinator->deadline, now + LINGER);
        return;
    }
    fail_for_missing(coordinator);
    for (uint32_t rank = 0; rank < coordinator->size; rank++)
        if (coordinator->ranks[rank].state == RS_RANK_ABSENT)
            coordinator->ranks[rank].state = RS_RANK_GONE;
    coordinator->deadline = RS_NEVER;
}

struct ripstop_blob rs_coordinator_output(const struct rs_coordinator *coordinator, uint32_t rank)
{
    size_t sent = coordinator->ranks[rank].sent;

    if (!rs_coordinator_is_connected(coordinator, rank))
        return (struct ripstop_blob){0};
    if (sent < coordinator->result.size)
        return (struct ripstop_blob){coordinator->result.data + sent,
                                     coordinator->result.size - sent};
    sent -= coordinator->result.size;
    return (struct ripstop_blob){coordinator->failure.data + sent,
                                 coordinator->failure.size - sent};
}

void rs_coordinator_sent(struct rs_coordinator *coordinator, uint32_t rank, size_t size)
{
    coordinator->ranks[rank].sent += size;
}

bool rs_coordinator_is_over(const struct rs_coordinator *coordinator)
{
    if (rs_coordinator_is_connected(coordinator, 0))
        return false;
    for (uint32_t rank = 0; rank < coordinator->size; rank++)
        if (coordinator->ranks[rank].state == RS_RANK_ABSENT ||
            rs_coordinator_output(coordinator, rank).size > 0)
            return false;
    return true;
}
