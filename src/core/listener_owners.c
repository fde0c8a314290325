/* Who owns a listener: an endpoint that is named by it, or the worker for endpoints in common. */
#include <rdma/fi_errno.h>

#include "core/worker.h"

static bool is_at(const struct rs_listener *listener, const struct rs_ip_port *ip_port)
{
    struct rs_ip_port name = rs_listener_name(listener);

    return ip_port->port == name.port &&
           (rs_ip_equal(&ip_port->ip, &listener->ip) || rs_ip_equal(&ip_port->ip, &name.ip));
}

int rs_listener_move(struct rs_listener **listener, struct rs_worker *worker,
                     const struct rs_ip_port *ip_port)
{
    if (*listener && is_at(*listener, ip_port))
        return 0;

    struct rs_listener *moved = malloc(sizeof *moved);
    int result = moved ? rs_listener_open_at(moved, worker, ip_port) : -FI_ENOMEM;
    if (result < 0) {
        free(moved);
        return result;
    }
    rs_listener_drop(listener);
    *listener = moved;
    return 0;
}

void rs_listener_drop(struct rs_listener **listener)
{
    if (*listener)
        rs_listener_close(*listener);
    free(*listener);
    *listener = NULL;
}

int rs_listener_hand_over(struct rs_listener *listener, struct rs_worker *worker,
                          struct rs_listener **heir)
{
    struct rs_listener *made = malloc(sizeof *made);
    int result = made ? rs_listener_succeed(made, worker, listener) : -FI_ENOMEM;

    if (result < 0)
        free(made);
    else
        *heir = made;
    return result;
}

struct common_listener {
    struct rs_list in_worker;
    struct rs_listener listener;
};

int rs_worker_listener(struct rs_worker *worker, const struct rs_ip *ip,
                       struct rs_listener **listener)
{
    rs_list_each(member, &worker->listeners) {
        *listener = &rs_container_of(member, struct common_listener, in_worker)->listener;
        if (rs_ip_equal(&(*listener)->ip, ip))
            return 0;
    }

    struct common_listener *common = malloc(sizeof *common);
    const struct rs_ip_port ip_port = {.ip = *ip};
    int result = common ? rs_listener_open_at(&common->listener, worker, &ip_port) : -FI_ENOMEM;
    if (result < 0) {
        free(common);
        return result;
    }
    rs_list_append(&worker->listeners, &common->in_worker);
    *listener = &common->listener;
    return 0;
}

void rs_worker_close_listeners(struct rs_worker *worker)
{
    rs_list_each(member, &worker->listeners) {
        struct common_listener *common = rs_container_of(member, struct common_listener, in_worker);
        rs_listener_close(&common->listener);
        free(common);
    }
}
