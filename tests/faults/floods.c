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
