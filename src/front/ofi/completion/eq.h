/* Event queues. One belongs to a fabric and may serve several domains, so it has a lock of its own,
 * which may be taken while a domain's is held. */
#ifndef RS_FRONT_OFI_COMPLETION_EQ_H
#define RS_FRONT_OFI_COMPLETION_EQ_H

#include <pthread.h>
#include <rdma/fi_eq.h>

#include "base/list.h"
#include "core/core.h"
#include "front/ofi/extras/wait_set.h"
#include "front/ofi/fabric.h"

/* A worker from which an event is due. Reading the queue polls it, so that setting up a connection
 * does not wait for the progress thread. All zeros is on no queue. */
struct rs_eq_source {
    struct rs_list in_queue;
    struct rs_worker *worker;
};

struct rs_eq {
    struct fid_eq fid;
    struct rs_fabric *fabric;
    enum fi_wait_obj wait_kind; /* FI_WAIT_NONE, FI_WAIT_YIELD or FI_WAIT_FD */
    atomic_size_t users;
    pthread_mutex_t mutex;
    struct rs_list events, errors;
    struct rs_list sources;
    struct rs_wait_member member;
    struct rs_conn_data
        error_data; /* of the last error read, for a program that brought no buffer */
    int bell;       /* readable exactly while there is something to read; -1 for FI_WAIT_NONE */
};

int rs_eq_open(struct fid_fabric *fabric, struct fi_eq_attr *attr, struct fid_eq **opened,
               void *context);
int rs_eq_try_wait(struct rs_eq *eq);

/* Holds the queue in an empty slot. -FI_EINVAL if the slot is taken or `fid` is no event queue. */
int rs_eq_bind(struct rs_eq **slot, struct fid *fid);
/* The queue may be NULL. */
void rs_eq_release(struct rs_eq *eq);

/* These return 0 or -FI_ENOMEM. `error` is a positive FI_E* code, and `conn_data` may be NULL. */
int rs_eq_post(struct rs_eq *eq, uint32_t type, const struct fi_eq_entry *entry);
int rs_eq_post_error(struct rs_eq *eq, const struct fi_eq_entry *entry, int error,
                     const struct rs_conn_data *conn_data);
/* An fi_eq_cm_entry. On success the queue owns `info`, which may be NULL, until it is read. */
int rs_eq_post_connection(struct rs_eq *eq, uint32_t type, struct fid *subject,
                          struct fi_info *info, const struct rs_conn_data *conn_data);
/* Drops the unread entries about an object that is closing. */
void rs_eq_forget(struct rs_eq *eq, const struct fid *subject);

/* With the worker's lock. Each is harmless if it has been done already. */
void rs_eq_add_source(struct rs_eq *eq, struct rs_eq_source *source, struct rs_worker *worker);
void rs_eq_remove_source(struct rs_eq *eq, struct rs_eq_source *source);

static inline struct rs_eq *rs_eq_of(struct fid *fid)
{
    return rs_container_of(fid, struct rs_eq, fid.fid);
}

#endif
