#include "provider/eq.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "base/fd.h"
#include "provider/waiter.h"

struct event {
    struct rs_list in_queue;
    uint32_t type;
    int error;
    size_t size;
    unsigned char entry[];
};

static struct event *first_of(const struct rs_list *list)
{
    return rs_list_empty(list) ? NULL : rs_container_of(list->next, struct event, in_queue);
}

static bool is_empty(const struct rs_eq *eq)
{
    return rs_list_empty(&eq->events) && rs_list_empty(&eq->errors);
}

static int add_event(struct rs_eq *eq, uint32_t type, int error, const void *entry, size_t size)
{
    struct event *event = size <= PTRDIFF_MAX ? malloc(sizeof *event + size) : NULL;

    if (!event)
        return -FI_ENOMEM;
    *event = (struct event){.type = type, .error = error, .size = size};
    memcpy(event->entry, entry, size);
    pthread_mutex_lock(&eq->mutex);
    if (eq->bell >= 0 && is_empty(eq))
        rs_fd_signal(eq->bell);
    rs_list_append(error ? &eq->errors : &eq->events, &event->in_queue);
    pthread_mutex_unlock(&eq->mutex);
    return 0;
}

static void remove_event(struct rs_eq *eq, struct event *event)
{
    rs_list_unlink(&event->in_queue);
    free(event);
    if (eq->bell >= 0 && is_empty(eq))
        rs_fd_drain(eq->bell);
}

int rs_eq_post(struct rs_eq *eq, uint32_t type, const void *entry, size_t size)
{
    return add_event(eq, type, 0, entry, size);
}

int rs_eq_post_error(struct rs_eq *eq, const struct fi_eq_entry *entry, int error)
{
    return add_event(eq, 0, error, entry, sizeof *entry);
}

static ssize_t take_event(struct rs_eq *eq, uint32_t *type, void *entry, size_t room, bool peek)
{
    struct event *event = first_of(&eq->events);
    size_t size;

    if (!rs_list_empty(&eq->errors))
        return -FI_EAVAIL;
    if (!event)
        return -FI_EAGAIN;
    /* With no buffer at all, the caller wants the type alone. */
    size = entry || room > 0 ? event->size : 0;
    if (size > (entry ? room : 0))
        return -FI_ETOOSMALL;
    if (type)
        *type = event->type;
    if (entry)
        memcpy(entry, event->entry, size);
    if (!peek)
        remove_event(eq, event);
    return (ssize_t)size;
}

static ssize_t read_event(struct fid_eq *fid, uint32_t *type, void *entry, size_t room,
                          uint64_t flags)
{
    struct rs_eq *eq = rs_eq_of(&fid->fid);
    ssize_t result;

    pthread_mutex_lock(&eq->mutex);
    result = take_event(eq, type, entry, room, flags & FI_PEEK);
    pthread_mutex_unlock(&eq->mutex);
    return result;
}

static void report_error(const struct rs_eq *eq, const struct event *event,
                         struct fi_eq_err_entry *report)
{
    bool has_size = rs_fabric_speaks(eq->fabric, 1, 5);
    struct fi_eq_entry entry;

    memcpy(&entry, event->entry, sizeof entry);
    report->fid = entry.fid;
    report->context = entry.context;
    report->data = entry.data;
    report->err = report->prov_errno = event->error;
    if (!has_size || report->err_data_size == 0)
        report->err_data = NULL;
    if (has_size)
        report->err_data_size = 0;
}

static ssize_t read_error(struct fid_eq *fid, struct fi_eq_err_entry *report, uint64_t flags)
{
    struct rs_eq *eq = rs_eq_of(&fid->fid);
    ssize_t result = -FI_EAGAIN;
    struct event *event;

    if (!report)
        return -FI_EINVAL;
    pthread_mutex_lock(&eq->mutex);
    event = first_of(&eq->errors);
    if (event) {
        report_error(eq, event, report);
        result = sizeof *report;
        if (!(flags & FI_PEEK))
            remove_event(eq, event);
    }
    pthread_mutex_unlock(&eq->mutex);
    return result;
}

static ssize_t write_event(struct fid_eq *fid, uint32_t type, const void *entry, size_t size,
                           RS_UNUSED uint64_t flags)
{
    int result = entry ? rs_eq_post(rs_eq_of(&fid->fid), type, entry, size) : -FI_EINVAL;

    return result < 0 ? result : (ssize_t)size;
}

/* False once the deadline has passed or a signal has arrived. */
static bool wait_for_bell(const struct rs_eq *eq, rs_time deadline)
{
    struct pollfd bell = {.fd = eq->bell, .events = POLLIN};
    rs_time now = rs_now();
    rs_time left = deadline - now;
    struct timespec timeout = {(time_t)(left / RS_SECOND), (long)(left % RS_SECOND)};

    return now < deadline && ppoll(&bell, 1, deadline == RS_NEVER ? NULL : &timeout, NULL) > 0;
}

