/* usrsctp's sockets, over a carrier. Each call into the library is made under its lock. */
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <usrsctp.h>

#include "link/sctp/stack.h"
#include "link/sctp/user/carrier.h"

enum {
    BUFFER_LEAST = 16 * RS_KIB,
    /* More in flight adds only to the wait of a small message. */
    BUFFER_SIZE = 512 * RS_KIB,
    /* How far small messages may pass the send buffer's size. */
    HEADROOM = 16 * RS_KIB,
};

struct harbour;

struct user_socket {
    struct rs_sctp_socket socket; /* with no events once it only lingers */
    struct socket *handle;        /* NULL once evicted; the library refuses that with EBADF */
    struct harbour *harbour;
    struct rs_list in_harbour, in_stirred; /* under the library's lock */
    struct rs_watch remains;               /* has no descriptor: it puts off freeing */
};

/* A listener with its carrier, and the one-to-one sockets that use that too. */
struct harbour {
    struct user_socket listener;
    struct rs_carrier carrier;
    struct rs_list sockets, stirred;
    int send_buffer, receive_buffer;
    bool shared;
};

static struct user_socket *user_of(struct rs_sctp_socket *socket)
{
    return rs_container_of(socket, struct user_socket, socket);
}

static struct harbour *harbour_of(struct rs_carrier *carrier)
{
    return rs_container_of(carrier, struct harbour, carrier);
}

/* Leaves the library, with the outcome of a call that sets errno. */
static int leave_with(bool succeeded)
{
    int result = succeeded ? 0 : -errno;

    rs_usrsctp_leave();
    return result;
}

static struct sockaddr_conn address_of(const struct harbour *harbour, uint16_t port)
{
    return (struct sockaddr_conn){AF_CONN, htons(port), harbour->carrier.address};
}

static void set_send_buffer(struct socket *handle, int size)
{
    usrsctp_setsockopt(handle, SOL_SOCKET, SO_SNDBUF, &size, sizeof size);
}

static void tune(const struct harbour *harbour, struct socket *handle)
{
    static const int on = 1;
    const struct sctp_event changes = {SCTP_FUTURE_ASSOC, SCTP_ASSOC_CHANGE, 1};

    usrsctp_set_non_blocking(handle, 1);
    set_send_buffer(handle, harbour->send_buffer);
    usrsctp_setsockopt(handle, SOL_SOCKET, SO_RCVBUF, &harbour->receive_buffer, sizeof(int));
    usrsctp_setsockopt(handle, IPPROTO_SCTP, SCTP_NODELAY, &on, sizeof on);
    usrsctp_setsockopt(handle, IPPROTO_SCTP, SCTP_RECVRCVINFO, &on, sizeof on);
    usrsctp_setsockopt(handle, IPPROTO_SCTP, SCTP_EVENT, &changes, sizeof changes);
}

static void abort_handle(struct user_socket *self)
{
    static const struct linger abort = {.l_onoff = 1};

    usrsctp_set_upcall(self->handle, NULL, NULL);
    usrsctp_setsockopt(self->handle, SOL_SOCKET, SO_LINGER, &abort, sizeof abort);
    usrsctp_close(self->handle);
    self->handle = NULL;
}

/* Gives the socket a bound handle, or leaves errno. */
static bool make_handle(struct user_socket *self, uint16_t port)
{
    const struct harbour *harbour = self->harbour;
    struct sockaddr_conn address = address_of(harbour, port);
    const struct sctp_paddrparams path = {
        .spp_pathmtu = (uint32_t)(harbour->carrier.packet_size - sizeof(struct sctp_common_header)),
        .spp_flags = SPP_PMTUD_DISABLE,
    };

    self->handle = usrsctp_socket(AF_CONN, harbour->shared ? SOCK_SEQPACKET : SOCK_STREAM,
                                  IPPROTO_SCTP, NULL, NULL, 0, NULL);
    if (!self->handle)
        return false;
    tune(harbour, self->handle);
    usrsctp_setsockopt(self->handle, IPPROTO_SCTP, SCTP_PEER_ADDR_PARAMS, &path, sizeof path);
    return usrsctp_bind(self->handle, (struct sockaddr *)&address, sizeof address) == 0;
}

