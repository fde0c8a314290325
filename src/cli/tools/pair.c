#include "cli/tools/pair.h"

#include <rdma/fi_errno.h>
#include <rdma/fi_tagged.h>
#include <sched.h>

#include "base/os/clock.h"
#include "job/job.h"
#include "wire/codec.h"

/* Not every provider reports a dead peer, but the job does. */
#define JOB_LOOK_PERIOD (500 * RS_MILLISECOND)

enum { ORDER_SIZE = 16, POLLS_PER_LOOK_AT_CLOCK = 256, COMPLETIONS_PER_POLL = 16 };

enum kind { ORDER, DATA, ANSWER };

/* A stretch of polls that have found nothing. */
struct wait {
    unsigned polls;
    rs_time deadline, next_job_look;
};

static uint64_t tag_of(uint32_t sender, enum kind kind)
{
    return (uint64_t)sender << 2 | kind;
}

static void recycle(struct rs_tool_endpoint *endpoint, struct rs_tool_operation *operation)
{
    operation->conversation = 0;
    operation->next_free = endpoint->free_operations;
    endpoint->free_operations = operation;
}

static void complete(struct rs_pair *pair, struct rs_tool_operation *operation, int error)
{
    /* An injected message has no context, and its failure shows in the wait for the answer. */
    if (!operation)
        return;
    if (operation->conversation == pair->conversation) {
        pair->pending--;
        pair->error = pair->error ? pair->error : error;
    }
    recycle(pair->endpoint, operation);
}

static void idle(struct rs_pair *pair, struct wait *wait)
{
    if (++wait->polls % POLLS_PER_LOOK_AT_CLOCK != 0)
        return;
    /* Most providers only spin, which would starve a peer on the same core. */
    sched_yield();
    rs_time now = rs_now();

    if (wait->deadline == 0) {
        wait->deadline = now + pair->timeout;
        wait->next_job_look = now + JOB_LOOK_PERIOD;
    } else if (now >= wait->deadline) {
        pair->error = FI_ETIMEDOUT;
    } else if (now >= wait->next_job_look) {
        wait->next_job_look = now + JOB_LOOK_PERIOD;
        if (rs_job_has_failed(pair->endpoint->job))
            pair->error = FI_ECONNABORTED;
    }
}

static void poll_once(struct rs_pair *pair, struct wait *wait)
{
    struct fi_cq_entry entries[COMPLETIONS_PER_POLL];
    ssize_t count = fi_cq_read(pair->endpoint->cq, entries, COMPLETIONS_PER_POLL);

    for (ssize_t i = 0; i < count; i++)
        complete(pair, entries[i].op_context, 0);
    if (count > 0) {
        *wait = (struct wait){0};
    } else if (count == -FI_EAVAIL) {
        struct fi_cq_err_entry failure = {0};

        if (fi_cq_readerr(pair->endpoint->cq, &failure, 0) == 1)
            complete(pair, failure.op_context, failure.err);
        idle(pair, wait);
    } else if (count == -FI_EAGAIN || count == 0) {
        idle(pair, wait);
    } else {
        pair->error = (int)-count;
    }
}

static void settle(struct rs_pair *pair)
{
    for (struct wait wait = {0}; pair->pending > 0 && !pair->error;)
        poll_once(pair, &wait);
}

static ssize_t try_post(struct rs_pair *pair, bool is_receive, enum kind kind, size_t size)
{
    struct rs_tool_endpoint *s = pair->endpoint;
    struct rs_tool_operation *operation = s->free_operations;
    fi_addr_t peer = s->addresses[pair->peer];
    fi_addr_t source = s->info->caps & FI_DIRECTED_RECV ? peer : FI_ADDR_UNSPEC;
    uint64_t tag = tag_of(is_receive ? pair->peer : s->rank, kind);

    if (!is_receive && size <= s->info->tx_attr->inject_size)
        return fi_tinject(s->ep, s->out, size, peer, tag);
    if (!operation)
        return -FI_EAGAIN;
    ssize_t result = is_receive
                         ? fi_trecv(s->ep, s->in, size, s->descriptor, source, tag, 0, operation)
                         : fi_tsend(s->ep, s->out, size, s->descriptor, peer, tag, operation);

    if (result == 0) {
        s->free_operations = operation->next_free;
        operation->conversation = pair->conversation;
        operation->is_receive = is_receive;
        pair->pending++;
    }
    return result;
}

