/* Senders that run far ahead of their receiver. */
#include <stdio.h>

#include "suite.h"

enum { INJECTED = 256, WINDOW = 4096 };

static void flood_by_inject(struct node *self, size_t size, uint64_t count)
{
    uint8_t out[INJECTED];
    for (uint64_t tag = 0; tag < count; tag++) {
        fill_pattern(out, size, tag);
        POST(fi_tinject(self->ep, out, size, self->peer, tag));
    }
}

/* As a program does that posts many MPI_Isend before it waits for any. */
static void flood_by_send(struct node *self, size_t size, uint64_t count)
{
    struct op *sends = buffer_zeroed(WINDOW * sizeof *sends);
    uint8_t *out = buffer_blank(WINDOW * size);
    for (uint64_t tag = 0; tag < count + WINDOW; tag++) {
        size_t slot = tag % WINDOW;
        if (tag >= WINDOW)
            FINISH(&sends[slot]);
        if (tag < count) {
            fill_pattern(out + slot * size, size, tag);
            post_send(self, FI_TAGGED, out + slot * size, size, tag, &sends[slot]);
        }
    }
}

/* Returns by how much the heap grew at most. */
static double consume_slowly(struct node *self, size_t size, uint64_t count)
{
    double before = allocated_bytes(), most = 0;
    for (uint64_t tag = 0; tag < count; tag++) {
        receive_pattern(self, size, tag);
        if (tag % (count / 500) == 0) {
            let_pass(0.002);
            most = allocated_bytes() - before > most ? allocated_bytes() - before : most;
        }
    }
    return most;
}

static void flood_a_slow_receiver(const char *host)
{
    skip_if_sanitized();
    set_setting("UNEXPECTED_LIMIT", "1m");
    struct duo duo = duo_open(host);
    check_runs(duo, usual_link(host));
    member_task *const floods[] = {flood_by_inject, flood_by_send};
    const size_t sizes[] = {INJECTED, MEDIUM};
    for (size_t i = 0; i < COUNT(floods); i++) {
        uint64_t count = 48 * MIB / sizes[i];
        member_begin(duo.peer, floods[i], sizes[i], count);
        double growth = consume_slowly(duo.self, sizes[i], count);
        member_finish(duo.peer);
        printf("48 MiB in messages of %zu bytes: the heap grew by %.0f\n", sizes[i], growth);
        /* The limit is on payload. Headers and buffers come on top. */
        CHECK_AT_MOST(growth, 4 * MIB);
    }
}

TEST(a_local_flood_stays_within_the_limit)
{
    flood_a_slow_receiver(LOCAL);
}

TEST(a_remote_flood_stays_within_the_limit)
{
    flood_a_slow_receiver(REMOTE);
}

static void receive_last_first(struct duo duo, member_task *flood, size_t size, uint64_t count)
{
    member_begin(duo.peer, flood, size, count);
    for (uint64_t tag = count; tag-- > 0;)
        receive_pattern(duo.self, size, tag);
    member_finish(duo.peer);
}

/* Legal in MPI, and a deadlock if the limit were a hard stop. */
static void wait_for_what_lies_past_the_limit(const char *host)
{
    set_setting("UNEXPECTED_LIMIT", "1m");
    struct duo duo = duo_open(host);
    receive_last_first(duo, flood_by_send, MEDIUM, WINDOW);
    receive_last_first(duo, flood_by_inject, INJECTED, 8 * MIB / INJECTED);
    check_link(duo.peer, usual_link(host));
}

TEST(the_limit_does_not_deadlock_local_peers)
{
    wait_for_what_lies_past_the_limit(LOCAL);
}

TEST(the_limit_does_not_deadlock_remote_peers)
{
    wait_for_what_lies_past_the_limit(REMOTE);
}

TEST(a_hundred_thousand_tags_are_received_last_first)
{
    struct duo duo = duo_open(REMOTE);
    receive_last_first(duo, flood_by_inject, 8, 100000);
    check_runs(duo, "tcp ");
}

static void receive_too_short(struct node *self, size_t room, uint64_t tag)
{
    struct op receive;
    uint8_t *in = buffer_blank(room);
    post_receive(self, FI_TAGGED, in, room, tag, &receive);
    FINISH_WITH(&receive, FI_ETRUNC);
    CHECK_PATTERN(in, room, tag);
}

TEST(one_short_receive_in_a_flood_fails_alone)
{
    enum { MESSAGES = 1000 };
    struct duo duo = duo_open(REMOTE);
    member_begin(duo.peer, flood_by_inject, 8, MESSAGES);
    for (uint64_t tag = 0; tag < MESSAGES; tag++)
        if (tag == MESSAGES / 2)
            receive_too_short(duo.self, 4, tag);
        else
            receive_pattern(duo.self, 8, tag);
    member_finish(duo.peer);
    check_runs(duo, "tcp ");
}