/* Any domain's thread may come here, by way of the timers. */
static void note_stirred(RS_UNUSED struct socket *handle, void *argument, RS_UNUSED int flags)
{
    struct user_socket *self = argument;

    rs_list_move(&self->harbour->stirred, &self->in_stirred);
}

static void init_socket(struct user_socket *self, struct harbour *harbour)
{
    *self = (struct user_socket){.harbour = harbour};
    rs_list_init(&self->in_harbour);
    rs_list_init(&self->in_stirred);
    rs_watch_init(&self->remains, -1, NULL);
}

/* For one-to-one sockets, under the lock. */
static void discard(struct user_socket *self)
{
    abort_handle(self);
    rs_list_remove(&self->in_harbour);
    rs_list_remove(&self->in_stirred);
    rs_reactor_close(self->harbour->carrier.reactor, &self->remains, free, self);
}

static enum rs_sctp_news read_notification(const union sctp_notification *notification,
                                           struct rs_sctp_arrival *arrival)
{
    const struct sctp_assoc_change *change = &notification->sn_assoc_change;

    if (notification->sn_header.sn_type != SCTP_ASSOC_CHANGE)
        return RS_SCTP_OTHER;
    arrival->id = change->sac_assoc_id;
    arrival->error = change->sac_state == SCTP_SHUTDOWN_COMP ? EPIPE : ECONNRESET;
    if (change->sac_state == SCTP_COMM_UP)
        return RS_SCTP_UP;
    return change->sac_state == SCTP_CANT_STR_ASSOC ? RS_SCTP_NOT_STARTED : RS_SCTP_LOST;
}

static enum rs_sctp_news receive(struct rs_sctp_socket *socket, void *buffer, size_t size,
                                 struct rs_sctp_arrival *arrival)
{
    const struct user_socket *self = user_of(socket);
    struct sctp_rcvinfo info = {0};
    socklen_t info_size = sizeof info;
    socklen_t no_address = 0;
    unsigned info_type = 0;
    int flags = 0;

    rs_usrsctp_enter();

    ssize_t got = usrsctp_recvv(self->handle, buffer, size, NULL, &no_address, &info, &info_size,
                                &info_type, &flags);
    int error = -leave_with(got >= 0);
    *arrival = (struct rs_sctp_arrival){.error = error ? error : EPIPE};
    if (got <= 0)
        return self->harbour->shared || error == EAGAIN ? RS_SCTP_NOTHING : RS_SCTP_LOST;
    if (flags & MSG_NOTIFICATION)
        return read_notification(buffer, arrival);
    arrival->id = info.rcv_assoc_id;
    arrival->label = ntohl(info.rcv_ppid);
    arrival->size = (size_t)got;
    return RS_SCTP_DATA;
}

/* A socket that was closed gracefully is kept until its shutdown is over. */
static bool linger(struct user_socket *self)
{
    struct rs_sctp_arrival arrival;
    enum rs_sctp_news news;

    do
        news = receive(&self->socket, self->harbour->carrier.reactor->scratch, RS_SCRATCH_SIZE,
                       &arrival);
    while (news != RS_SCTP_NOTHING && news != RS_SCTP_LOST);
    if (news == RS_SCTP_LOST) {
        rs_usrsctp_enter();
        discard(self);
        rs_usrsctp_leave();
    }
    return true;
}

static struct user_socket *next_stirred(struct harbour *harbour)
{
    struct user_socket *next = NULL;

    rs_usrsctp_enter();
    if (!rs_list_empty(&harbour->stirred))
        next = rs_container_of(rs_list_pop(&harbour->stirred), struct user_socket, in_stirred);
    rs_usrsctp_leave();
    return next;
}

