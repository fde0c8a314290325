/* The life of associations in both styles: on a socket each, or all on their binding's. */
#include "link/sctp/association.h"

#include <errno.h>
#include <stdlib.h>

/* How long one is kept that has no link: the peer may be about to open one. */
#define IDLE_TIME (10 * RS_SECOND)
/* After a failed send, the time to read what the peer said last. */
#define LAST_WORDS_TIME (50 * RS_MILLISECOND)
/* Unanswered INITs are repeated for longer than this, so a quicker failure is a refusal. */
#define REFUSAL_TIME (3 * RS_SECOND)

static const struct rs_sctp_socket_events own_socket_events;

static struct rs_reactor *reactor_of(const struct rs_sctp_association *association)
{
    return association->binding->host->reactor;
}

static uint64_t address_hash(const struct rs_ip *ip, uint16_t port)
{
    return rs_mix(rs_hash_bytes(ip, sizeof *ip) ^ port);
}

static struct rs_sctp_association *find_by_address(const struct rs_sctp_binding *binding,
                                                   const struct rs_ip *ip, uint16_t port)
{
    rs_hash_each(member, &binding->by_address, address_hash(ip, port)) {
        struct rs_sctp_association *found =
            rs_hash_entry(member, struct rs_sctp_association, by_address);
        if (found->flow.port == port && rs_ip_equal(&found->flow.ip, ip))
            return found;
    }
    return NULL;
}

static struct rs_sctp_association *find_by_id(const struct rs_sctp_binding *binding, uint32_t id)
{
    rs_hash_each(member, &binding->by_id, rs_mix(id)) {
        struct rs_sctp_association *found =
            rs_hash_entry(member, struct rs_sctp_association, by_id);
        if (found->flow.id == id)
            return found;
    }
    return NULL;
}

/* The one way an association ends. Its memory lasts until the reactor next reaps. */
static void end(struct rs_sctp_association *association, bool graceful, int error)
{
    struct rs_sctp_binding *binding = association->binding;

    /* usrsctp would ignore the shutdown of one that is still starting. */
    if (!binding->shared)
        binding->stack->close(association->socket, graceful && association->up);
    else if (!graceful)
        binding->stack->abort(association->socket, &association->flow);
    association->socket = NULL;
    if (binding->shared)
        rs_hash_remove(&binding->by_id, &association->by_id);
    rs_hash_remove(&binding->by_address, &association->by_address);
    rs_list_remove(&association->in_binding);
    rs_list_remove(&association->in_blocked);
    rs_timer_stop(&association->timer);
    rs_reactor_close(reactor_of(association), &association->remains, free, association);
    rs_sctp_streams_break(association, error);
}

static void start_idling(struct rs_sctp_association *association)
{
    association->idle_since = rs_now();
    rs_reactor_call_by(reactor_of(association), &association->timer,
                       association->idle_since + IDLE_TIME);
}

void rs_sctp_association_vacated(struct rs_sctp_association *association)
{
    if (!association->socket)
        return;
    if (association->binding->shared)
        start_idling(association);
    else
        end(association, association->graceful, ECONNRESET);
}

void rs_sctp_association_fail(struct rs_sctp_association *association, int error)
{
    if (association->error || !association->socket)
        return;
    association->error = error;
    rs_reactor_call_by(reactor_of(association), &association->timer, rs_now() + LAST_WORDS_TIME);
}

static void review_idle(struct rs_sctp_association *association, rs_time now)
{
    struct rs_link_health health = {0};

    if (now < association->idle_since + IDLE_TIME) {
        rs_reactor_call_by(reactor_of(association), &association->timer,
                           association->idle_since + IDLE_TIME);
        return;
    }
    rs_sctp_association_health(association, &health);
    if (health.queued && association->graceful)
        start_idling(association);
    else
        end(association, false, ECONNRESET);
}

static bool review(struct rs_timer *timer, rs_time now)
{
    struct rs_sctp_association *association =
        rs_container_of(timer, struct rs_sctp_association, timer);

    if (association->error)
        end(association, false, association->error);
    else if (association->up && rs_list_empty(&association->links))
        review_idle(association, now);
    else if (association->up)
        rs_sctp_streams_announce(association);
    return true;
}