static void receive_in_order(struct node *self, size_t size, uint64_t count)
{
    uint8_t *in = buffer_blank(size);
    for (uint64_t tag = 0; tag < count; tag++) {
        struct op receive;
        POST(fi_trecv(self->ep, in, size, NULL, FI_ADDR_UNSPEC, 0, ANY_TAG, expect(&receive)));
        FINISH(&receive);
        CHECK_EQ(receive.entry.tag, tag);
        CHECK_PATTERN(in, size, tag);
    }
}

static void send_to_a_stopped_receiver(const char *host)
{
    skip_if_sanitized();
    set_setting("UNEXPECTED_LIMIT", "1m");
    struct duo duo = duo_open(host);
    converse(duo);
    member_stop(duo.peer);

    enum { SENDS = 64 * MIB / MEDIUM };
    static struct op sends[SENDS];
    uint8_t *out = buffer_blank((size_t)SENDS * MEDIUM);
    double before = allocated_bytes();
    for (size_t tag = 0; tag < SENDS; tag++) {
        uint8_t *message = out + tag * MEDIUM;
        fill_pattern(message, MEDIUM, tag);
        CHECK_EQ(
            fi_tsend(duo.self->ep, message, MEDIUM, NULL, duo.self->peer, tag, expect(&sends[tag])),
            0);
    }
    CHECK_AT_MOST(allocated_bytes() - before, 8 * MIB);
    CHECK_EQ(fi_cancel(&duo.self->ep->fid, &sends[SENDS - 1]), 0);
    FINISH_WITH(&sends[SENDS - 1], FI_ECANCELED);
    member_continue(duo.peer);
    member_do(duo.peer, receive_in_order, MEDIUM, SENDS - 1);
    for (size_t tag = 0; tag < SENDS - 1; tag++)
        FINISH(&sends[tag]);
}

TEST(sends_to_a_stopped_local_peer_wait_without_a_copy)
{
    send_to_a_stopped_receiver(LOCAL);
}

TEST(sends_to_a_stopped_remote_peer_wait_without_a_copy)
{
    send_to_a_stopped_receiver(REMOTE);
}

static void post_all_then_one(struct node *self, size_t size, uint64_t count)
{
    struct op *sends = buffer_zeroed(count * sizeof *sends);
    uint8_t *out = buffer_blank(count * size);
    for (uint64_t tag = 0; tag < count; tag++)
        fill_pattern(out + tag * size, size, tag);
    for (uint64_t tag = 0; tag < count; tag++)
        post_send(self, FI_TAGGED, out + tag * size, size, tag, &sends[tag]);
    send_pattern(self, 8, count);
    for (uint64_t tag = 0; tag < count; tag++)
        FINISH(&sends[tag]);
}

TEST(a_later_message_passes_payloads_that_stay_with_their_sender)
{
    enum { SENDS = 64 * MIB / MEDIUM };
    skip_if_sanitized();
    set_setting("UNEXPECTED_LIMIT", "2m");
    struct duo duo = duo_open(REMOTE);
    converse(duo);
    double before = allocated_bytes();
    member_begin(duo.peer, post_all_then_one, MEDIUM, SENDS);
    receive_pattern(duo.self, 8, SENDS);
    CHECK_AT_MOST(allocated_bytes() - before, 16 * MIB);
    receive_in_order(duo.self, MEDIUM, SENDS);
    member_finish(duo.peer);
}

/* MPI allows this to deadlock, but no MPI's own transport does. */
static void finish_sends_before_any_receive(const char *host)
{
    enum { SENDS = 24 * MIB / MEDIUM };
    set_setting("UNEXPECTED_LIMIT", "1m");
    struct duo duo = duo_open(host);
    member_do(duo.peer, flood_by_send, MEDIUM, SENDS);
    receive_in_order(duo.self, MEDIUM, SENDS);
}

TEST(small_local_sends_complete_past_the_limit_without_a_receive)
{
    finish_sends_before_any_receive(LOCAL);
}

TEST(small_remote_sends_complete_past_the_limit_without_a_receive)
{
    finish_sends_before_any_receive(REMOTE);
}

static void close_node(struct node *self, size_t size UNUSED, uint64_t number UNUSED)
{
    node_close(self);
}

TEST(injects_that_wait_for_credit_outlive_their_endpoint)
{
    enum { SENDS = 4 * MIB / INJECTED };
    set_setting("UNEXPECTED_LIMIT", "1m");
    struct duo duo = duo_open(REMOTE);
    converse(duo);
    poll_stop(duo.self);
    member_do(duo.peer, flood_by_inject, INJECTED, SENDS);
    member_begin(duo.peer, close_node, 0, 0);
    poll_start(duo.self);
    receive_in_order(duo.self, INJECTED, SENDS);
    member_finish(duo.peer);
}