static ssize_t wait_and_read(struct fid_eq *fid, uint32_t *type, void *entry, size_t room,
                             int timeout, uint64_t flags)
{
    struct rs_eq *eq = rs_eq_of(&fid->fid);
    rs_time deadline = rs_deadline_after(timeout);
    ssize_t result;

    if (eq->wait_kind == FI_WAIT_NONE)
        return -FI_EINVAL;
    do
        result = read_event(fid, type, entry, room, flags);
    while (result == -FI_EAGAIN && wait_for_bell(eq, deadline));
    return result;
}

static const char *describe_error(RS_UNUSED struct fid_eq *fid, int error,
                                  RS_UNUSED const void *error_data, char *buffer, size_t size)
{
    return rs_error_text(error, NULL, buffer, size);
}

int rs_eq_try_wait(struct rs_eq *eq)
{
    bool empty;

    if (eq->wait_kind != FI_WAIT_FD)
        return -FI_EINVAL;
    pthread_mutex_lock(&eq->mutex);
    empty = is_empty(eq);
    pthread_mutex_unlock(&eq->mutex);
    return empty ? 0 : -FI_EAGAIN;
}

int rs_eq_bind(struct rs_eq **slot, struct fid *fid)
{
    if (*slot || !rs_object_is(fid, FI_CLASS_EQ))
        return -FI_EINVAL;
    *slot = rs_eq_of(fid);
    atomic_fetch_add(&(*slot)->users, 1);
    return 0;
}

void rs_eq_release(struct rs_eq *eq)
{
    if (eq)
        atomic_fetch_sub(&eq->users, 1);
}

static int control_eq(struct fid *fid, int command, void *argument)
{
    struct rs_eq *eq = rs_eq_of(fid);

    if (command != FI_GETWAIT && command != FI_GETWAITOBJ)
        return -FI_ENOSYS;
    if (!argument)
        return -FI_EINVAL;
    if (command == FI_GETWAITOBJ)
        *(enum fi_wait_obj *)argument = eq->wait_kind;
    else if (eq->wait_kind == FI_WAIT_FD)
        *(int *)argument = eq->bell;
    else
        return -FI_ENODATA;
    return 0;
}

static int close_eq(struct fid *fid)
{
    struct rs_eq *eq = rs_eq_of(fid);

    if (eq->fabric->fork_generation != rs_fork_generation())
        return 0;
    if (atomic_load(&eq->users) > 0)
        return -FI_EBUSY;
    rs_list_splice(&eq->events, &eq->errors);
    rs_list_each(member, &eq->events)
        free(rs_container_of(member, struct event, in_queue));
    rs_fd_close(&eq->bell);
    pthread_mutex_destroy(&eq->mutex);
    atomic_fetch_sub(&eq->fabric->users, 1);
    free(eq);
    return 0;
}

static struct fi_ops object_ops = RS_OBJECT_OPS(close_eq, rs_no_bind, control_eq);

static struct fi_ops_eq eq_ops = {
    .size = sizeof eq_ops,
    .read = read_event,
    .readerr = read_error,
    .write = write_event,
    .sread = wait_and_read,
    .strerror = describe_error,
};

static int open_bell(struct rs_eq *eq, enum fi_wait_obj kind)
{
    eq->wait_kind = kind == FI_WAIT_UNSPEC ? FI_WAIT_FD : kind;
    eq->bell = -1;
    if (kind == FI_WAIT_NONE)
        return 0;
    if (eq->wait_kind != FI_WAIT_FD && kind != FI_WAIT_YIELD)
        return -FI_ENOSYS;
    eq->bell = rs_fd_event();
    return eq->bell < 0 ? eq->bell : 0;
}

int rs_eq_open(struct fid_fabric *fabric, struct fi_eq_attr *attr, struct fid_eq **opened,
               void *context)
{
    struct rs_eq *eq;
    int result;

    if (!attr)
        return -FI_EINVAL;
    if (attr->flags & ~(FI_WRITE | FI_AFFINITY))
        return -FI_EBADFLAGS;
    eq = calloc(1, sizeof *eq);
    if (!eq)
        return -FI_ENOMEM;
    result = open_bell(eq, attr->wait_obj);
    if (result < 0) {
        free(eq);
        return result;
    }
    eq->fid = (struct fid_eq){{FI_CLASS_EQ, context, &object_ops}, &eq_ops};
    eq->fabric = rs_fabric_of(fabric);
    pthread_mutex_init(&eq->mutex, NULL);
    rs_list_init(&eq->events);
    rs_list_init(&eq->errors);
    atomic_fetch_add(&eq->fabric->users, 1);
    *opened = &eq->fid;
    return 0;
}
