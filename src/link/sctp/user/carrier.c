#include "link/sctp/user/carrier.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
#include <usrsctp.h>

/* This needs time.h first. */
#include <linux/errqueue.h>

#include "base/net/ifaces.h"
#include "base/os/fd.h"
#include "link/inet.h"
#include "link/sctp/stack.h"
#include "link/sctp/user/crc32c.h"

enum {
    BUFFER_SIZE = 4 * RS_MIB,
    MTU_LEAST = 1280,
    MTU_MOST = 9000,
    V4_HEADERS = 28,
    V6_HEADERS = 48,
    BRISK_TICKS = 128,
    READS_AT_ONCE = 4,
    ERRORS_AT_ONCE = 32,
};

#define BRISK_TICK (2 * RS_MILLISECOND)
#define SLOW_TICK (100 * RS_MILLISECOND)
#define TICK_LATENESS (8 * RS_MILLISECOND)
/* Far longer than an association goes without a heartbeat. */
#define SWEEP_PERIOD (15 * RS_SECOND)

/* Puts a header on a packet, with the checksum of both. */
static void seal(uint8_t *packet, size_t size, struct sctp_common_header header)
{
    header.crc32c = 0;
    memcpy(packet, &header, sizeof header);
    header.crc32c = rs_crc32c(packet, size);
    memcpy(packet, &header, sizeof header);
}

static void send_packet(void *owner, const uint8_t *packet, size_t size)
{
    struct rs_carrier *carrier = owner;
    struct sctp_common_header header;

    memcpy(&header, packet, sizeof header);

    struct rs_sctp_mapped_port *mapped_port =
        rs_sctp_mapped_port_at(&carrier->port_map, ntohs(header.destination_port));
    if (!mapped_port || size > RS_DATAGRAM_MOST)
        return;
    mapped_port->used = true;
    header.destination_port = htons(mapped_port->remote.sctp_port);

    struct rs_ip_port to = {.ip = mapped_port->remote.ip, .port = mapped_port->remote.udp_port};
    seal(rs_usrsctp_send(carrier->watch.fd, &to, packet, size), size, header);
}

static void take_packet(struct rs_carrier *carrier, struct rs_sctp_remote *remote, uint8_t *packet,
                        size_t size)
{
    struct sctp_common_header header;

    if (size <= sizeof header)
        return;
    memcpy(&header, packet, sizeof header);
    memset(packet + offsetof(struct sctp_common_header, crc32c), 0, sizeof header.crc32c);
    if (rs_crc32c(packet, size) != header.crc32c)
        return;
    remote->sctp_port = ntohs(header.source_port);

    struct rs_sctp_mapped_port *mapped_port = rs_sctp_mapped_port_for(&carrier->port_map, remote);
    if (!mapped_port)
        return;
    mapped_port->packets_heard++;
    header.source_port = htons(mapped_port->port);
    memcpy(packet, &header, sizeof header);
    usrsctp_conninput(carrier->address, packet, size, 0);
}

static bool read_packets(struct rs_carrier *carrier, struct rs_inbox *inbox)
{
    bool found = rs_inbox_fill(inbox, carrier->watch.fd, READS_AT_ONCE) > 0;

    while (!rs_inbox_empty(inbox)) {
        struct rs_datagram packet = rs_inbox_take(inbox);
        struct rs_sctp_remote remote = {.ip = packet.from->ip, .udp_port = packet.from->port};

        take_packet(carrier, &remote, (uint8_t *)packet.bytes, packet.size);
    }
    return found;
}

static bool poll_directly(struct rs_poller *poller)
{
    struct rs_carrier *carrier = rs_container_of(poller, struct rs_carrier, poller);
    struct rs_usrsctp_buffers *buffers = rs_usrsctp_enter();
    bool found = buffers && read_packets(carrier, &buffers->in);

    rs_usrsctp_leave();
    if (found && carrier->events->stirred(carrier))
        rs_carrier_note_activity(carrier);
    return found;
}

static bool is_refusal(struct msghdr *header)
{
    for (struct cmsghdr *item = CMSG_FIRSTHDR(header); item; item = CMSG_NXTHDR(header, item)) {
        struct sock_extended_err error;
        if ((item->cmsg_level == SOL_IP && item->cmsg_type == IP_RECVERR) ||
            (item->cmsg_level == SOL_IPV6 && item->cmsg_type == IPV6_RECVERR)) {
            memcpy(&error, CMSG_DATA(item), sizeof error);
            return error.ee_errno == ECONNREFUSED;
        }
    }
    return false;
}

static void read_errors(struct rs_carrier *carrier)
{
    for (int i = 0; i < ERRORS_AT_ONCE; i++) {
        union rs_sockaddr to = {0};
        _Alignas(struct cmsghdr) char
            control[CMSG_SPACE(sizeof(struct sock_extended_err) + sizeof to)] = {0};
        struct msghdr header = {.msg_name = &to,
                                .msg_namelen = sizeof to,
                                .msg_control = control,
                                .msg_controllen = sizeof control};
        struct rs_ip ip;
        uint16_t port;

        if (syscall(SYS_recvmsg, carrier->watch.fd, &header, MSG_ERRQUEUE) < 0)
            return;
        if (is_refusal(&header) && rs_ip_from_sockaddr(&to.any, &ip, &port))
            carrier->events->refused(carrier, &ip, port);
    }
}

