#include "front/ofi/extras/poll_set.h"

#include <stdlib.h>

#include "front/ofi/completion/cntr.h"
#include "front/ofi/completion/cq.h"

/* It holds its queue or counter open. */
struct member {
    struct rs_list in_set;
    struct fid *fid;
    atomic_size_t *users;
    uint64_t successes, errors; /* of a counter, when it was added or last reported */
};

struct poll_set {
    struct fid_poll fid;
    struct rs_domain *domain;
    struct rs_list members;
};

static struct poll_set *set_of(struct fid *fid)
{
    return rs_container_of(fid, struct poll_set, fid.fid);
}

static struct member *member_entry(struct rs_list *entry)
{
    return rs_container_of(entry, struct member, in_set);
}

static struct member *find_member(const struct poll_set *set, const struct fid *fid)
{
    rs_list_each(entry, &set->members)
        if (member_entry(entry)->fid == fid)
            return member_entry(entry);
    return NULL;
}

static bool take_news(struct member *member)
{
    if (member->fid->fclass == FI_CLASS_CQ)
        return rs_queue_first(&rs_cq_of(member->fid)->queue);

    const struct rs_counter *counter = &rs_cntr_of(member->fid)->counter;
    bool news = member->successes != counter->successes || member->errors != counter->errors;

    member->successes = counter->successes;
    member->errors = counter->errors;
    return news;
}

/* Those that are reported go to the back, so that a short array starves nobody. */
static int report_news(struct poll_set *set, void **contexts, int room)
{
    struct rs_list reported;
    int count = 0;

    rs_list_init(&reported);
    rs_list_each(entry, &set->members) {
        if (count < room && take_news(member_entry(entry))) {
            contexts[count++] = member_entry(entry)->fid->context;
            rs_list_unlink(entry);
            rs_list_append(&reported, entry);
        }
    }
    rs_list_splice(&set->members, &reported);
    return count;
}

static int poll_members(struct fid_poll *fid, void **contexts, int room)
{
    struct poll_set *set = set_of(&fid->fid);
    struct rs_worker *worker = &set->domain->worker;

    if (room < 0 || (room > 0 && !contexts))
        return -FI_EINVAL;
    rs_worker_enter(worker);
    bool moved = rs_worker_poll(worker);
    int count = report_news(set, contexts, room);
    rs_worker_leave_polled(worker, !moved && count == 0);
    return count;
}

static int admit(struct poll_set *set, struct fid *fid, atomic_size_t *users)
{
    if (find_member(set, fid))
        return -FI_EALREADY;

    struct member *member = malloc(sizeof *member);
    if (!member)
        return -FI_ENOMEM;
    *member = (struct member){.fid = fid, .users = users};
    take_news(member);
    atomic_fetch_add(users, 1);
    rs_list_append(&set->members, &member->in_set);
    return 0;
}

static int add_member(struct fid_poll *fid, struct fid *other, uint64_t flags)
{
    struct poll_set *set = set_of(&fid->fid);
    bool is_queue = rs_object_is(other, FI_CLASS_CQ);

    if (flags)
        return -FI_EBADFLAGS;
    if (!is_queue && !rs_object_is(other, FI_CLASS_CNTR))
        return -FI_EINVAL;
    if ((is_queue ? rs_cq_of(other)->domain : rs_cntr_of(other)->domain) != set->domain)
        return -FI_EDOMAIN;
    rs_worker_enter_control(&set->domain->worker);
    int result = admit(set, other, is_queue ? &rs_cq_of(other)->users : &rs_cntr_of(other)->users);
    rs_worker_leave_control(&set->domain->worker);
    return result;
}

static int remove_member(struct fid_poll *fid, struct fid *other, uint64_t flags)
{
    struct poll_set *set = set_of(&fid->fid);

    if (flags)
        return -FI_EBADFLAGS;
    if (rs_worker_inherited(&set->domain->worker))
        return 0;
    rs_worker_enter_control(&set->domain->worker);
    struct member *member = find_member(set, other);
    if (member)
        rs_list_unlink(&member->in_set);
    rs_worker_leave_control(&set->domain->worker);
    if (!member)
        return -FI_ENOENT;
    atomic_fetch_sub(member->users, 1);
    free(member);
    return 0;
}

static int close_set(struct fid *fid)
{
    struct poll_set *set = set_of(fid);

    if (rs_worker_inherited(&set->domain->worker))
        return 0;
    if (!rs_list_empty(&set->members))
        return -FI_EBUSY;
    atomic_fetch_sub(&set->domain->users, 1);
    free(set);
    return 0;
}

static struct fi_ops object_ops = RS_OBJECT_OPS(close_set, rs_no_bind, rs_no_control);

static struct fi_ops_poll poll_ops = {
    .size = sizeof poll_ops,
    .poll = poll_members,
    .poll_add = add_member,
    .poll_del = remove_member,
};

int rs_poll_set_open(struct fid_domain *domain, struct fi_poll_attr *attr, struct fid_poll **opened)
{
    if (attr && attr->flags)
        return -FI_EBADFLAGS;

    struct poll_set *set = calloc(1, sizeof *set);
    if (!set)
        return -FI_ENOMEM;
    set->fid = (struct fid_poll){{FI_CLASS_POLL, NULL, &object_ops}, &poll_ops};
    set->domain = rs_domain_of(domain);
    rs_list_init(&set->members);
    atomic_fetch_add(&set->domain->users, 1);
    *opened = &set->fid;
    return 0;
}
