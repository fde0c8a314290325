/* Measures any provider at the libfabric API. The server starts first; the client prints a figure.
 *
 *   fabric PROVIDER MEASURE server|client SERVER_HOST CLIENT_HOST PORT
 *
 * datagram-rate, connected-rate: millions of 8-byte messages a second, in bursts of 64 that are
 * each answered. accept-rate: thousands of connections a second, made one after another.
 * blocked-cpu: per cent of a core that the whole process uses while it waits in fi_cq_sread. */
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <stdbool.h>

#include "timing.h"

#define CHECK(call) check(#call, call)
#define POST(side, call)                                       \
    for (ssize_t result_; (result_ = (call)) != 0; reap(side)) \
    check(#call, result_ == -FI_EAGAIN ? 0 : result_)

#define WARMING_SECONDS 0.05
#define RATE_SECONDS 0.25
#define LAST_BURST UINT64_MAX

enum { BURST = 64, CONNECTIONS = 200, WARMING_CONNECTIONS = 10, BLOCKED_MILLISECONDS = 1000 };

struct side {
    bool is_server;
    const char *provider, *server_host, *client_host, *port;
    struct fi_info *info;
    struct fid_fabric *fabric;
    struct fid_domain *domain;
    struct fid_eq *eq;
    struct fid_cq *cq;
    struct fid_ep *ep;
    fi_addr_t peer;
    uint64_t posted, completed;
};

static void check(const char *call, ssize_t result)
{
    if (result < 0) {
        fprintf(stderr, "%s: %s\n", call, fi_strerror((int)-result));
        exit(1);
    }
}

static void open_domain(struct side *side, enum fi_ep_type type, enum fi_wait_obj wait)
{
    bool names_itself = side->is_server || type == FI_EP_DGRAM;
    const char *host = side->is_server || !names_itself ? side->server_host : side->client_host;
    struct fi_cq_attr cq = {.format = FI_CQ_FORMAT_CONTEXT, .wait_obj = wait};
    struct fi_info *hints = fi_allocinfo();

    CHECK(hints ? 0 : -FI_ENOMEM);
    hints->caps = FI_MSG;
    hints->ep_attr->type = type;
    hints->domain_attr->threading = FI_THREAD_DOMAIN;
    hints->fabric_attr->prov_name = strdup(side->provider);
    CHECK(fi_getinfo(FI_VERSION(1, 17), host, side->port, names_itself ? FI_SOURCE : 0, hints,
                     &side->info));
    fi_freeinfo(hints);
    CHECK(fi_fabric(side->info->fabric_attr, &side->fabric, NULL));
    CHECK(fi_domain(side->fabric, side->info, &side->domain, NULL));
    CHECK(fi_eq_open(side->fabric, &(struct fi_eq_attr){.wait_obj = FI_WAIT_UNSPEC}, &side->eq,
                     NULL));
    CHECK(fi_cq_open(side->domain, &cq, &side->cq, NULL));
}

static void open_endpoint(struct side *side, struct fi_info *info, struct fid *companion)
{
    CHECK(fi_endpoint(side->domain, info, &side->ep, NULL));
    CHECK(fi_ep_bind(side->ep, &side->cq->fid, FI_TRANSMIT | FI_RECV));
    CHECK(fi_ep_bind(side->ep, companion, 0));
    CHECK(fi_enable(side->ep));
}

static void say_ready(const struct side *side)
{
    if (side->is_server)
        puts("ready");
    fflush(stdout);
}

static void open_datagram(struct side *side)
{
    const char *peer = side->is_server ? side->client_host : side->server_host;
    struct fid_av *av;

    open_domain(side, FI_EP_DGRAM, FI_WAIT_NONE);
    CHECK(fi_av_open(side->domain, &(struct fi_av_attr){.type = FI_AV_TABLE}, &av, NULL));
    CHECK(fi_av_insertsvc(av, peer, side->port, &side->peer, 0, NULL) == 1 ? 0 : -FI_EINVAL);
    open_endpoint(side, side->info, &av->fid);
    say_ready(side);
}

static void prepare_to_connect(struct side *side, enum fi_wait_obj wait)
{
    struct fid_pep *listener;

    open_domain(side, FI_EP_MSG, wait);
    if (!side->is_server)
        return;
    CHECK(fi_passive_ep(side->fabric, side->info, &listener, NULL));
    CHECK(fi_pep_bind(listener, &side->eq->fid, 0));
    CHECK(fi_listen(listener));
    say_ready(side);
}

static void make_connections(struct side *side, unsigned count)
{
    while (count > 0) {
        struct fi_eq_cm_entry entry;
        uint32_t event;

        if (!side->is_server) {
            open_endpoint(side, side->info, &side->eq->fid);
            CHECK(fi_connect(side->ep, side->info->dest_addr, NULL, 0));
        }
        CHECK(fi_eq_sread(side->eq, &event, &entry, sizeof entry, -1, 0));
        if (event == FI_CONNREQ) {
            open_endpoint(side, entry.info, &side->eq->fid);
            CHECK(fi_accept(side->ep, NULL, 0));
            fi_freeinfo(entry.info);
        } else {
            CHECK(event == FI_CONNECTED ? 0 : -FI_ENOTCONN);
            count--;
        }
    }
}

static void reap(struct side *side)
{
    struct fi_cq_entry entries[BURST];
    ssize_t count = fi_cq_read(side->cq, entries, BURST);

    if (count != -FI_EAGAIN) {
        check("fi_cq_read", count);
        side->completed += (uint64_t)count;
    }
}

static void finish_all(struct side *side)
{
    while (side->completed < side->posted)
        reap(side);
}

static void send_word(struct side *side, const uint64_t *word)
{
    POST(side, fi_send(side->ep, word, sizeof *word, NULL, side->peer, NULL));
    side->posted++;
}

static void receive_word(struct side *side, uint64_t *word)
{
    POST(side, fi_recv(side->ep, word, sizeof *word, NULL, FI_ADDR_UNSPEC, NULL));
    side->posted++;
}

/* The receives for a burst are posted before the answer that calls for it. */
static void answer_bursts(struct side *side)
{
    uint64_t words[BURST], answer = 0;

    for (uint64_t burst = 0; answer != LAST_BURST; burst++) {
        for (size_t i = 0; i < BURST; i++)
            receive_word(side, &words[i]);
        if (burst > 0)
            send_word(side, &answer);
        finish_all(side);
        for (size_t i = 1; i < BURST; i++)
            check("a message's contents", words[i] == burst * BURST + i ? 0 : -FI_EIO);
        answer = words[0];
    }
    send_word(side, &answer);
    finish_all(side);
}

static void send_burst(struct side *side, uint64_t burst, bool is_last)
{
    uint64_t words[BURST], answer;

    receive_word(side, &answer);
    for (size_t i = 0; i < BURST; i++) {
        words[i] = i == 0 && is_last ? LAST_BURST : burst * BURST + i;
        send_word(side, &words[i]);
    }
    finish_all(side);
}

static double send_bursts(struct side *side, uint64_t *burst, double duration)
{
    double start = now(), elapsed = 0;
    uint64_t first = *burst;

    while (elapsed < duration) {
        send_burst(side, (*burst)++, false);
        elapsed = now() - start;
    }
    return (double)(*burst - first) * BURST / elapsed / 1e6;
}

static double measure_rate(struct side *side)
{
    uint64_t burst = 0;
    double rate;

    if (side->is_server) {
        answer_bursts(side);
        return 0;
    }
    send_bursts(side, &burst, WARMING_SECONDS);
    rate = send_bursts(side, &burst, RATE_SECONDS);
    send_burst(side, burst, true);
    return rate;
}

static double datagram_rate(struct side *side)
{
    open_datagram(side);
    return measure_rate(side);
}

static double connected_rate(struct side *side)
{
    prepare_to_connect(side, FI_WAIT_NONE);
    make_connections(side, 1);
    return measure_rate(side);
}

/* So that neither side leaves while the other is measuring. */
static void part(struct side *side)
{
    if (side->is_server)
        answer_bursts(side);
    else
        send_burst(side, 0, true);
}

static double accept_rate(struct side *side)
{
    prepare_to_connect(side, FI_WAIT_NONE);
    make_connections(side, WARMING_CONNECTIONS);

    double start = now();
    make_connections(side, CONNECTIONS);

    double elapsed = now() - start;
    part(side);
    return CONNECTIONS / elapsed / 1e3;
}

static double blocked_cpu(struct side *side)
{
    prepare_to_connect(side, FI_WAIT_UNSPEC);
    make_connections(side, 1);
    part(side);

    /* The server outlasts the client's wait, which its leaving would disturb. */
    int timeout = BLOCKED_MILLISECONDS + (side->is_server ? BLOCKED_MILLISECONDS / 10 : 0);
    double start = now(), used = seconds_on(CLOCK_PROCESS_CPUTIME_ID);
    ssize_t result = fi_cq_sread(side->cq, &(struct fi_cq_entry){0}, 1, NULL, timeout);

    check("fi_cq_sread", result == -FI_EAGAIN || side->is_server ? 0 : -FI_EOTHER);
    return 100 * (seconds_on(CLOCK_PROCESS_CPUTIME_ID) - used) / (now() - start);
}

static const struct {
    const char *name;
    double (*take)(struct side *side);
} measures[] = {
    {"datagram-rate", datagram_rate},
    {"connected-rate", connected_rate},
    {"accept-rate", accept_rate},
    {"blocked-cpu", blocked_cpu},
};

int main(int argc, char **argv)
{
    for (size_t i = 0; argc == 7 && i < sizeof measures / sizeof *measures; i++) {
        if (strcmp(argv[2], measures[i].name) == 0) {
            struct side side = {.is_server = strcmp(argv[3], "server") == 0,
                                .provider = argv[1],
                                .server_host = argv[4],
                                .client_host = argv[5],
                                .port = argv[6]};
            double figure = measures[i].take(&side);

            if (!side.is_server)
                printf("%g\n", figure);
            return 0;
        }
    }
    fprintf(stderr, "usage: %s PROVIDER MEASURE server|client SERVER_HOST CLIENT_HOST PORT\n",
            argv[0]);
    return 2;
}