static bool serve(struct user_socket *self)
{
    return self->socket.events ? self->socket.events->ready(self->socket.owner) : linger(self);
}

static bool serve_harbour(struct rs_carrier *carrier)
{
    struct harbour *harbour = harbour_of(carrier);
    bool found = serve(&harbour->listener);

    for (struct user_socket *next; !harbour->shared && (next = next_stirred(harbour));)
        found |= serve(next);
    return found;
}

static void pass_on_refusal(struct rs_carrier *carrier, const struct rs_ip *ip, uint16_t port)
{
    const struct rs_sctp_socket *listener = &harbour_of(carrier)->listener.socket;

    listener->events->refused(listener->owner, ip, port);
}

static void evict(void *carrier)
{
    struct harbour *harbour = harbour_of(carrier);

    rs_list_each(member, &harbour->sockets)
        abort_handle(rs_container_of(member, struct user_socket, in_harbour));
    abort_handle(&harbour->listener);
}

/* Nothing would be left to finish a shutdown, so this aborts. All that the windows allowed has been
 * sent, and the peer reads that first. */
static void close_harbour(struct harbour *harbour)
{
    rs_usrsctp_enter();
    rs_list_each(member, &harbour->sockets)
        discard(rs_container_of(member, struct user_socket, in_harbour));
    abort_handle(&harbour->listener);
    rs_usrsctp_leave();
    rs_carrier_close(&harbour->carrier, harbour);
}

static void close_socket(struct rs_sctp_socket *socket, bool graceful)
{
    struct user_socket *self = user_of(socket);

    if (self == &self->harbour->listener) {
        close_harbour(self->harbour);
        return;
    }
    socket->events = NULL;
    rs_usrsctp_enter();
    if (!graceful || usrsctp_shutdown(self->handle, SHUT_WR) != 0)
        discard(self);
    rs_usrsctp_leave();
}

static int buffer_size(size_t setting, size_t most)
{
    return (int)rs_max(rs_min(setting ? setting : BUFFER_SIZE, most), BUFFER_LEAST);
}

static int listen_at(struct rs_driver_host *host, struct rs_target *where, enum rs_sctp_style style,
                     struct rs_sctp_socket **listener)
{
    static const struct rs_carrier_events events = {serve_harbour, pass_on_refusal, evict};
    struct harbour *harbour = malloc(sizeof *harbour);

    if (!harbour)
        return -ENOMEM;
    init_socket(&harbour->listener, harbour);
    rs_list_init(&harbour->sockets);
    rs_list_init(&harbour->stirred);

    int result = rs_carrier_open(&harbour->carrier, host, where, &events);
    if (result) {
        free(harbour);
        return result;
    }
    harbour->shared = style == RS_SCTP_ONE_TO_MANY;
    harbour->send_buffer = buffer_size(host->settings->send_buffer, INT_MAX / 2);
    /* A window that the UDP socket cannot hold is paid for in retransmissions. */
    harbour->receive_buffer =
        buffer_size(host->settings->receive_buffer, harbour->carrier.capacity);
    rs_usrsctp_enter();
    result = leave_with(make_handle(&harbour->listener, where->port) &&
                        usrsctp_listen(harbour->listener.handle, SOMAXCONN) == 0);
    if (result)
        close_harbour(harbour);
    else
        *listener = &harbour->listener.socket;
    return result;
}

static bool take_call(struct user_socket *self)
{
    self->handle = usrsctp_accept(self->harbour->listener.handle, NULL, NULL);
    if (self->handle)
        tune(self->harbour, self->handle);
    return self->handle != NULL;
}

static bool prepare_call(struct user_socket *self)
{
    errno = ESHUTDOWN;
    return self->harbour->listener.handle && make_handle(self, 0);
}

