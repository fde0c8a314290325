/* What collectives compute. */
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "team.h"

static void for_each_group_size(void (*body)(const struct team *team))
{
    struct team all = team_open(MEMBERS_MOST, NULL);

    for (size_t size = 1; size <= MEMBERS_MOST; size++) {
        struct team team = all;
        team.size = size;
        team_join(&team);
        body(&team);
        team_leave(&team);
    }
    team_close(&all);
}

static bool has_block_for_each(enum fi_collective_op kind)
{
    return kind != FI_BROADCAST && kind != FI_ALLREDUCE && kind != FI_REDUCE;
}

/* The counts lie on both sides of each choice of algorithm, and of the size of an eager step. */
static void run_every_algorithm(const struct team *team)
{
    size_t n = team->size;
    const size_t whole_counts[] = {0, 1, 8192, 8195, 1024 * n + 8193, 16384 * n + 7};
    const size_t block_counts[] = {0, 1, 65, 1023, 1025, 8193};

    for (enum fi_collective_op kind = 0; kind < KINDS; kind++)
        for (size_t i = 0; i < COUNT(whole_counts); i++)
            call_run(
                (struct call){kind, (has_block_for_each(kind) ? block_counts : whole_counts)[i],
                              .op = FI_SUM, .root = (i * 5 + kind) % n, .in_place = (n + i) % 2},
                team);
}

TEST(every_algorithm_for_every_group_size)
{
    for_each_group_size(run_every_algorithm);
}

/* All are posted before any is awaited, so calls queue up and members run ahead of each other. */
static void run_every_reduction(const struct team *team)
{
    static const enum fi_collective_op kinds[] = {FI_ALLREDUCE, FI_REDUCE, FI_REDUCE_SCATTER};
    struct call *calls = calloc(ATOMIC_TYPES * (FI_BXOR + 1), sizeof *calls);
    size_t count = 0;

    CHECK(calls);
    for (size_t type = 0; type < ATOMIC_TYPES; type++) {
        for (enum fi_op op = 0; op <= FI_BXOR; op++) {
            if (!model_defines(&atomic_types[type], op))
                continue;
            enum fi_collective_op kind = kinds[(count + team->size) % COUNT(kinds)];
            calls[count] = (struct call){kind, kind == FI_REDUCE_SCATTER ? 3 : 67,
                                         &atomic_types[type], op, .root = count % team->size};
            call_prepare(&calls[count], team->size, count * MEMBERS_MOST + team->size);
            count++;
        }
    }
    CHECK_EQ(count, 8 * 10 + 3 * 7 + 3 * 5);
    for (size_t rank = 0; rank < team->size; rank++)
        for (size_t i = 0; i < count; i++)
            call_post(&calls[i], &team->members[rank], rank);
    for (size_t i = 0; i < count; i++)
        call_check(&calls[i]);
    free(calls);
}

TEST(every_type_and_operation_for_every_group_size)
{
    for_each_group_size(run_every_reduction);
}

/* Enough for rings to go round several times in all their lanes, and for chains to reuse slots. */
TEST(many_pieces)
{
    for (size_t size = 2; size <= 4; size++) {
        struct team team = team_open(size, NULL);
        team_join(&team);
        for (enum fi_collective_op kind = FI_BROADCAST; kind < KINDS; kind++)
            call_run((struct call){kind, (has_block_for_each(kind) ? 1 : size) * 300001,
                                   .op = FI_SUM, .root = 1, .in_place = (kind + size) % 2},
                     &team);
        team_close(&team);
    }
}

