#include "support/connection.h"

#include <string.h>

#include "support/wait.h"

struct fi_info *connected_info(const struct node_options *options, const char *host,
                               const char *service)
{
    struct fi_info *hints = node_hints(options), *info = NULL;
    hints->ep_attr->type = FI_EP_MSG;
    hints->caps &= ~(FI_DIRECTED_RECV | FI_SOURCE);
    CHECK_OK(fi_getinfo(API_VERSION, host, service, host || service ? FI_SOURCE : 0, hints, &info));
    fi_freeinfo(hints);
    return info;
}

static struct listener listener_from(struct fi_info *info)
{
    struct listener listener = {.info = info, .name.size = sizeof listener.name.bytes};
    struct fi_eq_attr attr = {.wait_obj = FI_WAIT_UNSPEC};
    CHECK_OK(fi_fabric(info->fabric_attr, &listener.fabric, NULL));
    CHECK_OK(fi_eq_open(listener.fabric, &attr, &listener.eq, NULL));
    CHECK_OK(fi_passive_ep(listener.fabric, info, &listener.pep, NULL));
    CHECK_OK(fi_pep_bind(listener.pep, &listener.eq->fid, 0));
    CHECK_OK(fi_getname(&listener.pep->fid, listener.name.bytes, &listener.name.size));
    return listener;
}

struct listener listener_prepare(const char *host, const char *service)
{
    return listener_from(connected_info(NULL, host, service));
}

struct listener listener_open_from(struct fi_info *info)
{
    struct listener listener = listener_from(info);
    CHECK_OK(fi_listen(listener.pep));
    return listener;
}

struct listener listener_open(const char *host, const char *service)
{
    return listener_open_from(connected_info(NULL, host, service));
}

void listener_close(struct listener *listener)
{
    CHECK_OK(listener->pep ? fi_close(&listener->pep->fid) : 0);
    CHECK_OK(fi_close(&listener->eq->fid));
    CHECK_OK(fi_close(&listener->fabric->fid));
    fi_freeinfo(listener->info);
}

static void read_error(struct fid_eq *eq, struct event *event)
{
    struct fi_eq_err_entry entry = {.err_data = event->data, .err_data_size = sizeof event->data};
    CHECK_EQ(fi_eq_readerr(eq, &entry, 0), sizeof entry);
    event->error = entry.err;
    event->subject = entry.fid;
    event->size = entry.err_data_size;
}

bool event_read(struct fid_eq *eq, struct event *event)
{
    struct fi_eq_cm_entry entry;
    uint8_t bytes[sizeof entry + CM_DATA_MOST];
    *event = (struct event){0};
    ssize_t size = fi_eq_read(eq, &event->type, bytes, sizeof bytes, 0);
    if (size == -FI_EAGAIN)
        return false;
    if (size == -FI_EAVAIL) {
        read_error(eq, event);
        return true;
    }
    CHECK(size >= (ssize_t)sizeof entry);
    memcpy(&entry, bytes, sizeof entry);
    event->subject = entry.fid;
    event->info = entry.info;
    event->size = (size_t)size - sizeof entry;
    memcpy(event->data, bytes + sizeof entry, event->size);
    return true;
}

struct event event_at(struct place place, struct fid_eq *eq, uint32_t type, int error)
{
    struct event event;
    for (struct wait wait = wait_begin(place, "an event", PATIENCE); !event_read(eq, &event);)
        wait_step(&wait);
    if (event.type != type || event.error != error)
        fail_at(place, "got event %u with error %d, not event %u with error %d", event.type,
                event.error, type, error);
    return event;
}

void node_renew(struct node *node, struct fi_info *info)
{
    struct fi_eq_attr attr = {.wait_obj = FI_WAIT_UNSPEC};
    info = info ? info : connected_info(&node->options, NULL, NULL);
    CHECK_OK(node->ep ? fi_close(&node->ep->fid) : 0);
    CHECK_OK(node->eq ? 0 : fi_eq_open(node->fabric, &attr, &node->eq, NULL));
    CHECK_OK(fi_endpoint(node->domain, info, &node->ep, node));
    fi_freeinfo(info);
    CHECK_OK(fi_ep_bind(node->ep, &node->eq->fid, 0));
    node_bind_queues(node);
    node->peer = FI_ADDR_UNSPEC;
}

void node_connect(struct node *node, const struct card *name)
{
    node_renew(node, NULL);
    CHECK_OK(fi_connect(node->ep, name->bytes, NULL, 0));
}

void node_accept(struct node *node, const struct listener *listener)
{
    node_renew(node, EVENT(listener->eq, FI_CONNREQ).info);
    CHECK_OK(fi_accept(node->ep, NULL, 0));
}

struct pair pair_connect(const struct node_options *options)
{
    struct listener listener = listener_open_from(connected_info(options, NULL, NULL));
    struct pair pair = {node_open(options), node_open(options)};
    node_connect(pair.a, &listener.name);
    node_accept(pair.b, &listener);
    listener_close(&listener);
    EVENT(pair.a->eq, FI_CONNECTED);
    EVENT(pair.b->eq, FI_CONNECTED);
    return pair;
}