static void post(struct rs_pair *pair, bool is_receive, enum kind kind, size_t size)
{
    for (struct wait wait = {0}; !pair->error;) {
        ssize_t result = try_post(pair, is_receive, kind, size);

        if (result != -FI_EAGAIN) {
            pair->error = (int)-result;
            return;
        }
        poll_once(pair, &wait);
    }
}

static void send_some(struct rs_pair *pair, enum kind kind, size_t size, uint32_t count)
{
    while (count-- > 0)
        post(pair, false, kind, size);
}

static void receive_some(struct rs_pair *pair, enum kind kind, size_t size, uint32_t count)
{
    while (count-- > 0)
        post(pair, true, kind, size);
}

struct rs_pair rs_pair_begin(struct rs_tool_endpoint *endpoint, uint32_t peer, rs_time timeout)
{
    return (struct rs_pair){endpoint, peer, timeout, .conversation = ++endpoint->conversations};
}

void rs_pair_end(struct rs_pair *pair)
{
    for (size_t i = 0; pair->pending > 0 && i < RS_TOOL_ENDPOINT_OPERATIONS; i++) {
        struct rs_tool_operation *operation = &pair->endpoint->operations[i];

        if (operation->conversation == pair->conversation && operation->is_receive)
            fi_cancel(&pair->endpoint->ep->fid, operation);
    }
}

void rs_pair_greet(struct rs_pair *pair)
{
    receive_some(pair, ANSWER, 0, 1);
    send_some(pair, ANSWER, 0, 1);
    settle(pair);
}

/* The answer says that the follower's first receives are posted, or that it is released. */
static void order(struct rs_pair *pair, struct rs_traffic_pattern pattern)
{
    struct rs_writer writer = rs_writer_of(pair->endpoint->out, ORDER_SIZE);

    rs_put_u32(&writer, pattern.size);
    rs_put_u32(&writer, pattern.answer_size);
    rs_put_u32(&writer, pattern.window);
    rs_put_u32(&writer, pattern.turns);
    receive_some(pair, ANSWER, 0, 1);
    send_some(pair, ORDER, ORDER_SIZE, 1);
    settle(pair);
}

rs_time rs_pair_lead(struct rs_pair *pair, struct rs_traffic_pattern pattern)
{
    order(pair, pattern);
    rs_time start = rs_now();

    for (uint32_t turn = 0; turn < pattern.turns && !pair->error; turn++) {
        send_some(pair, DATA, pattern.size, pattern.window);
        receive_some(pair, ANSWER, pattern.answer_size, 1);
        settle(pair);
    }
    return rs_max(rs_now() - start, 1);
}

void rs_pair_release(struct rs_pair *pair)
{
    order(pair, (struct rs_traffic_pattern){0});
}

static struct rs_traffic_pattern await_order(struct rs_pair *pair)
{
    struct rs_reader reader = rs_reader_of(pair->endpoint->in, ORDER_SIZE);
    size_t most = pair->endpoint->size_most;
    struct rs_traffic_pattern pattern;

    receive_some(pair, ORDER, ORDER_SIZE, 1);
    settle(pair);
    pattern.size = rs_get_u32(&reader);
    pattern.answer_size = rs_get_u32(&reader);
    pattern.window = rs_get_u32(&reader);
    pattern.turns = rs_get_u32(&reader);
    if (!pair->error &&
        (pattern.size > most || pattern.answer_size > most || pattern.window > RS_WINDOW_MOST))
        pair->error = FI_EMSGSIZE;
    return pair->error ? (struct rs_traffic_pattern){0} : pattern;
}

void rs_pair_follow(struct rs_pair *pair)
{
    struct rs_traffic_pattern pattern;

    do {
        pattern = await_order(pair);
        for (uint64_t turn = 0; turn <= pattern.turns && !pair->error; turn++) {
            uint32_t expected = turn < pattern.turns ? pattern.window : 0;
            size_t answer_size = turn == 0 ? 0 : pattern.answer_size;
            /* A window's receives go before the answer that lets it loose. A lone one is posted
             * while the answer travels, as it is on the leader's side. */
            uint32_t early = expected > 1 || turn == 0 ? expected : 0;

            receive_some(pair, DATA, pattern.size, early);
            send_some(pair, ANSWER, answer_size, 1);
            receive_some(pair, DATA, pattern.size, expected - early);
            settle(pair);
        }
    } while (pattern.turns > 0 && !pair->error);
}
