/* Ports: an acceptor whose every client gets a job of two with the port's owner. */
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "base/config/settings.h"
#include "base/net/ifaces.h"
#include "base/os/clock.h"
#include "base/os/fd.h"
#include "base/text.h"
#include "job/root/member.h"
#include "job/root/port_name.h"

struct ripstop_port {
    struct rs_job_acceptor *acceptor;
    struct pollfd *watches;
    rs_time timeout;
    unsigned fork_generation;
    char name[RS_PORT_NAME_SIZE];
};

static int choose_addresses(const char *filter, struct rs_port_name *name)
{
    struct rs_ifaces ifaces;
    int result = rs_ifaces_list(filter, &ifaces);

    if (result)
        return rs_job_fail(-result, "cannot list the interfaces: %s", rs_errno_text(-result));
    if (ifaces.count == 0)
        return rs_job_fail(ENETDOWN, "no interface is up that FI_RIPSTOP_IFACES allows");
    /* Loopback is listed last, and on another host it would lead to the wrong place. */
    bool only_loopback = rs_ip_is_loopback(&ifaces.entries[0].ip);

    for (size_t i = 0; i < ifaces.count && name->count < RS_SEARCH_ADDRESSES_MOST; i++)
        if (only_loopback || !rs_ip_is_loopback(&ifaces.entries[i].ip))
            name->ips[name->count++] = ifaces.entries[i].ip;
    return 0;
}

static int open_acceptor(struct ripstop_port *port, const struct rs_settings *settings,
                         struct rs_port_name *name)
{
    const struct rs_ip any = {0};
    char id[2 * RS_PORT_ID_SIZE + 1];

    if (getentropy(name->id, sizeof name->id) != 0 || getentropy(name->pass, RS_PASS_SIZE) != 0)
        return rs_job_fail(EIO, "cannot get random bytes: %s", rs_errno_text(errno));
    rs_hex_encode(id, name->id, sizeof name->id);
    const struct rs_ip *ip = name->count == 1 || rs_ip_is_loopback(name->ips) ? name->ips : &any;
    int result =
        rs_job_acceptor_open(ip, settings->first_port, settings->last_port, id, 1, &port->acceptor);

    if (result)
        return result;
    memcpy(port->acceptor->pass, name->pass, RS_PASS_SIZE);
    port->acceptor->key = settings->key;
    name->port = port->acceptor->port;
    port->watches = calloc(port->acceptor->room + 1, sizeof *port->watches);
    return port->watches ? 0 : rs_job_no_memory();
}

static int prepare(struct ripstop_port *port)
{
    char error[RS_SETTING_ERROR_SIZE];
    struct rs_settings settings;
    struct rs_port_name name = {0};

    /* The provider's interfaces and ports are the ones that the user has let through firewalls. */
    if (!rs_settings_load(&settings, error))
        return rs_job_fail(EINVAL, "%s", error);
    int result = rs_job_env_timeout(&port->timeout);

    if (result == 0)
        result = choose_addresses(settings.ifaces, &name);
    if (result == 0)
        result = open_acceptor(port, &settings, &name);
    if (result == 0)
        rs_port_name_format(&name, port->name);
    return result;
}

static void destroy(struct ripstop_port *port)
{
    rs_job_acceptor_close(port->acceptor);
    free(port->watches);
    free(port);
}

int ripstop_port_open(struct ripstop_port **port, const char **name)
{
    if (!port || !name)
        return rs_job_fail(EINVAL, "ripstop_port_open was given a NULL pointer");
    struct ripstop_port *opened = calloc(1, sizeof *opened);

    if (!opened)
        return rs_job_no_memory();
    opened->fork_generation = rs_fork_generation();
    int result = prepare(opened);

    if (result) {
        destroy(opened);
        return result;
    }
    *port = opened;
    *name = opened->name;
    return 0;
}

void ripstop_port_close(struct ripstop_port *port)
{
    /* In a child, the numbers of the sockets may be those of other files by now. */
    if (port && port->fork_generation == rs_fork_generation())
        destroy(port);
}