/* Takes a socket other than the listener, even on failure. */
static struct rs_sctp_association *new_association(struct rs_sctp_binding *binding,
                                                   struct rs_sctp_socket *socket,
                                                   const struct rs_sctp_flow *flow)
{
    struct rs_sctp_association *association = malloc(sizeof *association);

    if (!association) {
        if (binding->shared)
            binding->stack->abort(socket, flow);
        else
            binding->stack->close(socket, false);
        return NULL;
    }
    *association = (struct rs_sctp_association){
        .flow = *flow,
        .binding = binding,
        .socket = socket,
        .started_at = rs_now(),
    };
    rs_list_init(&association->links);
    rs_list_init(&association->fresh);
    rs_list_init(&association->waiting);
    rs_list_init(&association->ending);
    rs_list_init(&association->in_blocked);
    rs_timer_init(&association->timer, review);
    rs_watch_init(&association->remains, -1, NULL);
    rs_list_append(&binding->associations, &association->in_binding);
    rs_hash_insert(&binding->by_address, &association->by_address,
                   address_hash(&flow->ip, flow->port));
    if (binding->shared)
        rs_hash_insert(&binding->by_id, &association->by_id, rs_mix(flow->id));
    else
        *socket = (struct rs_sctp_socket){&own_socket_events, association};
    return association;
}

/* A peer has called. */
static void adopt(struct rs_sctp_binding *binding, struct rs_sctp_socket *socket, uint32_t id)
{
    struct rs_sctp_flow flow = {.id = id};

    if (binding->stack->describe(socket, &flow) != 0) {
        if (binding->shared)
            binding->stack->abort(socket, &flow);
        else
            binding->stack->close(socket, false);
        return;
    }

    struct rs_sctp_association *association = new_association(binding, socket, &flow);
    if (association) {
        association->up = true;
        start_idling(association);
    }
}

static void come_up(struct rs_sctp_association *association)
{
    if (association->up)
        return;
    if (association->binding->stack->describe(association->socket, &association->flow) != 0) {
        end(association, false, ECONNRESET);
        return;
    }
    association->up = true;
    start_idling(association);
    rs_sctp_streams_announce(association);
}

static void take_news(struct rs_sctp_association *association, enum rs_sctp_news news,
                      const struct rs_sctp_arrival *arrival)
{
    switch (news) {
    case RS_SCTP_DATA:
        if (association->up)
            rs_sctp_streams_deliver(association, arrival->label, reactor_of(association)->scratch,
                                    arrival->size);
        break;
    case RS_SCTP_UP:
        come_up(association);
        break;
    case RS_SCTP_DRAINED:
        association->flow.share = (struct rs_sctp_share){0};
        break;
    case RS_SCTP_NOT_STARTED:
        end(association, false,
            rs_now() < association->started_at + REFUSAL_TIME ? ECONNREFUSED : ETIMEDOUT);
        break;
    case RS_SCTP_LOST:
        end(association, false, arrival->error);
        break;
    case RS_SCTP_NOTHING:
    case RS_SCTP_OTHER:
        break;
    }
}

bool rs_sctp_association_send(struct rs_sctp_association *association,
                              const struct rs_sctp_message *message)
{
    struct rs_sctp_binding *binding = association->binding;

    /* Nothing may follow a message that was lost to an error. */
    if (association->error || !association->socket)
        return false;

    int result = binding->stack->send(association->socket, &association->flow, message);
    if (result == -EAGAIN && rs_list_empty(&association->in_blocked))
        rs_list_append(&binding->blocked, &association->in_blocked);
    else if (result && result != -EAGAIN)
        rs_sctp_association_fail(association, ECONNRESET);
    return result == 0;
}

static bool has_room(const struct rs_sctp_association *association)
{
    return association->binding->stack->has_room(association->socket, &association->flow);
}

static void resume(struct rs_sctp_association *association)
{
    rs_list_remove(&association->in_blocked);
    rs_sctp_streams_resume(association);
}

static bool serve_own_socket(void *owner)
{
    struct rs_sctp_association *association = owner;
    bool found = false;

    while (association->socket) {
        struct rs_sctp_arrival arrival;
        enum rs_sctp_news news = association->binding->stack->receive(
            association->socket, reactor_of(association)->scratch, RS_SCRATCH_SIZE, &arrival);
        if (news == RS_SCTP_NOTHING)
            break;
        take_news(association, news, &arrival);
        found = true;
    }
    if (rs_list_empty(&association->in_blocked) || !has_room(association))
        return found;
    resume(association);
    return true;
}

/* One that runs out of room again goes to the back. */
static bool resume_in_turn(struct rs_sctp_binding *binding)
{
    struct rs_list turns;

    rs_list_init(&turns);
    rs_list_each(member, &binding->blocked)
        if (has_room(rs_container_of(member, struct rs_sctp_association, in_blocked)))
            rs_list_move(&turns, member);

    bool found = !rs_list_empty(&turns);
    while (!rs_list_empty(&turns))
        resume(rs_container_of(turns.next, struct rs_sctp_association, in_blocked));
    return found;
}

