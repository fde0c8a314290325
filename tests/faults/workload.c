#include "workload.h"

enum { COUNTER_KEY = 1, WINDOW_KEY, WINDOW_SIZE = 300 * KIB, SIZES = 8, FETCHES = 2 * SIZES };

static const size_t sizes[SIZES] = {SMALL, LARGE, 0, MEDIUM, 70 * KIB, 1, 9 * KIB, 200};

/* Each of the two processes has its own. */
static struct {
    uint8_t *out[SIZES], *in[SIZES], *written, *read;
    uint64_t fetched[FETCHES];
    struct op sends[SIZES], receives[SIZES], fetches[FETCHES], write;
} side;

static void prepare(struct node *self, size_t size UNUSED, uint64_t number UNUSED)
{
    node_expose(self, buffer_zeroed(8), 8, REMOTE_ACCESS, COUNTER_KEY);
    node_expose(self, buffer_blank(WINDOW_SIZE), WINDOW_SIZE, REMOTE_ACCESS, WINDOW_KEY);
    for (size_t i = 0; i < SIZES; i++) {
        side.out[i] = buffer_blank(sizes[i]);
        side.in[i] = buffer_blank(sizes[i]);
    }
    side.written = buffer_blank(WINDOW_SIZE);
    side.read = buffer_blank(WINDOW_SIZE);
}

static void post_fetch(struct node *self, size_t i)
{
    static const uint64_t one = 1;
    POST(fi_fetch_atomic(self->ep, &one, 1, NULL, &side.fetched[i], NULL, self->peer, 0,
                         COUNTER_KEY, FI_UINT64, FI_SUM, expect(&side.fetches[i])));
}

/* Untagged messages match in order, so one too many or too few shifts all that follow. */
static void post_round(struct node *self, uint64_t round)
{
    fill_pattern(side.written, WINDOW_SIZE, ~round);
    POST(fi_write(self->ep, side.written, WINDOW_SIZE, NULL, self->peer, 0, WINDOW_KEY,
                  expect(&side.write)));
    for (size_t i = 0; i < SIZES; i++) {
        fill_pattern(side.out[i], sizes[i], round * SIZES + i);
        post_receive(self, FI_MSG, side.in[i], sizes[i], 0, &side.receives[i]);
        post_fetch(self, 2 * i);
        post_send(self, FI_MSG, side.out[i], sizes[i], 0, &side.sends[i]);
        post_fetch(self, 2 * i + 1);
    }
}

static void play_round(struct node *self, size_t size UNUSED, uint64_t round)
{
    trying("round %ju", (uintmax_t)round);
    post_round(self, round);
    FINISH(&side.write);
    struct op read;
    POST(fi_read(self->ep, side.read, WINDOW_SIZE, NULL, self->peer, 0, WINDOW_KEY, expect(&read)));
    for (size_t i = 0; i < SIZES; i++) {
        FINISH(&side.sends[i]);
        FINISH(&side.receives[i]);
        CHECK_EQ(side.receives[i].entry.len, sizes[i]);
        CHECK_PATTERN(side.in[i], sizes[i], round * SIZES + i);
    }
    for (size_t i = 0; i < FETCHES; i++) {
        FINISH(&side.fetches[i]);
        CHECK_EQ(side.fetched[i], round * FETCHES + i);
    }
    FINISH(&read);
    CHECK_PATTERN(side.read, WINDOW_SIZE, ~round);
}

static struct workload open_between(struct duo (*open)(const char *host))
{
    struct workload workload = {.saboteur = member_start(LOCAL)};
    workload.duo = open(REMOTE);
    prepare(workload.duo.self, 0, 0);
    member_do(workload.duo.peer, prepare, 0, 0);
    workload_round(&workload);
    check_link(workload.duo.peer, usual_link(REMOTE));
    return workload;
}

struct workload workload_open(void)
{
    return open_between(duo_open);
}

struct workload workload_open_connected(void)
{
    return open_between(duo_connect);
}

void workload_round(struct workload *workload)
{
    double start = now();
    member_begin(workload->duo.peer, play_round, 0, workload->rounds);
    play_round(workload->duo.self, 0, workload->rounds++);
    member_finish(workload->duo.peer);
    if (now() - start > workload->longest_round)
        workload->longest_round = now() - start;
}

void workload_endure(struct workload *workload, member_task *sabotage, uint64_t number)
{
    member_begin(workload->saboteur, sabotage, 0, number);
    while (!member_is_idle(workload->saboteur))
        workload_round(workload);
    workload_round(workload);
}