static void ready(struct rs_watch *watch, uint32_t events)
{
    struct rs_carrier *carrier = rs_container_of(watch, struct rs_carrier, watch);

    if (poll_directly(&carrier->poller)) {
        rs_reactor_heat(carrier->reactor, &carrier->poller);
        if (!rs_timer_pending(&carrier->timer))
            rs_carrier_note_activity(carrier);
    }
    if (events & EPOLLERR) {
        /* The last words of a peer come before the news that it has gone. The first read after an
         * error only reports that. */
        for (int i = 0; i < ERRORS_AT_ONCE && poll_directly(&carrier->poller); i++)
            continue;
        read_errors(carrier);
    }
}

static rs_time tick_period(const struct rs_carrier *carrier)
{
    return carrier->brisk_ticks > 0 ? BRISK_TICK : SLOW_TICK;
}

static bool tick(struct rs_timer *timer, rs_time now)
{
    struct rs_carrier *carrier = rs_container_of(timer, struct rs_carrier, timer);

    rs_usrsctp_enter();
    rs_usrsctp_tick(now, tick_period(carrier) + TICK_LATENESS);
    if (now >= carrier->next_sweep) {
        rs_sctp_port_map_sweep(&carrier->port_map);
        carrier->next_sweep = now + SWEEP_PERIOD;
    }

    bool has_peers = carrier->port_map.by_remote.count > 0;
    rs_usrsctp_leave();
    carrier->brisk_ticks -= carrier->brisk_ticks > 0;
    if (has_peers || carrier->brisk_ticks > 0)
        rs_reactor_call_by(carrier->reactor, timer, now + tick_period(carrier));
    return carrier->events->stirred(carrier);
}

void rs_carrier_note_activity(struct rs_carrier *carrier)
{
    if (carrier->brisk_ticks == 0)
        rs_reactor_call_by(carrier->reactor, &carrier->timer, rs_now() + BRISK_TICK);
    carrier->brisk_ticks = BRISK_TICKS;
}

/* Where a path's MTU is smaller than its interface's, IP fragments the packets. */
static size_t packet_size_at(const struct rs_ifaces *ifaces, const struct rs_ip *ip, int fd)
{
    const struct rs_iface *iface = rs_ifaces_find(ifaces, ip);
    struct ifreq request = {0};

    if (iface)
        memcpy(request.ifr_name, iface->name, sizeof iface->name);

    size_t mtu = ioctl(fd, SIOCGIFMTU, &request) == 0 ? (size_t)request.ifr_mtu : 0;
    return rs_clamp(mtu, MTU_LEAST, MTU_MOST) - (rs_ip_is_v4(ip) ? V4_HEADERS : V6_HEADERS);
}

/* Returns the socket's capacity. */
static size_t tune(const struct rs_settings *settings, const struct rs_ip *ip, int fd)
{
    int size = 0;
    socklen_t length = sizeof size;

    if (!settings->send_buffer)
        rs_set_option(fd, SOL_SOCKET, SO_SNDBUF, BUFFER_SIZE);
    if (!settings->receive_buffer)
        rs_set_option(fd, SOL_SOCKET, SO_RCVBUF, BUFFER_SIZE);
    rs_inbox_accept_runs(fd);
    if (rs_ip_is_v4(ip))
        rs_set_option(fd, SOL_IP, IP_RECVERR, 1);
    else
        rs_set_option(fd, SOL_IPV6, IPV6_RECVERR, 1);
    /* The kernel reports double, and spends the other half on its own records. */
    getsockopt(fd, SOL_SOCKET, SO_RCVBUF, &size, &length);
    return (size_t)size / 2;
}

int rs_carrier_open(struct rs_carrier *carrier, struct rs_driver_host *host,
                    struct rs_target *where, const struct rs_carrier_events *events)
{
    static const struct rs_poller_ops poller_ops = {
        .poll = poll_directly,
        .is_socket = true,
    };
    int fd = rs_inet_bound_socket(host, where, SOCK_DGRAM, IPPROTO_UDP);

    if (fd < 0)
        return fd;
    *carrier = (struct rs_carrier){
        .events = events,
        .reactor = host->reactor,
        .packet_size = packet_size_at(host->ifaces, &where->ip, fd),
        .capacity = tune(host->settings, &where->ip, fd),
    };
    rs_sctp_port_map_init(&carrier->port_map);
    rs_watch_init(&carrier->watch, fd, ready);
    rs_poller_init(&carrier->poller, &poller_ops);
    rs_timer_init(&carrier->timer, tick);

    int result = rs_reactor_watch(host->reactor, &carrier->watch, EPOLLIN);
    if (!result) {
        rs_usrsctp_enter();
        carrier->address = rs_usrsctp_take_address(&(struct rs_usrsctp_address){
            .output = send_packet, .evict = events->evict, .owner = carrier});
        rs_usrsctp_leave();
    }
    if (carrier->address)
        return 0;
    rs_reactor_watch(host->reactor, &carrier->watch, 0);
    rs_fd_close(&carrier->watch.fd);
    return result ? result : -ENOMEM;
}

void rs_carrier_close(struct rs_carrier *carrier, void *memory)
{
    rs_usrsctp_enter();
    rs_usrsctp_give_back(carrier->address);
    rs_usrsctp_leave();
    rs_sctp_port_map_clear(&carrier->port_map);
    rs_timer_stop(&carrier->timer);
    rs_reactor_forget(carrier->reactor, &carrier->poller);
    rs_reactor_close(carrier->reactor, &carrier->watch, free, memory);
}
