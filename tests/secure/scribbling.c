/* A neighbour that scribbles over the memory it shares with us loses its channel, and no more. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "link/shm/segment.h"
#include "support/support.h"

enum { DESCRIPTORS_MOST = 256 };

/* While there is one channel, either mapping will do. */
static struct rs_shared *find_shared_memory(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    char line[512];
    void *start = NULL;

    CHECK(maps);
    while (!start && fgets(line, sizeof line, maps))
        if (strstr(line, "memfd:ripstop"))
            CHECK_EQ(sscanf(line, "%p", &start), 1);
    fclose(maps);
    CHECK(start);
    return start;
}

/* Turns the dialler's next record into one of this size and place. */
static void announce(struct rs_shared *shared, uint32_t size, uint32_t offset)
{
    struct rs_ring *ring = &shared->rings[0];
    uint32_t written = 0;

    for (size_t i = 0; i < RS_SLOTS; i++)
        written = (uint32_t)rs_max(written, (uint32_t)ring->slots[i].announcement);
    ring->slots[written % RS_SLOTS].offset = offset;
    ring->slots[written % RS_SLOTS].announcement = (uint64_t)size << 32 | (written + 1);
}

/* A reader that has gone to sleep looks again when its socket stirs. A spare ring does no harm. */
static void ring_every_doorbell(void)
{
    for (int fd = STDERR_FILENO + 1; fd < DESCRIPTORS_MOST; fd++) {
        struct sockaddr_un peer = {0};
        socklen_t size = sizeof peer;

        if (getpeername(fd, (struct sockaddr *)&peer, &size) == 0 && peer.sun_family == AF_UNIX &&
            strstr(peer.sun_path + 1, "ripstop"))
            send(fd, "", 1, MSG_NOSIGNAL);
    }
}

static void check_scribble(void (*scribble)(struct rs_shared *shared))
{
    struct pair pair = pair_open(NULL);
    struct node *victim = pair.b;
    uint8_t *buffer = buffer_blank(SMALL);
    uint8_t *exposed = buffer_blank(MEDIUM);
    struct op receive;

    pass(pair.a, victim, SMALL);
    settle(pair);
    struct rs_shared *shared = find_shared_memory();
    node_expose(victim, exposed, MEDIUM, REMOTE_ACCESS, 1);
    POST(fi_trecv(victim->ep, buffer, SMALL, NULL, victim->peer, 99, 0, expect(&receive)));

    struct node *bystander = node_open(NULL);
    node_insert(bystander, &victim->card);
    pass(bystander, victim, SMALL);

    scribble(shared);
    ring_every_doorbell();
    FINISH_WITH(&receive, FI_EIO);
    CHECK_BLANK(buffer, SMALL);
    CHECK_BLANK(exposed, MEDIUM);
    CHECK(log_count_complaints() >= 1);
    pass(bystander, victim, LARGE);
}

static void point_past_the_arena(struct rs_shared *shared)
{
    announce(shared, 4096, RS_ARENA_SIZE - 4095);
}

TEST(a_record_that_ends_past_the_arena)
{
    check_scribble(point_past_the_arena);
}

static void wrap_around(struct rs_shared *shared)
{
    announce(shared, UINT32_MAX, UINT32_MAX);
}

TEST(a_record_whose_end_wraps_around)
{
    check_scribble(wrap_around);
}

static void fill_with_noise(struct rs_shared *shared)
{
    fill_pattern(shared->arenas[0], RS_ARENA_SIZE, 5);
    announce(shared, RS_ARENA_SIZE, 0);
}

TEST(an_arena_full_of_noise)
{
    check_scribble(fill_with_noise);
}

static bool arena_is_untouched(const struct rs_shared *shared)
{
    return shared->arenas[0][0] == 0 &&
           memcmp(shared->arenas[0], shared->arenas[0] + 1, RS_ARENA_SIZE - 1) == 0;
}

TEST(spoilt_loans_only_send_a_payload_through_the_ring)
{
    set_setting("COPY", "direct");
    struct pair pair = pair_open(NULL);
    pass(pair.a, pair.b, SMALL);
    settle(pair);
    struct rs_shared *shared = find_shared_memory();
    /* The handshake has passed through it. */
    memset(shared->arenas[0], 0, RS_ARENA_SIZE);
    pass(pair.a, pair.b, LARGE);
    if (!shared->doorbells[1].board.copies)
        skip_because("process_vm_readv is forbidden here");
    CHECK(arena_is_untouched(shared));

    for (size_t side = 0; side < 2; side++)
        fill_pattern((uint8_t *)&shared->doorbells[side].board, sizeof(struct rs_grant_board),
                     side);
    pass(pair.a, pair.b, LARGE);
    CHECK(!arena_is_untouched(shared));
    CHECK_EQ(log_count_complaints(), 0);
}