/* A schedule is kept for the next call, if that is the same. */
TEST(one_call_repeated_with_new_data)
{
    enum { MEMBERS = 3, LONG = 50000 };
    struct team team = team_open(MEMBERS, NULL);
    uint32_t *data = buffer_zeroed(MEMBERS * LONG * sizeof *data);
    struct op ops[MEMBERS];

    team_join(&team);
    for (uint32_t turn = 0; turn < 6; turn++) {
        size_t count = turn < 3 ? 1 : LONG;
        for (size_t rank = 0; rank < MEMBERS; rank++) {
            uint32_t *ours = data + rank * LONG;
            ours[count - 1] = turn << rank;
            CHECK_OK(fi_allreduce(team.members[rank].node->ep, ours, count, NULL, ours, NULL,
                                  fi_mc_addr(team.members[rank].group), FI_UINT32, FI_SUM, 0,
                                  expect(&ops[rank])));
        }
        for (size_t rank = 0; rank < MEMBERS; rank++) {
            FINISH(&ops[rank]);
            CHECK_EQ(data[rank * LONG + count - 1], 7 * turn);
        }
    }
    team_close(&team);
}

/* Sums of these round, and a minimum of them depends on the order of its operands. */
static double *awkward_numbers(size_t count, uint64_t seed)
{
    double *numbers = buffer_zeroed(count * sizeof *numbers);

    for (size_t i = 0; i < count; i++) {
        double zero = random_below(&seed, 2) ? 0.0 : -0.0;
        numbers[i] = i % 2 ? 1e9 / (double)(random_below(&seed, 1 << 30) + 1) : zero;
    }
    numbers[2 * (seed % 5)] = NAN;
    return numbers;
}

static void check_same_bits(const struct team *team, size_t count, enum fi_op op)
{
    double *first = NULL;

    for (size_t late = 0; late < team->size; late += 2) {
        double *results[MEMBERS_MOST];
        struct op ops[MEMBERS_MOST];
        for (size_t i = 1; i <= team->size; i++) {
            size_t rank = (late + i) % team->size;
            results[rank] = awkward_numbers(count, rank + 1);
            CHECK_OK(fi_allreduce(team->members[rank].node->ep, results[rank], count, NULL,
                                  results[rank], NULL, fi_mc_addr(team->members[rank].group),
                                  FI_DOUBLE, op, 0, expect(&ops[rank])));
            poll_all();
        }
        for (size_t rank = 0; rank < team->size; rank++) {
            FINISH(&ops[rank]);
            first = first ? first : results[rank];
            CHECK_SAME(results[rank], first, count * sizeof *first);
        }
    }
}

TEST(same_bits_at_every_member_in_any_order_of_arrival)
{
    struct team team = team_open(7, NULL);

    team_join(&team);
    for (size_t count = 100; count <= 40000; count *= 400) {
        check_same_bits(&team, count, FI_SUM);
        check_same_bits(&team, count, FI_MIN);
    }
    team_close(&team);
}

/* Aborts a connection between two members. The test may have inherited other descriptors, but only
 * the provider's are closed on exec. */
static bool reset(int fd)
{
    struct sockaddr_storage peer;
    socklen_t size = sizeof peer;

    return fcntl(fd, F_GETFD) == FD_CLOEXEC &&
           getpeername(fd, (struct sockaddr *)&peer, &size) == 0 && peer.ss_family != AF_UNIX &&
           connect(fd, &(struct sockaddr){.sa_family = AF_UNSPEC}, sizeof(struct sockaddr)) == 0;
}

static bool reset_any(uint64_t *random)
{
    int bound = (int)count_descriptors();
    int first = (int)random_below(random, (uint64_t)bound);

    for (int i = 0; i < bound; i++)
        if (reset((first + i) % bound))
            return true;
    return false;
}

TEST(through_resets)
{
    enum { RESETS_PER_CALL = 3 };
    uint64_t random = 1;

    set_setting("LINKS", "tcp");
    struct team team = team_open(5, NULL);
    team_join(&team);
    for (size_t turn = 0; turn < 2 * KINDS; turn++) {
        struct call call = {turn % KINDS, turn < KINDS ? 7 : 100003, .op = FI_SUM,
                            .root = turn % 5};
        call_prepare(&call, team.size, turn);
        call_post_all(&call, &team);
        for (int i = 0; i < RESETS_PER_CALL; i++) {
            WAIT_UNTIL(reset_any(&random));
            poll_all();
        }
        call_check(&call);
    }
    CHECK(log_count("resumed over tcp") >= 2 * KINDS);
    team_close(&team);
}
