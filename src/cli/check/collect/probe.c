/* Probes over plain TCP. */
#include "cli/check/collect/collect.h"

#include <errno.h>
#include <linux/tcp.h>
#include <poll.h>

#include "base/os/clock.h"
#include "base/os/fd.h"
#include "cli/tools/tool.h"
#include "job/net.h"
#include "wire/codec.h"

enum {
    /* Enough that the timeouts of a dead rail overlap. */
    AT_ONCE = 64,
    TOKEN_SIZE = 8,
    /* IP and TCP headers, with timestamps. */
    V4_HEADERS = 52,
    V6_HEADERS = 72,
    LARGEST = 32 * 1024,
};

/* After the token. Each is sent alone and echoed, so the first to stall brackets the path's MTU. */
static const uint16_t packet_sizes[] = {576, 1280, 1400, 1500, 4000, 9000, LARGEST};

struct probe {
    struct rs_cell *cell; /* NULL if the slot is free */
    uint64_t token;
    size_t headers;
    int fd;
    bool connected;
    size_t step; /* 0 for the token */
    size_t sent, heard;
    rs_time deadline;
};

struct prober {
    struct rs_survey *survey;
    uint32_t self;
    rs_time timeout;
    size_t next, total; /* targets, counted over all rails */
    int error;          /* of this side's making */
    struct probe probes[AT_ONCE];
};

static float path_latency_us(int fd)
{
    struct tcp_info info = {0};
    socklen_t size = sizeof info;

    return getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &size) == 0 ? (float)info.tcpi_min_rtt / 2
                                                                    : 0;
}

static void finish(struct probe *probe, enum rs_probe outcome)
{
    if (outcome == RS_PROBE_PASSED)
        probe->cell->speed.path_us = path_latency_us(probe->fd);
    probe->cell->probe = (uint8_t)outcome;
    probe->cell = NULL;
    rs_fd_close(&probe->fd);
}

static enum rs_probe outcome_of_dial(int error)
{
    if (error == ECONNREFUSED)
        return RS_PROBE_REFUSED;
    if (error == ETIMEDOUT)
        return RS_PROBE_SILENT;
    if (error == ECONNRESET)
        return RS_PROBE_CUT;
    return error == EPERM || error == EACCES ? RS_PROBE_FORBIDDEN : RS_PROBE_NO_ROUTE;
}

/* Each member starts at its neighbour, so that they do not all dial rank 0 first. */
static void start_next(struct prober *prober, struct probe *probe)
{
    const struct rs_survey *survey = prober->survey;
    const struct rs_rail *rail = &survey->rails[prober->next / survey->size];
    uint32_t to = (uint32_t)((prober->self + prober->next++) % survey->size);

    if (rail->local || !rs_rail_joins(survey, rail, prober->self, to) ||
        rs_rail_is_down(rail, prober->self, to))
        return;
    const struct rs_ip *ip = &rail->nics[to]->ip;
    int fd = rs_net_dial(ip, survey->members[to].echo_port);

    *probe = (struct probe){.cell = rs_cell_of(survey, rail, prober->self, to),
                            .token = survey->members[to].echo_token,
                            .headers = rs_ip_is_v4(ip) ? V4_HEADERS : V6_HEADERS,
                            .fd = fd,
                            .deadline = rs_now() + prober->timeout};
    if (fd == -EMFILE || fd == -ENFILE || fd == -ENOMEM || fd == -ENOBUFS)
        prober->error = -fd;
    if (fd < 0)
        finish(probe, outcome_of_dial(-fd));
}

static size_t step_size(const struct probe *probe)
{
    return probe->step == 0 ? TOKEN_SIZE : packet_sizes[probe->step - 1] - probe->headers;
}

static bool send_more(struct probe *probe)
{
    static uint8_t bytes[LARGEST];
    struct rs_writer writer = rs_writer_of(bytes, TOKEN_SIZE);
    size_t left = step_size(probe) - probe->sent;

    rs_put_u64(&writer, probe->token);
    ssize_t sent = left > 0 ? rs_net_write(probe->fd, bytes + probe->sent, left) : 0;

    if (sent > 0)
        probe->sent += (size_t)sent;
    return sent >= 0;
}

static void advance(struct probe *probe, rs_time timeout)
{
    uint8_t unwanted[LARGEST];
    int dialled = probe->connected ? 0 : rs_net_dial_result(probe->fd);

    if (dialled) {
        finish(probe, outcome_of_dial(-dialled));
        return;
    }
    ssize_t got = rs_net_read(probe->fd, unwanted, step_size(probe) - probe->heard);

    probe->connected = true;
    probe->deadline = rs_now() + timeout;
    if (got > 0 && (probe->heard += (size_t)got) == step_size(probe)) {
        probe->cell->largest_packet = (uint16_t)(step_size(probe) + probe->headers);
        probe->sent = probe->heard = 0;
        probe->step++;
    }
    if (probe->step > rs_countof(packet_sizes))
        finish(probe, RS_PROBE_PASSED);
    else if (got < 0 || !send_more(probe))
        finish(probe, RS_PROBE_CUT);
}

static void time_out(struct probe *probe)
{
    if (!probe->connected)
        finish(probe, RS_PROBE_SILENT);
    else
        finish(probe, probe->step == 0 ? RS_PROBE_CUT : RS_PROBE_LARGE_LOST);
}

/* Returns the first deadline, which is RS_NEVER when all is done. */
static rs_time fill_and_watch(struct prober *prober, struct pollfd watches[AT_ONCE])
{
    rs_time first = RS_NEVER;

    for (size_t i = 0; i < AT_ONCE; i++) {
        struct probe *probe = &prober->probes[i];

        while (!probe->cell && prober->next < prober->total && !prober->error)
            start_next(prober, probe);
        watches[i] = (struct pollfd){.fd = probe->cell ? probe->fd : -1, .events = POLLIN};
        if (!probe->cell)
            continue;
        if (probe->sent < step_size(probe))
            watches[i].events |= POLLOUT;
        first = rs_min(first, probe->deadline);
    }
    return first;
}

bool rs_probe_all(struct rs_survey *survey, uint32_t self, rs_time timeout)
{
    struct prober prober = {survey, self, timeout, .total = survey->rail_count * survey->size};
    struct pollfd watches[AT_ONCE];
    rs_time deadline;

    while ((deadline = fill_and_watch(&prober, watches)) != RS_NEVER) {
        /* Taken first, so that a probe expires only if the poll has looked after its deadline. */
        rs_time now = rs_now();

        if (self == 0)
            rs_tool_progress("probing: %zu%% started", 100 * prober.next / prober.total);
        if (poll(watches, AT_ONCE, rs_poll_timeout(deadline)) < 0 && errno != EINTR)
            prober.error = errno;
        for (size_t i = 0; i < AT_ONCE; i++) {
            if (watches[i].revents)
                advance(&prober.probes[i], timeout);
            else if (prober.probes[i].cell && now >= prober.probes[i].deadline)
                time_out(&prober.probes[i]);
        }
    }
    if (prober.error)
        rs_cli_say("cannot probe the other members: %s", rs_errno_text(prober.error));
    return !prober.error;
}
