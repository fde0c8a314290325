#include "front/ofi/address/av.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "front/ofi/address/candidate.h"
#include "front/ofi/completion/eq.h"
#include "front/ofi/extras/av_set.h"
#include "front/ofi/format.h"

enum { TEXT_SIZE = 32 + RS_CARD_ADDRESSES_MOST * RS_ADDRESS_TEXT_SIZE, RX_CONTEXT_BITS_MOST = 32 };

/* One call that inserts addresses. */
struct insertion {
    struct rs_av *av;
    size_t count;
    fi_addr_t *addresses;
    uint64_t flags;
    void *context;
    struct rs_candidate *candidates;
};

static int begin_insertion(struct insertion *call)
{
    if (call->flags & ~(FI_MORE | FI_SYNC_ERR))
        return -FI_EBADFLAGS;
    if (call->count > INT_MAX)
        return -FI_EINVAL;
    if ((call->flags & FI_SYNC_ERR) && (!call->context || call->av->reports_events))
        return -FI_EINVAL;
    if (call->av->reports_events && !call->av->eq)
        return -FI_ENOEQ;
    call->candidates = calloc(rs_max(call->count, 1), sizeof *call->candidates);
    return call->candidates ? 0 : -FI_ENOMEM;
}

/* Returns 0 or a positive FI_E* code. */
static int admit(struct rs_av *av, const struct rs_candidate *candidate, fi_addr_t *address)
{
    *address = FI_ADDR_NOTAVAIL;
    if (candidate->fault)
        return FI_EINVAL;
    *address = rs_name_table_add(&av->name_table, &candidate->name);
    return *address == FI_ADDR_NOTAVAIL ? FI_ENOMEM : 0;
}

/* Returns what fi_av_insert does. */
static int admit_all(const struct insertion *call)
{
    struct rs_av *av = call->av;
    struct fi_eq_entry event = {.fid = &av->fid.fid, .context = call->context};
    int *errors = call->flags & FI_SYNC_ERR ? call->context : NULL;
    int inserted = 0;

    for (size_t i = 0; i < call->count; i++) {
        fi_addr_t address;
        int error = admit(av, &call->candidates[i], &address);

        inserted += !error;
        if (call->addresses)
            call->addresses[i] = address;
        if (errors)
            errors[i] = error;
        event.data = i;
        if (error && av->reports_events && rs_eq_post_error(av->eq, &event, error, NULL) < 0)
            return -FI_ENOMEM;
    }
    event.data = (uint64_t)inserted;
    return av->reports_events ? rs_eq_post(av->eq, FI_AV_COMPLETE, &event) : inserted;
}

/* One line for a call, however many of its addresses are bad. */
static void explain_first_fault(const struct insertion *call)
{
    for (size_t i = 0; i < call->count; i++) {
        if (call->candidates[i].fault) {
            rs_say("fi_av_insert: address %zu of %zu is unusable: %s", i + 1, call->count,
                   call->candidates[i].fault);
            return;
        }
    }
}

static int end_insertion(const struct insertion *call)
{
    int result;

    explain_first_fault(call);
    rs_worker_enter_control(&call->av->domain->worker);
    result = admit_all(call);
    rs_worker_leave_control(&call->av->domain->worker);
    free(call->candidates);
    return result;
}

static int insert(struct fid_av *fid, const void *names, size_t count, fi_addr_t *addresses,
                  uint64_t flags, void *context)
{
    struct insertion call = {rs_av_of(&fid->fid), count, addresses, flags, context, NULL};
    int result = count > 0 && !names ? -FI_EINVAL : begin_insertion(&call);

    if (result < 0)
        return result;
    rs_candidates_read(call.av->domain->address_format, names, count, call.candidates);
    return end_insertion(&call);
}

static int insert_range(struct fid_av *fid, const char *node, size_t node_count,
                        const char *service, size_t service_count, fi_addr_t *addresses,
                        uint64_t flags, void *context)
{
    struct insertion call = {rs_av_of(&fid->fid), 0, addresses, flags, context, NULL};
    int result;

    /* A card holds a secret, so no host name or port resolves to one. */
    if (!call.av->name_table.holds_ip_ports)
        return -FI_ENOSYS;
    if (!node || __builtin_mul_overflow(node_count, service_count, &call.count))
        return -FI_EINVAL;
    result = begin_insertion(&call);
    if (result < 0)
        return result;
    if (call.count > 0)
        rs_candidates_resolve(call.av->domain->address_format, node, node_count, service,
                              service_count, call.candidates);
    return end_insertion(&call);
}

static int insert_service(struct fid_av *fid, const char *node, const char *service,
                          fi_addr_t *address, uint64_t flags, void *context)
{
    return insert_range(fid, node, 1, service, 1, address, flags, context);
}

static bool remove_address(struct rs_av *av, fi_addr_t address)
{
    const union rs_name *stored = rs_name_table_name(&av->name_table, address);
    union rs_name name;

    if (!stored)
        return false;
    name = *stored;
    rs_name_table_remove(&av->name_table, address);
    rs_list_each(member, &av->watchers) {
        struct rs_av_watcher *watcher = rs_container_of(member, struct rs_av_watcher, in_av);

        watcher->removed(watcher, address, &name);
    }
    return true;
}

