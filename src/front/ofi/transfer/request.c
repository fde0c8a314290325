#include "front/ofi/transfer/request.h"

#include "front/ofi/extras/trigger.h"
#include "front/ofi/transfer/post.h"

static bool fetches(const struct rs_request *request)
{
    return request->kind == RS_REQUEST_ATOMIC && request->atomic.result_count > 0;
}

uint64_t rs_request_completion_flags(const struct rs_request *request)
{
    switch (request->kind) {
    case RS_REQUEST_SEND:
        return FI_SEND | (request->send.flags & (FI_MSG | FI_TAGGED));
    case RS_REQUEST_RECEIVE:
        return FI_RECV | (request->receive.flags & (FI_MSG | FI_TAGGED));
    case RS_REQUEST_READ:
        return FI_RMA | FI_READ;
    case RS_REQUEST_WRITE:
        return FI_RMA | FI_WRITE;
    default:
        return FI_ATOMIC | (fetches(request) ? FI_READ : FI_WRITE);
    }
}

enum rs_count rs_request_counter(const struct rs_request *request)
{
    uint64_t flags = rs_request_completion_flags(request);

    if (flags & (FI_SEND | FI_RECV))
        return flags & FI_SEND ? RS_COUNT_SEND : RS_COUNT_RECV;
    return flags & FI_READ ? RS_COUNT_READ : RS_COUNT_WRITE;
}

/* A receive from any source has no peer. */
static int find_peer(const struct rs_request *request, struct rs_peer **peer)
{
    *peer = NULL;
    if (request->kind == RS_REQUEST_RECEIVE &&
        (request->address | request->endpoint->source_mask) == FI_ADDR_UNSPEC)
        return 0;
    return rs_post_look_up(request->endpoint, request->address, peer);
}

int rs_request_attempt(const struct rs_request *request)
{
    struct rs_peer *peer;
    int result = find_peer(request, &peer);

    if (result < 0)
        return result;
    if (peer && (request->flags & FI_FENCE) && rs_peer_unfinished(peer) > 0)
        return -FI_EAGAIN;
    switch (request->kind) {
    case RS_REQUEST_SEND:
        return rs_engine_send(peer, &request->send);
    case RS_REQUEST_RECEIVE:
        return rs_engine_receive(request->endpoint->engine, peer, &request->receive);
    case RS_REQUEST_READ:
        return rs_engine_read(peer, &request->rma);
    case RS_REQUEST_WRITE:
        return rs_engine_write(peer, &request->rma);
    default:
        return rs_engine_atomic(peer, &request->atomic);
    }
}

static int check(const struct rs_request *request)
{
    uint64_t refused = RS_REFUSED_FLAGS | (RS_WAITING_FLAGS & ~request->endpoint->caps);

    if (request->kind == RS_REQUEST_RECEIVE)
        refused |= FI_FENCE | RS_PROBE_FLAGS;
    if (request->flags & refused)
        return -FI_EBADFLAGS;
    if (request->kind == RS_REQUEST_SEND)
        return rs_check_send(&request->send);
    return request->kind == RS_REQUEST_RECEIVE ? rs_check_receive(&request->receive) : 0;
}

/* A bad address is reported now, and not when the counter is reached. */
static int hold_for_trigger(const struct rs_request *request)
{
    struct rs_peer *peer;
    int result = find_peer(request, &peer);

    return result < 0 ? result : rs_trigger_hold(request);
}

ssize_t rs_request_post(const struct rs_request *request)
{
    uint64_t direction =
        rs_request_completion_flags(request) & (FI_SEND | FI_RECV | FI_READ | FI_WRITE);
    int result = check(request);

    if (result == 0)
        result =
            rs_post_begin(request->endpoint, fetches(request) ? FI_READ | FI_WRITE : direction);
    if (result)
        return result;
    result = request->flags & FI_TRIGGER ? hold_for_trigger(request) : rs_request_attempt(request);
    return rs_post_end(request->endpoint, result);
}

ssize_t rs_request_send(struct fid_ep *fid, fi_addr_t address, uint64_t flags, struct rs_send send)
{
    struct rs_request request = {
        rs_origin_of(&fid->fid), RS_REQUEST_SEND, address, flags, send.context, .send = send};

    return rs_request_post(&request);
}

ssize_t rs_request_receive(struct fid_ep *fid, fi_addr_t source, uint64_t flags,
                           struct rs_receive receive)
{
    struct rs_request request = {rs_origin_of(&fid->fid), RS_REQUEST_RECEIVE, source, flags,
                                 receive.context,         .receive = receive};

    return rs_request_post(&request);
}
