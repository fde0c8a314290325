#include "link/shm/direct.h"

#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "unit.h"

enum { SIZE = 256 * RS_KIB, RACES = 300, MINE = 1, THEIRS = 2, REVOKED = 3 };

static struct rs_grant_board boards[2];
static struct rs_direct owner, copier;
static uint8_t owned[SIZE], copied[SIZE];
static const struct iovec all_copied = {copied, SIZE};

static int join(RS_UNUSED void **state)
{
    int sockets[2];

    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets), 0);
    memset(boards, 0, sizeof boards);
    rs_direct_init(&owner, &boards[0], &boards[1], sockets[0]);
    rs_direct_init(&copier, &boards[1], &boards[0], sockets[1]);
    memset(owned, MINE, SIZE);
    memset(copied, THEIRS, SIZE);
    return 0;
}

static int part(RS_UNUSED void **state)
{
    close(owner.socket);
    close(copier.socket);
    return 0;
}

static struct rs_grant new_grant(enum rs_grant_use use)
{
    return rs_direct_grant(&owner, use, (struct iovec){owned, SIZE});
}

static bool copy(enum rs_grant_use use, struct rs_grant grant)
{
    return rs_direct_copy(&copier, use, &grant, 0, &all_copied, 1);
}

static bool holds_only(const uint8_t *bytes, uint8_t value)
{
    return bytes[0] == value && memcmp(bytes, bytes + 1, SIZE - 1) == 0;
}

static void a_grant_serves_its_own_use_and_range_alone(RS_UNUSED void **state)
{
    struct rs_grant to_read = new_grant(RS_GRANT_TO_READ), to_write = new_grant(RS_GRANT_TO_WRITE);
    struct rs_grant moved = to_write, grown = to_write;

    moved.address++;
    grown.size++;
    assert_false(copy(RS_GRANT_TO_WRITE, to_read));
    assert_false(copy(RS_GRANT_TO_WRITE, moved));
    assert_false(copy(RS_GRANT_TO_WRITE, grown));
    assert_true(holds_only(owned, MINE));
    assert_true(copy(RS_GRANT_TO_WRITE, to_write));
    assert_true(holds_only(owned, THEIRS));
    memset(owned, MINE, SIZE);
    assert_true(copy(RS_GRANT_TO_READ, to_read));
    assert_true(holds_only(copied, MINE));
}

static void a_revoked_grant_stays_void(RS_UNUSED void **state)
{
    for (enum rs_grant_use use = 0; use < RS_GRANT_USES; use++) {
        struct rs_grant old = new_grant(use);
        rs_direct_revoke(&owner, use, RS_NEVER);
        memset(owned, MINE, SIZE);
        memset(copied, THEIRS, SIZE);
        assert_false(copy(use, old));
        assert_true(holds_only(owned, MINE) && holds_only(copied, THEIRS));

        struct rs_grant fresh = new_grant(use);
        assert_false(copy(use, old));
        assert_true(copy(use, fresh));
    }
}

static void the_memory_of_a_peer_that_has_gone_is_not_used(RS_UNUSED void **state)
{
    shutdown(owner.socket, SHUT_RDWR);
    assert_false(copy(RS_GRANT_TO_WRITE, new_grant(RS_GRANT_TO_WRITE)));
    assert_true(holds_only(owned, MINE));
    assert_false(copy(RS_GRANT_TO_READ, new_grant(RS_GRANT_TO_READ)));
}

static void a_process_without_the_token_is_not_the_peer(RS_UNUSED void **state)
{
    owner.token++;
    assert_false(copy(RS_GRANT_TO_WRITE, new_grant(RS_GRANT_TO_WRITE)));
    assert_false(copy(RS_GRANT_TO_READ, new_grant(RS_GRANT_TO_READ)));
    assert_true(holds_only(owned, MINE) && holds_only(copied, THEIRS));
    assert_false(rs_direct_possible(&owner));
}

static void a_writer_that_died_or_stray_bytes_hold_up_no_revoke(RS_UNUSED void **state)
{
    new_grant(RS_GRANT_TO_READ);
    boards[1].writing = boards[0].generations[RS_GRANT_TO_READ];
    rs_direct_revoke(&owner, RS_GRANT_TO_READ, RS_NEVER);
    new_grant(RS_GRANT_TO_WRITE);
    boards[1].writing = boards[0].generations[RS_GRANT_TO_WRITE];
    rs_direct_revoke(&owner, RS_GRANT_TO_WRITE, RS_MILLISECOND);
    new_grant(RS_GRANT_TO_WRITE);
    boards[1].writing = UINT64_MAX;
    rs_direct_revoke(&owner, RS_GRANT_TO_WRITE, RS_NEVER);
    new_grant(RS_GRANT_TO_WRITE);
    boards[1].writing = boards[0].generations[RS_GRANT_TO_WRITE];
    shutdown(copier.socket, SHUT_RDWR);
    rs_direct_revoke(&owner, RS_GRANT_TO_WRITE, RS_NEVER);
    assert_int_equal(boards[0].generations[RS_GRANT_TO_WRITE], 0);
}

static void a_bad_address_costs_one_copy_and_no_more(RS_UNUSED void **state)
{
    void *closed = mmap(NULL, SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    assert_false(copy(RS_GRANT_TO_READ,
                      rs_direct_grant(&owner, RS_GRANT_TO_READ, (struct iovec){closed, SIZE})));
    assert_true(rs_direct_possible(&owner));
    munmap(closed, SIZE);
}

static atomic_bool writer_runs;

static void *write_until_revoked(void *grant)
{
    while (copy(RS_GRANT_TO_WRITE, *(struct rs_grant *)grant))
        writer_runs = true;
    writer_runs = true;
    return NULL;
}

static void no_byte_is_written_after_a_revoke(RS_UNUSED void **state)
{
    for (int i = 0; i < RACES; i++) {
        struct rs_grant grant = new_grant(RS_GRANT_TO_WRITE);
        pthread_t writer;

        writer_runs = false;
        assert_int_equal(pthread_create(&writer, NULL, write_until_revoked, &grant), 0);
        while (!writer_runs)
            sched_yield();
        rs_direct_revoke(&owner, RS_GRANT_TO_WRITE, RS_NEVER);
        /* The byte that a write under way reaches last. */
        owned[SIZE - 1] = REVOKED;
        pthread_join(writer, NULL);
        assert_int_equal(owned[0], THEIRS);
        assert_int_equal(owned[SIZE - 1], REVOKED);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
#define JOINED(test) cmocka_unit_test_setup_teardown(test, join, part)
        JOINED(a_grant_serves_its_own_use_and_range_alone),
        JOINED(a_revoked_grant_stays_void),
        JOINED(the_memory_of_a_peer_that_has_gone_is_not_used),
        JOINED(a_process_without_the_token_is_not_the_peer),
        JOINED(a_writer_that_died_or_stray_bytes_hold_up_no_revoke),
        JOINED(a_bad_address_costs_one_copy_and_no_more),
        JOINED(no_byte_is_written_after_a_revoke),
    };
    const struct iovec byte = {owned, 1};

    if (process_vm_readv(getpid(), &byte, 1, &byte, 1, 0) != 1) {
        puts("skipped: process_vm_readv is forbidden here");
        return RS_TEST_SKIPPED;
    }
    return cmocka_run_group_tests(tests, NULL, NULL);
}