/* A hello may have lain here since an earlier accept, and its sender may have given up. */
static bool still_waits(const struct rs_conn *conn, const struct rs_hello *hello)
{
    struct pollfd watch = {.fd = conn->fd, .events = POLLIN};

    return hello->rank == 1 && hello->size == 2 && poll(&watch, 1, 0) <= 0;
}

static int await_client(struct ripstop_port *port, rs_time deadline, struct rs_conn *conn,
                        struct rs_hello *hello)
{
    do {
        rs_time next = deadline;
        size_t count = rs_job_acceptor_watch(port->acceptor, port->watches, &next);

        if (poll(port->watches, count, rs_poll_timeout(next)) < 0 && errno != EINTR)
            return rs_job_fail(ENOMEM, "poll failed: %s", rs_errno_text(errno));
        while (rs_job_acceptor_next(port->acceptor, port->watches, conn, hello)) {
            if (still_waits(conn, hello))
                return 0;
            rs_conn_close(conn);
        }
        rs_job_acceptor_greet(port->acceptor);
    } while (rs_now() < deadline);
    return rs_job_fail(ETIMEDOUT, "nobody connected to the port in time");
}

int ripstop_port_accept(struct ripstop_port *port, int timeout_ms, struct ripstop_job **job)
{
    struct rs_hello mine = rs_member_hello(0, 2, RS_NEVER), theirs;
    struct rs_member *member;
    struct rs_conn conn;

    if (!port || !job)
        return rs_job_fail(EINVAL, "ripstop_port_accept was given a NULL pointer");
    if (port->fork_generation != rs_fork_generation())
        return rs_job_fail(EINVAL, "a forked child cannot use its parent's port");
    int result = await_client(port, rs_deadline_after(timeout_ms), &conn, &theirs);

    if (result)
        return result;
    result = rs_member_of_server(&mine, port->timeout, &member);
    if (result) {
        rs_conn_close(&conn);
        return result;
    }
    rs_server_admit(member->server, conn, &theirs);
    result = rs_server_start(member->server, NULL);
    if (result) {
        rs_member_destroy(member);
        return result;
    }
    return rs_member_await_start(member, RS_NEVER, job);
}

static int find_port(const struct rs_port_name *name, rs_time deadline, struct rs_conn *conn)
{
    char address[RS_ADDRESS_TEXT_SIZE];
    struct rs_search search = {.count = name->count,
                               .first_port = name->port,
                               .last_port = name->port,
                               .deadline = deadline,
                               .stop_fd = -1};

    memcpy(search.ips, name->ips, name->count * sizeof *name->ips);
    rs_hex_encode(search.name, name->id, sizeof name->id);
    int result = rs_job_env_key(&search.key);

    if (result)
        return result;
    result = rs_find_root(&search, conn);
    if (result)
        return rs_job_fail(-result, "the port at %s did not accept in time: %s",
                           rs_ip_text(name->ips, name->port, address), ripstop_job_error());
    return 0;
}

int ripstop_port_connect(const char *name, int timeout_ms, struct ripstop_job **job)
{
    rs_time deadline = rs_deadline_after(timeout_ms), timeout;
    struct rs_port_name parsed;
    struct rs_member *member;
    struct rs_conn conn;

    if (!name || !job)
        return rs_job_fail(EINVAL, "ripstop_port_connect was given a NULL pointer");
    const char *fault = rs_port_name_parse(name, &parsed);

    if (fault)
        return rs_job_fail(EINVAL, "\"%.40s\" is not a port's name: %s", name, fault);
    int result = rs_job_env_timeout(&timeout);

    if (result == 0)
        result = find_port(&parsed, deadline, &conn);
    if (result)
        return result;
    struct rs_hello hello = rs_member_hello(1, 2, RS_NEVER);

    memcpy(hello.pass, parsed.pass, RS_PASS_SIZE);
    result = rs_member_of_conn(conn, &hello, timeout, &member);
    if (result == 0)
        result = rs_member_await_start(member, deadline, job);
    if (result == -ECONNRESET)
        return rs_job_fail(ECONNRESET, "the port hung up: it was closed, or its name is damaged");
    return result;
}
