/* Latency and bandwidth over Ripstop. */
#include "cli/check/collect/collect.h"

#include <rdma/fi_errno.h>
#include <stdlib.h>

#include "base/os/clock.h"
#include "cli/common/environment.h"
#include "cli/tools/pair.h"
#include "cli/tools/tool.h"

#define MESSAGE_LEAST (64 * RS_KIB)
#define MESSAGE_MOST RS_MIB
#define BURST_MOST (4 * RS_MIB)
/* A burst that lasts this long has outrun the buffers and shapers on its way. */
#define BURST_TIME (20 * RS_MILLISECOND)

enum {
    PING_SAMPLES = 8,
    PINGS = 2,
    BURST_SAMPLES = 3,
    THOROUGH = 4,
    SECOND_LOOKS = 2,
    SUSPECTS_MOST = 16
};

struct measurer {
    struct ripstop_job *job;
    struct rs_survey *survey;
    const struct rs_settings *settings;
    rs_time timeout;
    uint32_t self;
    unsigned effort; /* multiplies the samples */
    const struct rs_rail *rail;
    struct rs_tool_endpoint *endpoint;
};

struct suspect {
    uint32_t a, b;
};

/* The best, because other work on the hosts can only make a sample worse. */
static rs_time best_time(struct rs_pair *pair, struct rs_traffic_pattern pattern, unsigned samples,
                         rs_time enough)
{
    rs_time best = RS_NEVER;

    while (samples-- > 0 && best >= enough)
        best = rs_min(best, rs_pair_lead(pair, pattern));
    return best;
}

static float bandwidth_to(struct rs_pair *pair, unsigned effort)
{
    for (size_t burst = MESSAGE_LEAST;; burst *= 4) {
        uint32_t size = (uint32_t)rs_min(burst, MESSAGE_MOST);
        struct rs_traffic_pattern pattern = {
            .size = size, .window = (uint32_t)(burst / size), .turns = 1};
        bool last = burst == BURST_MOST;
        rs_time time = best_time(pair, pattern, BURST_SAMPLES * effort, last ? 0 : BURST_TIME);

        if (last || time >= BURST_TIME || pair->error)
            return (float)((double)burst / rs_seconds(time));
    }
}

static void lead(struct rs_pair *pair, struct rs_cell *cell, unsigned effort)
{
    const struct rs_traffic_pattern ping = {
        .size = 8, .answer_size = 8, .window = 1, .turns = PINGS};
    struct rs_speed speed = {0};

    speed.latency_us =
        (float)(rs_seconds(best_time(pair, ping, PING_SAMPLES * effort, 0)) * 1e6 / PINGS / 2);
    speed.bytes_per_second = bandwidth_to(pair, effort);
    rs_pair_release(pair);
    if (!pair->error)
        cell->speed = rs_speed_best(cell->speed, speed);
}

static bool can_talk(const struct measurer *m, uint32_t a, uint32_t b)
{
    return rs_verdict_can_talk(rs_verdict_of(m->survey, m->rail, a, b));
}

static enum rs_failing failing_of(int error)
{
    if (error == FI_EHOSTUNREACH)
        return RS_FAILING_NO_LINK;
    if (error == FI_EKEYREJECTED)
        return RS_FAILING_KEY;
    return error ? RS_FAILING_OTHER : RS_FAILING_NONE;
}

static void measure_with(struct measurer *m, uint32_t peer)
{
    struct rs_cell *out = rs_cell_of(m->survey, m->rail, m->self, peer);
    const struct rs_cell *back = rs_cell_of(m->survey, m->rail, peer, m->self);
    struct rs_pair pair = rs_pair_begin(m->endpoint, peer, m->timeout);
    /* Behind a one-way firewall, the side that can dial must speak first. */
    bool first = out->probe == back->probe ? m->self < peer : out->probe == RS_PROBE_PASSED;

    if (!first)
        rs_pair_follow(&pair);
    lead(&pair, out, m->effort);
    if (first)
        rs_pair_follow(&pair);
    rs_pair_end(&pair);
    out->failed = (uint8_t)failing_of(pair.error);
}

