#include "front/ofi/transfer/post.h"

int rs_post_refusal(const struct rs_endpoint *endpoint)
{
    return endpoint->usable ? -FI_EOPNOTSUPP : -FI_EOPBADSTATE;
}

int rs_post_failed(struct rs_endpoint *endpoint, int error)
{
    rs_worker_leave_polled(endpoint->worker,
                           error == -FI_EAGAIN && !rs_worker_poll(endpoint->worker));
    return error;
}

int rs_post_look_up(struct rs_endpoint *origin, fi_addr_t address, struct rs_peer **peer)
{
    fi_addr_t index = address & ~origin->ignored_address_bits;
    bool listed = index < origin->peer_count && origin->peers[index];
    int result = listed ? 0 : origin->kind->find_peer(origin, address);

    if (result == 0)
        *peer = origin->peers[index];
    return result;
}

int rs_post_find_peer(struct rs_endpoint *endpoint, fi_addr_t address)
{
    int result = rs_post_look_up(endpoint->origin, address, &endpoint->found);

    return result < 0 ? rs_post_failed(endpoint, result) : 0;
}

static int check_probe(const struct rs_receive *receive)
{
    uint64_t flags = receive->flags & RS_PROBE_FLAGS;

    if (flags == FI_DISCARD || flags == RS_PROBE_FLAGS)
        return -FI_EBADFLAGS;
    /* A claimed message is known by its context alone. */
    if ((flags & FI_CLAIM) && !receive->context)
        return -FI_EINVAL;
    return rs_parts_fit(receive->iov, receive->count) ? 0 : -FI_EINVAL;
}

static bool ends_with_miss(const struct rs_queue *queue)
{
    return queue && rs_queue_first(queue) &&
           queue->entries[(queue->end - 1) & (queue->capacity - 1)].error == FI_ENOMSG;
}

/* A program that probes in a loop always finds a miss in its queue, so reading that would neither
 * poll nor yield. Both are done here. */
int rs_post_probe(struct rs_endpoint *endpoint, fi_addr_t source, const struct rs_receive *receive)
{
    bool peeks = receive->flags & FI_PEEK;
    int result = check_probe(receive);
    struct rs_peer *from;
    bool idle;

    if (result)
        return result;
    result = rs_post_begin_receive(endpoint, peeks ? source : FI_ADDR_UNSPEC, &from);
    if (result)
        return result;
    idle = peeks && !rs_worker_poll(endpoint->worker);
    result = rs_engine_receive(endpoint->engine, from, receive);
    if (result < 0)
        return rs_post_failed(endpoint, result);
    rs_worker_leave_polled(endpoint->worker,
                           idle && ends_with_miss(rs_engine_peek_queue(endpoint->engine)));
    return 0;
}
