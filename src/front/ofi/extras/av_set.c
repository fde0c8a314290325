#include "front/ofi/extras/av_set.h"

#include <stdlib.h>
#include <string.h>

/* Every set supports every collective, so the flags that name some change nothing. */
#define SET_FLAGS                                                                           \
    (FI_UNIVERSE | FI_BARRIER_SET | FI_BROADCAST_SET | FI_ALLTOALL_SET | FI_ALLREDUCE_SET | \
     FI_ALLGATHER_SET | FI_REDUCE_SCATTER_SET | FI_REDUCE_SET | FI_SCATTER_SET | FI_GATHER_SET)

static struct rs_av_set *set_of(const struct fid_av_set *fid)
{
    return rs_container_of(fid, struct rs_av_set, fid);
}

const struct rs_av_set *rs_av_set_of(const struct fid_av_set *fid, const struct rs_av *av)
{
    return fid && rs_object_is(&fid->fid, FI_CLASS_AV_SET) && set_of(fid)->av == av ? set_of(fid)
                                                                                    : NULL;
}

static bool has(const struct rs_av_set *set, fi_addr_t address)
{
    return address < set->has_count && set->has[address];
}

/* A set holds an address once, so room for all addresses below a bound is all that it can need. */
static bool make_room(struct rs_av_set *set, size_t bound)
{
    if (bound <= set->has_count)
        return true;

    size_t count = rs_max(bound, 2 * set->has_count);
    fi_addr_t *addresses = reallocarray(set->addresses, count, sizeof *addresses);
    if (!addresses)
        return false;
    set->addresses = addresses;

    bool *flags = reallocarray(set->has, count, sizeof *flags);
    if (!flags)
        return false;
    memset(flags + set->has_count, 0, (count - set->has_count) * sizeof *flags);
    set->has = flags;
    set->has_count = count;
    return true;
}

static void append(struct rs_av_set *set, fi_addr_t address)
{
    set->addresses[set->count++] = address;
    set->has[address] = true;
}

static void close_gaps(struct rs_av_set *set)
{
    size_t kept = 0;

    for (size_t i = 0; i < set->count; i++)
        if (set->has[set->addresses[i]])
            set->addresses[kept++] = set->addresses[i];
    set->count = kept;
}

static int unite(struct fid_av_set *fid, const struct fid_av_set *other_fid)
{
    struct rs_av_set *set = set_of(fid);
    const struct rs_av_set *other = rs_av_set_of(other_fid, set->av);

    if (!other)
        return -FI_EINVAL;
    /* Not the other's room: two sets that take turns would double each other's. */
    size_t bound = 0;
    for (size_t i = 0; i < other->count; i++)
        bound = rs_max(bound, other->addresses[i] + 1);
    if (!make_room(set, bound))
        return -FI_ENOMEM;
    for (size_t i = 0; i < other->count; i++)
        if (!has(set, other->addresses[i]))
            append(set, other->addresses[i]);
    return 0;
}

static int filter(struct rs_av_set *set, const struct fid_av_set *other_fid, bool keep_shared)
{
    const struct rs_av_set *other = rs_av_set_of(other_fid, set->av);

    if (!other)
        return -FI_EINVAL;
    for (size_t i = 0; i < set->count; i++)
        set->has[set->addresses[i]] = has(other, set->addresses[i]) == keep_shared;
    close_gaps(set);
    return 0;
}

static int intersect(struct fid_av_set *fid, const struct fid_av_set *other)
{
    return filter(set_of(fid), other, true);
}

static int subtract(struct fid_av_set *fid, const struct fid_av_set *other)
{
    return filter(set_of(fid), other, false);
}

static int insert(struct fid_av_set *fid, fi_addr_t address)
{
    struct rs_av_set *set = set_of(fid);
    struct rs_worker *worker = &set->av->domain->worker;
    bool known;

    rs_worker_enter_control(worker);
    known = rs_name_table_name(&set->av->name_table, address);
    rs_worker_leave_control(worker);
    if (!known || has(set, address))
        return -FI_EINVAL;
    if (!make_room(set, address + 1))
        return -FI_ENOMEM;
    append(set, address);
    return 0;
}

static int remove_address(struct fid_av_set *fid, fi_addr_t address)
{
    struct rs_av_set *set = set_of(fid);

    if (!has(set, address))
        return -FI_EINVAL;
    set->has[address] = false;
    close_gaps(set);
    return 0;
}

/* A join needs no parent group, so this only has to differ from the address of every group. */
static int get_address(struct fid_av_set *fid, fi_addr_t *address)
{
    if (!address)
        return -FI_EINVAL;
    *address = (fi_addr_t)(uintptr_t)fid | UINT64_C(3) << 62;
    return 0;
}

static int close_set(struct fid *fid)
{
    struct rs_av_set *set = rs_container_of(fid, struct rs_av_set, fid.fid);

    atomic_fetch_sub(&set->av->users, 1);
    free(set->addresses);
    free(set->has);
    free(set);
    return 0;
}

static struct fi_ops object_ops = RS_OBJECT_OPS(close_set, rs_no_bind, rs_no_control);

static struct fi_ops_av_set set_ops = {
    .size = sizeof set_ops,
    .set_union = unite,
    .intersect = intersect,
    .diff = subtract,
    .insert = insert,
    .remove = remove_address,
    .addr = get_address,
};

static int add_range(struct rs_av_set *set, fi_addr_t first, fi_addr_t last, uint64_t stride)
{
    const struct rs_name_table *name_table = &set->av->name_table;

    if (first > last || stride == 0)
        return -FI_EINVAL;
    if (!make_room(set, name_table->end))
        return -FI_ENOMEM;
    for (fi_addr_t address = first; address <= last && address < name_table->end;
         address += rs_min(stride, name_table->end))
        if (rs_name_table_name(name_table, address))
            append(set, address);
    return 0;
}

static int add_first_members(struct rs_av_set *set, const struct fi_av_set_attr *attr)
{
    if (attr->flags & FI_UNIVERSE)
        return add_range(set, 0, FI_ADDR_NOTAVAIL, 1);
    if (attr->start_addr == FI_ADDR_NOTAVAIL || attr->end_addr == FI_ADDR_NOTAVAIL)
        return attr->start_addr == attr->end_addr ? 0 : -FI_EINVAL;
    return add_range(set, attr->start_addr, attr->end_addr, attr->stride);
}

int rs_av_set_open(struct fid_av *av, struct fi_av_set_attr *attr, struct fid_av_set **opened,
                   void *context)
{
    struct rs_av_set *set;
    int result;

    if (!attr || !opened || attr->comm_key_size > 0)
        return -FI_EINVAL;
    if (attr->flags & ~SET_FLAGS)
        return -FI_EBADFLAGS;
    set = calloc(1, sizeof *set);
    if (!set)
        return -FI_ENOMEM;
    set->fid = (struct fid_av_set){{FI_CLASS_AV_SET, context, &object_ops}, &set_ops};
    set->av = rs_av_of(&av->fid);
    atomic_fetch_add(&set->av->users, 1);
    rs_worker_enter_control(&set->av->domain->worker);
    result = add_first_members(set, attr);
    rs_worker_leave_control(&set->av->domain->worker);
    if (result < 0)
        close_set(&set->fid.fid);
    else
        *opened = &set->fid;
    return result;
}