static int add_socket(struct harbour *harbour, bool (*get_handle)(struct user_socket *self),
                      struct rs_sctp_socket **socket)
{
    struct user_socket *self = malloc(sizeof *self);

    if (!self)
        return -ENOMEM;
    init_socket(self, harbour);
    rs_usrsctp_enter();

    int result = get_handle(self) ? 0 : -errno;
    if (result) {
        abort_handle(self);
        free(self);
    } else {
        rs_list_append(&harbour->sockets, &self->in_harbour);
        usrsctp_set_upcall(self->handle, note_stirred, self);
        /* An accepted one may have data already. */
        note_stirred(self->handle, self, 0);
        *socket = &self->socket;
    }
    rs_usrsctp_leave();
    return result;
}

static int accept_call(struct rs_sctp_socket *listener, struct rs_sctp_socket **socket)
{
    return add_socket(user_of(listener)->harbour, take_call, socket);
}

static int open_socket(struct rs_sctp_socket *listener, struct rs_sctp_socket **socket)
{
    return add_socket(user_of(listener)->harbour, prepare_call, socket);
}

static bool start_association(const struct user_socket *self, struct rs_sctp_flow *flow)
{
    const struct rs_sctp_remote remote = {flow->ip, flow->port, flow->port};
    const struct rs_sctp_mapped_port *mapped_port =
        rs_sctp_mapped_port_for(&self->harbour->carrier.port_map, &remote);

    errno = ENOMEM;
    if (!mapped_port || !self->handle)
        return false;

    struct sockaddr_conn address = address_of(self->harbour, mapped_port->port);
    if (usrsctp_connect(self->handle, (struct sockaddr *)&address, sizeof address) != 0 &&
        errno != EINPROGRESS && errno != EALREADY)
        return false;
    if (!self->harbour->shared)
        return true;
    flow->id = usrsctp_getassocid(self->handle, (struct sockaddr *)&address);
    errno = ECONNRESET;
    return flow->id != 0;
}

static int connect_flow(struct rs_sctp_socket *socket, struct rs_sctp_flow *flow)
{
    rs_carrier_note_activity(&user_of(socket)->harbour->carrier);
    rs_usrsctp_enter();
    return leave_with(start_association(user_of(socket), flow));
}

static bool get_status(const struct user_socket *self, uint32_t id, struct sctp_status *status)
{
    socklen_t size = sizeof *status;

    *status = (struct sctp_status){.sstat_assoc_id = id};
    return usrsctp_getsockopt(self->handle, IPPROTO_SCTP, SCTP_STATUS, status, &size) == 0;
}

static bool fill_in(const struct user_socket *self, struct rs_sctp_flow *flow)
{
    struct sctp_status status;
    struct sockaddr_conn address;

    if (!get_status(self, flow->id, &status))
        return false;
    memcpy(&address, &status.sstat_primary.spinfo_address, sizeof address);
    flow->mapped_port = ntohs(address.sconn_port);

    const struct rs_sctp_mapped_port *mapped_port =
        rs_sctp_mapped_port_at(&self->harbour->carrier.port_map, flow->mapped_port);
    size_t most = rs_min(RS_SCTP_MESSAGE_MOST, (size_t)self->harbour->send_buffer / 2);
    size_t fragment = rs_clamp(status.sstat_fragmentation_point, 1, most);
    errno = ENOTCONN;
    if (!mapped_port)
        return false;
    flow->ip = mapped_port->remote.ip;
    flow->port = mapped_port->remote.udp_port;
    flow->streams = status.sstat_outstrms;
    /* Whole fragments make packets of one size, which leave as one run. */
    flow->message_size = most - most % fragment;
    return true;
}

static int describe(struct rs_sctp_socket *socket, struct rs_sctp_flow *flow)
{
    rs_usrsctp_enter();
    return leave_with(fill_in(user_of(socket), flow));
}

