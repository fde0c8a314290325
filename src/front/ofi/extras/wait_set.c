#include "front/ofi/extras/wait_set.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/os/fd.h"
#include "core/core.h"
#include "front/ofi/fabric.h"

struct rs_wait_set {
    struct fid_wait fid;
    struct rs_fabric *fabric;
    pthread_mutex_t mutex;
    struct rs_list members;
    int descriptors; /* an epoll set of the members' bells and workers, and our own bell */
    int bell;        /* readable exactly while it is interrupted */
    bool interrupted;
};

static struct rs_wait_set *set_of(struct fid *fid)
{
    return rs_container_of(fid, struct rs_wait_set, fid.fid);
}

static struct rs_wait_member *member_entry(struct rs_list *entry)
{
    return rs_container_of(entry, struct rs_wait_member, in_set);
}

static enum rs_readiness survey(struct rs_wait_set *set)
{
    enum rs_readiness most = RS_QUIET;

    pthread_mutex_lock(&set->mutex);
    if (set->interrupted) {
        rs_fd_drain(set->bell);
        set->interrupted = false;
        most = RS_NEWS;
    }
    rs_list_each(entry, &set->members) {
        enum rs_readiness readiness = member_entry(entry)->look(member_entry(entry));

        if (readiness > most)
            most = readiness;
    }
    pthread_mutex_unlock(&set->mutex);
    return most;
}

int rs_wait_set_try(struct fid *fid)
{
    return survey(set_of(fid)) == RS_QUIET ? 0 : -FI_EAGAIN;
}

static int wait_for_news(struct fid_wait *fid, int timeout)
{
    struct rs_wait_set *set = set_of(&fid->fid);
    rs_time deadline = rs_deadline_after(timeout);

    for (;;) {
        enum rs_readiness readiness = survey(set);

        if (readiness == RS_NEWS)
            return 0;
        if (rs_now() >= deadline)
            return -FI_ETIMEDOUT;
        if (readiness == RS_QUIET)
            rs_block(set->descriptors, -1, deadline);
    }
}

/* The set watches each worker once. Were it to watch each member's FI_GETWAIT descriptor, the
 * kernel's limit on paths through nested epoll sets would refuse the 101st member of a domain. */
static bool needs_own_worker_watch(const struct rs_wait_set *set,
                                   const struct rs_wait_member *member)
{
    rs_list_each(entry, &set->members)
        if (member_entry(entry)->worker_fd == member->worker_fd)
            return false;
    return member->worker_fd >= 0;
}

/* These two need the mutex, and a member that is not on the list. */
static void unwatch(const struct rs_wait_set *set, const struct rs_wait_member *member)
{
    epoll_ctl(set->descriptors, EPOLL_CTL_DEL, member->bell, NULL);
    if (needs_own_worker_watch(set, member))
        epoll_ctl(set->descriptors, EPOLL_CTL_DEL, member->worker_fd, NULL);
}

static int watch(const struct rs_wait_set *set, const struct rs_wait_member *member)
{
    int result = rs_fd_watch(set->descriptors, member->bell);

    if (result == 0 && needs_own_worker_watch(set, member))
        result = rs_fd_watch(set->descriptors, member->worker_fd);
    if (result < 0)
        unwatch(set, member);
    return result;
}

int rs_wait_set_join(struct fid_wait *named, struct rs_wait_member *member)
{
    if (!named || !rs_object_is(&named->fid, FI_CLASS_WAIT))
        return -FI_EINVAL;

    struct rs_wait_set *set = set_of(&named->fid);

    pthread_mutex_lock(&set->mutex);
    int result = watch(set, member);
    if (result == 0) {
        member->set = set;
        rs_list_append(&set->members, &member->in_set);
    }
    pthread_mutex_unlock(&set->mutex);
    return result;
}

void rs_wait_set_leave(struct rs_wait_member *member)
{
    struct rs_wait_set *set = member->set;

    if (!set)
        return;
    pthread_mutex_lock(&set->mutex);
    rs_list_unlink(&member->in_set);
    unwatch(set, member);
    pthread_mutex_unlock(&set->mutex);
    member->set = NULL;
}

void rs_wait_set_interrupt(const struct rs_wait_member *member)
{
    struct rs_wait_set *set = member->set;

    if (!set)
        return;
    pthread_mutex_lock(&set->mutex);
    set->interrupted = true;
    rs_fd_signal(set->bell);
    pthread_mutex_unlock(&set->mutex);
}

int rs_wait_object_control(enum fi_wait_obj kind, int fd, int command, void *argument)
{
    if (command != FI_GETWAIT && command != FI_GETWAITOBJ)
        return -FI_ENOSYS;
    if (!argument)
        return -FI_EINVAL;
    if (command == FI_GETWAITOBJ)
        *(enum fi_wait_obj *)argument = kind;
    else if (kind == FI_WAIT_FD)
        *(int *)argument = fd;
    else
        return -FI_ENODATA;
    return 0;
}

static int control_set(struct fid *fid, int command, void *argument)
{
    return rs_wait_object_control(FI_WAIT_FD, set_of(fid)->descriptors, command, argument);
}

static void free_set(struct rs_wait_set *set)
{
    rs_fd_close(&set->descriptors);
    rs_fd_close(&set->bell);
    pthread_mutex_destroy(&set->mutex);
    atomic_fetch_sub(&set->fabric->users, 1);
    free(set);
}

static int close_set(struct fid *fid)
{
    struct rs_wait_set *set = set_of(fid);

    if (set->fabric->fork_generation != rs_fork_generation())
        return 0;
    pthread_mutex_lock(&set->mutex);
    bool busy = !rs_list_empty(&set->members);
    pthread_mutex_unlock(&set->mutex);
    if (busy)
        return -FI_EBUSY;
    free_set(set);
    return 0;
}

static struct fi_ops object_ops = RS_OBJECT_OPS(close_set, rs_no_bind, control_set);
static struct fi_ops_wait wait_ops = {.size = sizeof wait_ops, .wait = wait_for_news};

static int open_descriptors(struct rs_wait_set *set)
{
    set->descriptors = rs_fd_epoll();
    set->bell = rs_fd_event();
    if (set->descriptors < 0)
        return set->descriptors;
    return set->bell < 0 ? set->bell : rs_fd_watch(set->descriptors, set->bell);
}

int rs_wait_set_open(struct fid_fabric *fabric, struct fi_wait_attr *attr, struct fid_wait **opened)
{
    if (!attr)
        return -FI_EINVAL;
    if (attr->flags)
        return -FI_EBADFLAGS;
    if (attr->wait_obj != FI_WAIT_UNSPEC && attr->wait_obj != FI_WAIT_FD)
        return -FI_ENOSYS;

    struct rs_wait_set *set = calloc(1, sizeof *set);
    if (!set)
        return -FI_ENOMEM;
    set->fid = (struct fid_wait){{FI_CLASS_WAIT, NULL, &object_ops}, &wait_ops};
    set->fabric = rs_fabric_of(fabric);
    atomic_fetch_add(&set->fabric->users, 1);
    pthread_mutex_init(&set->mutex, NULL);
    rs_list_init(&set->members);

    int result = open_descriptors(set);
    if (result < 0)
        free_set(set);
    else
        *opened = &set->fid;
    return result;
}
