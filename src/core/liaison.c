#include "core/liaison.h"

#include <errno.h>
#include <unistd.h>

#include "base/net/desk.h"
#include "base/os/fd.h"
#include "core/worker.h"

/* For a reader that is a few hundred memos behind. One that is stopped costs this only once. */
#define ROOM_PATIENCE RS_SECOND

static struct rs_worker *worker_of(const struct rs_channel *channel)
{
    return rs_container_of(rs_channel_node(channel)->scheduler, struct rs_worker, scheduler);
}

/* The watch is part of the worker, so an event that is already at hand finds it still there. */
void rs_liaison_close(struct rs_worker *worker)
{
    struct rs_liaison *liaison = &worker->liaison;

    if (!liaison->is_open)
        return;
    rs_reactor_watch(&worker->reactor, &liaison->watch, 0);
    rs_fd_close(&liaison->watch.fd);
    liaison->is_open = false;
    worker->scheduler.launcher = NULL;
}

static void post(struct rs_worker *worker, const uint8_t *memo, const struct rs_writer *writer)
{
    struct pollfd line = {.fd = worker->liaison.watch.fd, .events = POLLOUT};
    rs_time deadline = rs_now() + ROOM_PATIENCE;

    while (worker->liaison.is_open &&
           send(line.fd, memo, (size_t)(writer->next - memo), MSG_NOSIGNAL) < 0)
        if (errno != EAGAIN || (!rs_block_on(&line, 1, deadline) && rs_now() >= deadline))
            rs_liaison_close(worker);
}

static void post_hail(struct rs_worker *worker, const struct rs_ifaces *ifaces,
                      struct rs_hail *hail)
{
    uint8_t memo[RS_MEMO_MOST];
    struct rs_writer writer = rs_writer_of(memo, sizeof memo);

    hail->address_count = ifaces->count;
    for (size_t i = 0; i < ifaces->count; i++)
        hail->addresses[i] = ifaces->entries[i].ip;
    rs_hail_put(&writer, hail);
    post(worker, memo, &writer);
}

static void hail_peer(struct rs_channel *channel)
{
    struct rs_worker *worker = worker_of(channel);
    struct rs_hail hail = {.to = *rs_channel_card(channel), .from = rs_channel_node(channel)->card};
    struct rs_ifaces ifaces;

    if (rs_ifaces_list(worker->settings.ifaces, &ifaces) == 0)
        post_hail(worker, &ifaces, &hail);
}

static void tell_of_session(struct rs_channel *channel)
{
    struct rs_worker *worker = worker_of(channel);
    uint8_t memo[RS_MEMO_MOST];
    struct rs_writer writer = rs_writer_of(memo, sizeof memo);
    struct rs_tally tally;

    if (!rs_channel_tally(channel, &tally) ||
        !(worker->liaison.all_tallies || rs_tally_has_faults(&tally)))
        return;
    rs_tally_put(&writer, &tally);
    post(worker, memo, &writer);
}

static const struct rs_launcher_ops launcher_ops = {hail_peer, tell_of_session};

static struct rs_node *find_node(const struct rs_scheduler *scheduler, const struct rs_card *card)
{
    for (uint64_t bucket = 0; bucket <= scheduler->nodes.mask; bucket++) {
        rs_hash_each(member, &scheduler->nodes, bucket) {
            struct rs_node *node = rs_hash_entry(member, struct rs_node, in_scheduler);
            if (node->dialer && rs_card_same_endpoint(&node->card, card))
                return node;
        }
    }
    return NULL;
}

static bool is_elsewhere(const struct rs_hail *hail, const struct rs_ifaces *ours)
{
    for (size_t i = 0; i < hail->address_count; i++)
        if (!rs_ifaces_find(ours, &hail->addresses[i]))
            return true;
    return false;
}

/* A peer on this host keeps its card, which its local name is made of. */
static void take_hail(struct rs_worker *worker, const struct rs_hail *hail)
{
    struct rs_node *node = find_node(&worker->scheduler, &hail->to);
    struct rs_card nearest = hail->from;
    struct rs_ifaces ours;

    if (!node || rs_ifaces_list(worker->settings.ifaces, &ours) != 0 || !is_elsewhere(hail, &ours))
        return;
    rs_card_choose_addresses(&nearest, hail->addresses, hail->address_count, &ours);
    rs_node_take_hail(node, &hail->from, &nearest);
    if (!hail->is_reply)
        post_hail(worker, &ours,
                  &(struct rs_hail){.to = hail->from, .from = node->card, .is_reply = true});
}

static void ready(struct rs_watch *watch, RS_UNUSED uint32_t events)
{
    struct rs_worker *worker = rs_container_of(watch, struct rs_worker, liaison.watch);
    uint8_t memo[RS_MEMO_MOST];
    ssize_t got = recv(watch->fd, memo, sizeof memo, 0);
    struct rs_reader reader = rs_reader_of(memo, got > 0 ? (size_t)got : 0);
    struct rs_hail hail;

    if (got == 0 || (got < 0 && errno != EAGAIN))
        rs_liaison_close(worker);
    else if (rs_get_u8(&reader) == RS_MEMO_HAIL && rs_hail_get(&reader, &hail))
        take_hail(worker, &hail);
}

void rs_liaison_open(struct rs_worker *worker)
{
    static atomic_int counted; /* the process that has been */
    struct rs_liaison *liaison = &worker->liaison;
    const char *desk = getenv(RS_DESK_VARIABLE);
    char name[RS_DESK_NAME_SIZE] = "";

    if (!desk)
        return;
    rs_append(name, sizeof name, "%s" RS_MEMO_SUFFIX, desk);

    int fd = rs_desk_call(name, SOCK_SEQPACKET);
    if (fd < 0)
        return;
    rs_watch_init(&liaison->watch, fd, ready);
    liaison->is_open = true;
    liaison->all_tallies = getenv(RS_MEMO_ALL_TALLIES);
    worker->scheduler.launcher = &launcher_ops;
    if (atomic_exchange(&counted, getpid()) != getpid())
        send(fd, &(uint8_t){RS_MEMO_PROCESS}, 1, MSG_NOSIGNAL);
    if (rs_reactor_watch(&worker->reactor, &liaison->watch, EPOLLIN) != 0)
        rs_liaison_close(worker);
}

void rs_liaison_announce(struct rs_worker *worker, const struct rs_card *card)
{
    uint8_t memo[1 + sizeof(uint64_t)];
    struct rs_writer writer = rs_writer_of(memo, sizeof memo);

    if (!worker->liaison.is_open)
        return;
    rs_put_u8(&writer, RS_MEMO_ENDPOINT);
    rs_put_u64(&writer, rs_memo_key(card));
    post(worker, memo, &writer);
}