static uint64_t packets_heard(const struct user_socket *self, const struct rs_sctp_flow *flow)
{
    const struct rs_sctp_mapped_port *mapped_port =
        rs_sctp_mapped_port_at(&self->harbour->carrier.port_map, flow->mapped_port);

    return mapped_port ? mapped_port->packets_heard : 0;
}

/* Returns 0 or a negative errno. */
static int send_bytes(const struct user_socket *self, struct sctp_sndinfo info, const void *bytes,
                      size_t size)
{
    ssize_t sent = usrsctp_sendv(self->handle, bytes, size, NULL, 0, &info, sizeof info,
                                 SCTP_SENDV_SNDINFO, 0);

    if (sent < 0)
        return -errno;
    return (size_t)sent == size ? 0 : -EMSGSIZE;
}

/* The library counts the send buffer for each association, so none can take another's share. */
static int send_message(struct rs_sctp_socket *socket, struct rs_sctp_flow *flow,
                        const struct rs_sctp_message *message)
{
    const struct user_socket *self = user_of(socket);
    const struct sctp_sndinfo info = {
        .snd_sid = (uint16_t)message->stream,
        .snd_ppid = htonl(message->label),
        .snd_assoc_id = flow->id,
    };
    const void *bytes = message->parts->iov_base;

    rs_carrier_note_activity(&self->harbour->carrier);

    struct rs_usrsctp_buffers *buffers = rs_usrsctp_enter();
    if (buffers && message->count > 1) {
        rs_iov_gather(buffers->in.bytes[0], message->parts, message->count);
        bytes = buffers->in.bytes[0];
    }

    int result = send_bytes(self, info, bytes, message->size);
    if (result == -EAGAIN && message->size <= RS_SCTP_SMALL_MESSAGE) {
        set_send_buffer(self->handle, self->harbour->send_buffer + HEADROOM);
        result = send_bytes(self, info, bytes, message->size);
        set_send_buffer(self->handle, self->harbour->send_buffer);
    }
    if (result == -EAGAIN)
        flow->full_at = packets_heard(self, flow);
    rs_usrsctp_leave();
    return result;
}

/* Only a packet from the peer can make room. */
static bool has_room(struct rs_sctp_socket *socket, const struct rs_sctp_flow *flow)
{
    rs_usrsctp_enter();

    bool heard = packets_heard(user_of(socket), flow) != flow->full_at;
    rs_usrsctp_leave();
    return heard;
}

static void report_status(struct rs_sctp_socket *socket, const struct rs_sctp_flow *flow,
                          struct rs_sctp_status *report)
{
    struct sctp_status status;

    rs_usrsctp_enter();
    get_status(user_of(socket), flow->id, &status);
    report->packets_heard = packets_heard(user_of(socket), flow);
    rs_usrsctp_leave();
    report->unacknowledged = status.sstat_unackdata > 0;
    report->round_trip = status.sstat_primary.spinfo_srtt * RS_MILLISECOND;
}

static void abort_flow(struct rs_sctp_socket *socket, const struct rs_sctp_flow *flow)
{
    const struct sctp_sndinfo info = {.snd_flags = SCTP_ABORT, .snd_assoc_id = flow->id};
    const struct user_socket *self = user_of(socket);

    rs_usrsctp_enter();
    /* The library wants room in the send buffer even for this. */
    set_send_buffer(self->handle, self->harbour->send_buffer + 2 * HEADROOM);
    send_bytes(self, info, "", 0);
    set_send_buffer(self->handle, self->harbour->send_buffer);
    rs_usrsctp_leave();
}

const struct rs_sctp_stack rs_sctp_user_stack = {
    .kind = RS_LINK_SCTP_UDP,
    .listen = listen_at,
    .accept = accept_call,
    .open = open_socket,
    .connect = connect_flow,
    .describe = describe,
    .send = send_message,
    .has_room = has_room,
    .receive = receive,
    .status = report_status,
    .abort = abort_flow,
    .close = close_socket,
};