/* One bad address does not keep the others from being removed. */
static int remove_addresses(struct fid_av *fid, fi_addr_t *addresses, size_t count, uint64_t flags)
{
    struct rs_av *av = rs_av_of(&fid->fid);
    int result = 0;

    if (flags)
        return -FI_EBADFLAGS;
    if (count > 0 && !addresses)
        return -FI_EINVAL;
    if (rs_worker_inherited(&av->domain->worker))
        return 0;
    rs_worker_enter_control(&av->domain->worker);
    for (size_t i = 0; i < count; i++)
        if (!remove_address(av, addresses[i]))
            result = -FI_EINVAL;
    rs_worker_leave_control(&av->domain->worker);
    return result;
}

/* Unlike fi_getname, this succeeds when it has to cut the name short. */
static int look_up(struct fid_av *fid, fi_addr_t address, void *name, size_t *size)
{
    struct rs_av *av = rs_av_of(&fid->fid);
    const union rs_name *stored;

    if (!size)
        return -FI_EINVAL;
    rs_worker_enter_control(&av->domain->worker);
    stored = rs_name_table_name(&av->name_table, address);
    if (stored && av->name_table.holds_ip_ports)
        rs_format_copy_out(av->domain->address_format, &stored->ip_port, name, size);
    else if (stored)
        rs_copy_out(name, size, &stored->card, sizeof stored->card);
    rs_worker_leave_control(&av->domain->worker);
    return stored ? 0 : -FI_EINVAL;
}

/* The text ends up in logs, so it leaves out the secret. */
static void describe_card(const struct rs_card *card, char text[TEXT_SIZE])
{
    struct rs_ip ips[RS_CARD_ADDRESSES_MOST];
    char address[RS_ADDRESS_TEXT_SIZE];
    size_t count;

    snprintf(text, TEXT_SIZE, "fi_addr_ripstop://");
    if (!card || rs_card_fault(card)) {
        rs_append(text, TEXT_SIZE, "invalid");
        return;
    }
    count = rs_card_addresses(card, ips);
    if (count == 0)
        rs_append(text, TEXT_SIZE, ":%u", rs_card_port(card));
    for (size_t i = 0; i < count; i++)
        rs_append(text, TEXT_SIZE, "%s%s", i ? "," : "",
                  rs_ip_text(&ips[i], rs_card_port(card), address));
}

static void describe_ip_port(uint32_t format, const void *name, char text[TEXT_SIZE])
{
    struct rs_ip_port ip_port;

    if (rs_format_read(format, name, SIZE_MAX, &ip_port))
        snprintf(text, TEXT_SIZE, "fi_sockaddr://invalid");
    else
        rs_format_write(FI_ADDR_STR, &ip_port, text);
}

static const char *name_to_text(struct fid_av *fid, const void *name, char *buffer, size_t *size)
{
    const struct rs_av *av = rs_av_of(&fid->fid);
    char text[TEXT_SIZE];

    if (av->name_table.holds_ip_ports)
        describe_ip_port(av->domain->address_format, name, text);
    else
        describe_card(name, text);
    *size = (size_t)snprintf(buffer, buffer ? *size : 0, "%s", text) + 1;
    return buffer;
}

static int bind_av(struct fid *fid, struct fid *other, uint64_t flags)
{
    return flags ? -FI_EBADFLAGS : rs_eq_bind(&rs_av_of(fid)->eq, other);
}

static int close_av(struct fid *fid)
{
    struct rs_av *av = rs_av_of(fid);

    if (rs_worker_inherited(&av->domain->worker))
        return 0;
    if (atomic_load(&av->users) > 0)
        return -FI_EBUSY;
    rs_name_table_destroy(&av->name_table);
    if (av->eq)
        rs_eq_forget(av->eq, fid);
    rs_eq_release(av->eq);
    atomic_fetch_sub(&av->domain->users, 1);
    free(av);
    return 0;
}

static struct fi_ops object_ops = RS_OBJECT_OPS(close_av, bind_av, rs_no_control);

static struct fi_ops_av av_ops = {
    .size = sizeof av_ops,
    .insert = insert,
    .insertsvc = insert_service,
    .insertsym = insert_range,
    .remove = remove_addresses,
    .lookup = look_up,
    .straddr = name_to_text,
    .av_set = rs_av_set_open,
};

static int check_attributes(const struct fi_av_attr *attr)
{
    if (!attr || attr->type > FI_AV_TABLE || attr->rx_ctx_bits < 0 ||
        attr->rx_ctx_bits > RX_CONTEXT_BITS_MOST)
        return -FI_EINVAL;
    /* A name asks for a table that processes share. */
    if (attr->name)
        return -FI_ENOSYS;
    return attr->flags & ~(FI_EVENT | FI_SYMMETRIC) ? -FI_EBADFLAGS : 0;
}

int rs_av_open(struct fid_domain *domain, struct fi_av_attr *attr, struct fid_av **opened,
               void *context)
{
    int result = check_attributes(attr);
    struct rs_av *av;

    if (result < 0)
        return result;
    av = calloc(1, sizeof *av);
    if (!av)
        return -FI_ENOMEM;
    av->fid = (struct fid_av){{FI_CLASS_AV, context, &object_ops}, &av_ops};
    av->domain = rs_domain_of(domain);
    av->name_table.holds_ip_ports = rs_format_holds_ip_ports(av->domain->address_format);
    av->context_bits = (unsigned)attr->rx_ctx_bits;
    av->reports_events = attr->flags & FI_EVENT;
    rs_list_init(&av->watchers);
    if (attr->type == FI_AV_UNSPEC)
        attr->type = av->domain->av_type;
    atomic_fetch_add(&av->domain->users, 1);
    *opened = &av->fid;
    return 0;
}