static bool open_rail(struct measurer *m, const struct rs_rail *rail)
{
    const struct rs_nic *nic = rail->nics[m->self];
    char address[RS_ADDRESS_TEXT_SIZE];
    const char *ifaces = nic && !nic->down ? rs_ip_text(&nic->ip, 0, address) : m->settings->ifaces;

    m->rail = rail;
    m->endpoint = rs_environment_set("FI_RIPSTOP_IFACES", ifaces)
                      ? rs_tool_endpoint_open(m->job, "ripstop", MESSAGE_MOST)
                      : NULL;
    return m->endpoint;
}

/* A round-robin tournament. With an odd number, the one who would meet itself sits the round out;
 * with an even one, it meets the last rank, which is left out of the sum. */
static uint32_t opponent(uint32_t rank, uint32_t size, uint32_t round)
{
    uint32_t rounds = size - 1 + size % 2;

    if (rank == rounds)
        return round;
    uint32_t other = (2 * round + rounds - rank) % rounds;

    return other == rank && rounds < size ? rounds : other;
}

static bool measure_rail(struct measurer *m, const struct rs_rail *rail)
{
    uint32_t size = m->survey->size, rounds = size - 1 + size % 2;
    bool ok = true;

    if (!open_rail(m, rail))
        return false;
    for (uint32_t round = 0; ok && round < rounds; round++) {
        uint32_t peer = opponent(m->self, size, round);

        if (m->self == 0)
            rs_tool_progress("measuring %s: round %u of %u", rail->name, round + 1, rounds);
        if (can_talk(m, m->self, peer))
            measure_with(m, peer);
        /* Otherwise one slow pair would run out the clocks of those who wait for it. */
        ok = rs_tool_job_ok(ripstop_job_barrier(m->job));
    }
    rs_tool_endpoint_close(m->endpoint);
    return ok;
}

/* One pair of members for each pair of hosts whose link looks slow. */
static size_t find_suspects(const struct measurer *m, struct suspect suspects[SUSPECTS_MOST])
{
    const struct rs_survey *survey = m->survey;
    bool *chosen = rs_tool_calloc(survey->host_count * survey->host_count, sizeof *chosen);
    size_t count = 0;

    for (uint32_t a = 0; a < survey->size; a++) {
        for (uint32_t b = a + 1; b < survey->size && count < SUSPECTS_MOST; b++) {
            const struct rs_speed *out = rs_link_of(survey, m->rail, a, b);
            const struct rs_speed *back = rs_link_of(survey, m->rail, b, a);

            if (chosen[out - m->rail->links] || !can_talk(m, a, b) ||
                !(rs_speed_stands_out(*out, survey->best) ||
                  rs_speed_stands_out(*back, survey->best)))
                continue;
            chosen[out - m->rail->links] = chosen[back - m->rail->links] = true;
            suspects[count++] = (struct suspect){a, b};
        }
    }
    free(chosen);
    return count;
}

static bool look_again(struct measurer *m, const struct rs_rail *rail)
{
    struct suspect suspects[SUSPECTS_MOST];
    bool ok = true;

    m->rail = rail;
    size_t count = rail->local ? 0 : find_suspects(m, suspects);

    if (count == 0)
        return true;
    if (!open_rail(m, rail))
        return false;
    for (size_t i = 0; ok && i < count; i++) {
        if (m->self == 0)
            rs_tool_progress("measuring %s again: slow link %zu of %zu", rail->name, i + 1, count);
        if (m->self == suspects[i].a || m->self == suspects[i].b)
            measure_with(m, suspects[i].a + suspects[i].b - m->self);
        ok = rs_tool_job_ok(ripstop_job_barrier(m->job));
    }
    rs_tool_endpoint_close(m->endpoint);
    return ok && rs_share_cells(m->job, m->survey);
}

bool rs_measure_all(struct ripstop_job *job, struct rs_survey *survey,
                    const struct rs_settings *settings, rs_time timeout)
{
    struct measurer m = {
        job, survey, settings, timeout, .self = (uint32_t)ripstop_job_rank(job), .effort = 1};
    bool ok = true;

    for (size_t i = 0; ok && i < survey->rail_count; i++)
        ok = measure_rail(&m, &survey->rails[i]);
    ok = ok && rs_share_cells(job, survey);
    m.effort = THOROUGH;
    for (unsigned look = 0; look < SECOND_LOOKS; look++)
        for (size_t i = 0; ok && i < survey->rail_count; i++)
            ok = look_again(&m, &survey->rails[i]);
    return ok;
}
