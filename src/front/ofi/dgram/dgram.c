/* FI_EP_DGRAM: an endpoint that is one UDP socket. Here it is opened, named and closed. */
#include "front/ofi/dgram/dgram.h"

#include <stdlib.h>

#include "base/os/fd.h"
#include "front/ofi/address/av.h"
#include "front/ofi/cm.h"
#include "front/ofi/format.h"

bool rs_dgram_read_ip_port(const struct rs_dgram *dgram, const char *call, const void *bytes,
                           size_t size, struct rs_ip_port *ip_port)
{
    const char *fault = rs_format_read(dgram->format, bytes, size, ip_port);

    if (fault)
        rs_say("%s: the address is unusable: %s", call, fault);
    return !fault;
}

/* Without a port of the program's choice, it takes one that the settings allow. */
static int open_socket(struct rs_ip_port *ip_port, const struct rs_settings *settings)
{
    int fd = -FI_EADDRINUSE;

    if (ip_port->port != 0 || settings->first_port == 0)
        return rs_udp_open(ip_port, settings, false);
    for (unsigned port = settings->first_port; port <= settings->last_port && fd == -FI_EADDRINUSE;
         port++) {
        ip_port->port = (uint16_t)port;
        fd = rs_udp_open(ip_port, settings, false);
    }
    return fd;
}

/* After an error the endpoint is as it was. */
static int bind_to(struct rs_dgram *dgram, struct rs_ip_port ip_port)
{
    const struct rs_settings *settings = &dgram->endpoint.worker->settings;
    char text[RS_ADDRESS_TEXT_SIZE];
    struct rs_ip_port best;
    int fd = open_socket(&ip_port, settings);

    if (fd < 0) {
        rs_say("cannot bind a datagram endpoint to %s: %s",
               rs_ip_text(&ip_port.ip, ip_port.port, text), rs_errno_text(-fd));
        return fd;
    }
    rs_fd_close(&dgram->own.watch.fd);
    dgram->own.watch.fd = fd;
    dgram->bound = dgram->name = ip_port;
    if (rs_ip_is_any(&ip_port.ip) &&
        rs_ip_port_best(settings->ifaces, rs_ip_port_family(&ip_port), &best))
        dgram->name.ip = best.ip;
    return 0;
}

static int ensure_bound(struct rs_dgram *dgram)
{
    return dgram->own.watch.fd >= 0 ? 0 : bind_to(dgram, dgram->bound);
}

static int set_name(fid_t fid, void *name, size_t size)
{
    struct rs_dgram *dgram = rs_dgram_of(fid);
    struct rs_ip_port ip_port;
    int result = 0;

    if (!rs_dgram_read_ip_port(dgram, "fi_setname", name, size, &ip_port))
        return -FI_EINVAL;
    rs_worker_enter_control(dgram->endpoint.worker);
    if (dgram->endpoint.usable)
        result = -FI_EOPBADSTATE;
    else if (dgram->own.watch.fd < 0 || !rs_ip_port_equal(&ip_port, &dgram->bound))
        result = bind_to(dgram, ip_port);
    rs_worker_leave_control(dgram->endpoint.worker);
    return result;
}

/* Only a bound socket has a port, and programs ask for the name before they enable. */
static int get_name(fid_t fid, void *name, size_t *size)
{
    struct rs_dgram *dgram = rs_dgram_of(fid);
    int result;

    rs_worker_enter_control(dgram->endpoint.worker);
    result = ensure_bound(dgram);
    if (result == 0)
        result = rs_format_copy_out(dgram->format, &dgram->name, name, size);
    rs_worker_leave_control(dgram->endpoint.worker);
    return result;
}

static struct fi_ops_cm connection_calls = {
    .size = sizeof connection_calls,
    .setname = set_name,
    .getname = get_name,
    .getpeer = rs_no_get_peer,
    .connect = rs_no_connect,
    .listen = rs_no_listen,
    .accept = rs_no_accept,
    .reject = rs_no_reject,
    .shutdown = rs_no_shutdown,
    .join = rs_multicast_join,
};

static int read_source(struct rs_dgram *dgram, const struct fi_info *info)
{
    dgram->format = info->addr_format == FI_FORMAT_UNSPEC ? FI_SOCKADDR : info->addr_format;
    dgram->bound = rs_ip_port_any(dgram->format == FI_SOCKADDR_IN6 ? AF_INET6 : AF_INET);
    if (!rs_format_holds_ip_ports(dgram->format))
        return -FI_EINVAL;
    return !info->src_addr || rs_dgram_read_ip_port(dgram, "fi_endpoint", info->src_addr,
                                                    info->src_addrlen, &dgram->bound)
               ? 0
               : -FI_EINVAL;
}

static int open_dgram(struct rs_domain *domain, const struct fi_info *info,
                      struct rs_endpoint **endpoint)
{
    if (domain->worker.settings.key.size > 0 && !domain->worker.settings.clear_datagrams) {
        rs_say("a job key is set, but datagrams would be clear text; "
               "FI_RIPSTOP_CLEAR_DATAGRAMS=on allows that");
        return -FI_EACCES;
    }

    struct rs_dgram *dgram = calloc(1, sizeof *dgram);
    int result = dgram ? read_source(dgram, info) : -FI_ENOMEM;

    if (result < 0) {
        free(dgram);
        return result;
    }
    rs_socket_poller_init(&dgram->own, dgram, -1);
    rs_list_init(&dgram->socket_pollers);
    rs_list_init(&dgram->receives);
    rs_list_init(&dgram->groups);
    dgram->endpoint.fid.cm = &connection_calls;
    dgram->endpoint.fid.msg = &rs_dgram_calls;
    *endpoint = &dgram->endpoint;
    return 0;
}

static int enable_dgram(struct rs_endpoint *endpoint)
{
    struct rs_dgram *dgram = rs_dgram_of(&endpoint->fid.fid);
    int result;

    if (!endpoint->av)
        return -FI_ENOAV;
    if (!endpoint->av->name_table.holds_ip_ports) {
        rs_say("a datagram endpoint needs a domain whose addr_format is one of socket addresses");
        return -FI_EINVAL;
    }
    result = ensure_bound(dgram);
    return result < 0 ? result : rs_dgram_start(dgram);
}

static void close_dgram(struct rs_endpoint *endpoint)
{
    struct rs_dgram *dgram = rs_dgram_of(&endpoint->fid.fid);

    rs_dgram_stop(dgram);
    rs_socket_poller_close(&dgram->own, dgram);
}

const struct rs_endpoint_kind rs_dgram_kind = {
    .caps = FI_MSG | FI_SEND | FI_RECV | FI_MULTICAST | FI_LOCAL_COMM | FI_REMOTE_COMM,
    .caps_on_request = FI_SOURCE | FI_SOURCE_ERR,
    .takes_socket_addresses = true,
    .is_plain = true,
    .attributes =
        {
            .type = FI_EP_DGRAM,
            .protocol = FI_PROTO_UDP,
            .max_msg_size = RS_DATAGRAM_MOST,
            .tx_ctx_cnt = 1,
            .rx_ctx_cnt = 1,
        },
    .inject_size = RS_DATAGRAM_MOST,
    .open = open_dgram,
    .enable = enable_dgram,
    .cancel = rs_dgram_cancel,
    .close = close_dgram,
};
