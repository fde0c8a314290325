/* Passive endpoints, and nodes whose endpoint is a connected one. */
#ifndef SUPPORT_CONNECTION_H
#define SUPPORT_CONNECTION_H

#include "support/node.h"

enum { CM_DATA_MOST = 256 };

struct listener {
    struct fi_info *info;
    struct fid_fabric *fabric;
    struct fid_eq *eq;
    struct fid_pep *pep;
    struct card name;
};

/* An entry of an event queue. */
struct event {
    uint32_t type;
    int error; /* 0 unless it is an error entry */
    fid_t subject;
    struct fi_info *info;
    size_t size;
    uint8_t data[CM_DATA_MOST];
};

/* For an FI_EP_MSG endpoint at this host and service, which may be NULL. The caller frees it. */
struct fi_info *connected_info(const struct node_options *options, const char *host,
                               const char *service);

/* The first has its queue and its address, and the second listens too. */
struct listener listener_prepare(const char *host, const char *service);
struct listener listener_open(const char *host, const char *service);
/* It takes the fi_info. */
struct listener listener_open_from(struct fi_info *info);
/* A test that closes the passive endpoint itself sets it to NULL. */
void listener_close(struct listener *listener);

/* False if there is none yet. */
bool event_read(struct fid_eq *eq, struct event *event);
/* Each waits for the next entry, which must be of that type or have that error. */
#define EVENT(eq, type) event_at(HERE, eq, type, 0)
#define EVENT_ERROR(eq, error) event_at(HERE, eq, 0, error)

struct event event_at(struct place place, struct fid_eq *eq, uint32_t type, int error);

/* Replaces the node's endpoint by an FI_EP_MSG one, which is bound but not enabled. It frees the
 * fi_info, which may be NULL. */
void node_renew(struct node *node, struct fi_info *info);
/* These do that too, and do not wait for FI_CONNECTED. */
void node_connect(struct node *node, const struct card *name);
void node_accept(struct node *node, const struct listener *listener);

/* Two nodes that are connected. Their passive endpoint is closed by now. */
struct pair pair_connect(const struct node_options *options);

#endif