static bool serve_shared_socket(void *owner)
{
    struct rs_sctp_binding *binding = owner;

    for (bool found = false;; found = true) {
        struct rs_sctp_arrival arrival;
        enum rs_sctp_news news = binding->stack->receive(
            binding->listener, binding->host->reactor->scratch, RS_SCRATCH_SIZE, &arrival);
        if (news == RS_SCTP_NOTHING)
            return resume_in_turn(binding) || found;

        struct rs_sctp_association *association = find_by_id(binding, arrival.id);
        if (association)
            take_news(association, news, &arrival);
        else if (news == RS_SCTP_UP)
            adopt(binding, binding->listener, arrival.id);
    }
}

static bool accept_calls(void *owner)
{
    struct rs_sctp_binding *binding = owner;
    struct rs_sctp_socket *socket;
    bool found = false;

    for (; binding->stack->accept(binding->listener, &socket) == 0; found = true)
        adopt(binding, socket, 0);
    return found;
}

static void take_refusal(void *owner, const struct rs_ip *ip, uint16_t port)
{
    struct rs_sctp_binding *binding = owner;
    struct rs_sctp_association *association = find_by_address(binding, ip, port);

    /* One that is starting on a shared socket cannot be aborted. The next dial takes it over. */
    if (association && binding->shared && !association->up) {
        association->started_at = rs_now();
        rs_sctp_streams_break(association, ECONNREFUSED);
    } else if (association) {
        end(association, false, ECONNREFUSED);
    }
}

static const struct rs_sctp_socket_events own_socket_events = {serve_own_socket, NULL};
static const struct rs_sctp_socket_events shared_events = {serve_shared_socket, take_refusal};
static const struct rs_sctp_socket_events listener_events = {accept_calls, take_refusal};

void rs_sctp_association_health(struct rs_sctp_association *association,
                                struct rs_link_health *health)
{
    struct rs_sctp_status status = {0};
    rs_time now = rs_now();

    if (!association->socket)
        return;
    association->binding->stack->status(association->socket, &association->flow, &status);
    if (status.packets_heard != association->packets_heard)
        association->heard_at = now;
    association->packets_heard = status.packets_heard;
    health->owed = status.unacknowledged;
    health->queued = status.unacknowledged || !rs_list_empty(&association->in_blocked);
    health->quiet = now - association->heard_at;
    health->round_trip = status.round_trip;
}

static int call(struct rs_sctp_binding *binding, const struct rs_target *target,
                struct rs_sctp_association **association)
{
    struct rs_sctp_flow flow = {.ip = target->ip, .port = target->port};
    struct rs_sctp_socket *socket = binding->listener;
    int result = binding->shared ? 0 : binding->stack->open(binding->listener, &socket);

    if (result)
        return result;
    result = binding->stack->connect(socket, &flow);
    if (result) {
        if (!binding->shared)
            binding->stack->close(socket, false);
        return result;
    }
    /* A peer with several addresses may have called us from another. */
    *association = binding->shared ? find_by_id(binding, flow.id) : NULL;
    if (!*association)
        *association = new_association(binding, socket, &flow);
    return *association ? 0 : -ENOMEM;
}

int rs_sctp_binding_dial(struct rs_sctp_binding *binding, const struct rs_target *target,
                         struct rs_link **link)
{
    struct rs_sctp_association *association = find_by_address(binding, &target->ip, target->port);
    int result = association ? 0 : call(binding, target, &association);

    if (result)
        return result;
    *link = rs_sctp_stream_open(association);
    if (!*link && rs_list_empty(&association->links))
        rs_sctp_association_vacated(association);
    else if (association->up)
        rs_reactor_call_by(reactor_of(association), &association->timer, 0);
    return *link ? 0 : -ENOMEM;
}

int rs_sctp_binding_open(struct rs_sctp_binding *binding, struct rs_driver_host *host,
                         const struct rs_sctp_stack *stack, struct rs_target *where)
{
    enum rs_sctp_style style = host->settings->sctp_style;

    *binding = (struct rs_sctp_binding){
        .host = host,
        .stack = stack,
        .shared = style == RS_SCTP_ONE_TO_MANY,
        .ip = where->ip,
    };
    rs_list_init(&binding->associations);
    rs_list_init(&binding->blocked);
    rs_hash_init(&binding->by_id);
    rs_hash_init(&binding->by_address);
    rs_hash_init(&binding->links);

    int result = stack->listen(host, where, style, &binding->listener);
    if (result == 0)
        *binding->listener =
            (struct rs_sctp_socket){binding->shared ? &shared_events : &listener_events, binding};
    return result;
}

void rs_sctp_binding_close(struct rs_sctp_binding *binding)
{
    rs_list_each(member, &binding->associations)
        end(rs_container_of(member, struct rs_sctp_association, in_binding), true, ECONNRESET);
    binding->stack->close(binding->listener, true);
    rs_hash_clear(&binding->by_id);
    rs_hash_clear(&binding->by_address);
    rs_hash_clear(&binding->links);
}
