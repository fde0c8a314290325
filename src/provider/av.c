#include "provider/av.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "provider/eq.h"

enum { TEXT_SIZE = 32 + RS_CARD_ADDRESSES_MOST * RS_ADDRESS_TEXT_SIZE, RX_CONTEXT_BITS_MOST = 32 };

/* Returns 0 or a positive FI_E* code. */
static int insert_card(struct rs_av *av, const struct rs_card *card, fi_addr_t *address)
{
    *address = FI_ADDR_NOTAVAIL;
    if (rs_card_fault(card))
        return FI_EINVAL;
    *address = rs_roster_add(&av->roster, card);
    return *address == FI_ADDR_NOTAVAIL ? FI_ENOMEM : 0;
}

/* One line for a call, however many of its addresses are bad. */
static void explain_first_fault(const struct rs_card *cards, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const char *fault = rs_card_fault(&cards[i]);

        if (fault) {
            rs_say("fi_av_insert: address %zu of %zu is unusable: %s", i + 1, count, fault);
            return;
        }
    }
}

/* Returns what fi_av_insert does. */
static int insert_cards(struct rs_av *av, const struct rs_card *cards, size_t count,
                        fi_addr_t *addresses, int *errors, void *context)
{
    struct fi_eq_entry event = {.fid = &av->fid.fid, .context = context};
    int inserted = 0;

    for (size_t i = 0; i < count; i++) {
        fi_addr_t address;
        int error = insert_card(av, &cards[i], &address);

        inserted += !error;
        if (addresses)
            addresses[i] = address;
        if (errors)
            errors[i] = error;
        event.data = i;
        if (error && av->reports_events && rs_eq_post_error(av->eq, &event, error) < 0)
            return -FI_ENOMEM;
    }
    event.data = (uint64_t)inserted;
    return av->reports_events ? rs_eq_post(av->eq, FI_AV_COMPLETE, &event, sizeof event) : inserted;
}

static int insert(struct fid_av *fid, const void *names, size_t count, fi_addr_t *addresses,
                  uint64_t flags, void *context)
{
    struct rs_av *av = rs_av_of(&fid->fid);
    int *errors = flags & FI_SYNC_ERR ? context : NULL;
    int result;

    if (flags & ~(FI_MORE | FI_SYNC_ERR))
        return -FI_EBADFLAGS;
    if (count > INT_MAX || (count > 0 && !names))
        return -FI_EINVAL;
    if ((flags & FI_SYNC_ERR) && (!errors || av->reports_events))
        return -FI_EINVAL;
    if (av->reports_events && !av->eq)
        return -FI_ENOEQ;
    explain_first_fault(names, count);
    rs_loop_enter(&av->domain->loop);
    result = insert_cards(av, names, count, addresses, errors, context);
    rs_loop_leave(&av->domain->loop);
    return result;
}

static bool remove_address(struct rs_av *av, fi_addr_t address)
{
    const struct rs_card *stored = rs_roster_card(&av->roster, address);
    struct rs_card card;

    if (!stored)
        return false;
    card = *stored;
    rs_roster_remove(&av->roster, address);
    rs_list_each(member, &av->watchers) {
        struct rs_av_watcher *watcher = rs_container_of(member, struct rs_av_watcher, in_av);

        watcher->removed(watcher, address, &card);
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
    if (rs_loop_inherited(&av->domain->loop))
        return 0;
    rs_loop_enter(&av->domain->loop);
    for (size_t i = 0; i < count; i++)
        if (!remove_address(av, addresses[i]))
            result = -FI_EINVAL;
    rs_loop_leave(&av->domain->loop);
    return result;
}

/* Unlike fi_getname, this succeeds when it has to cut the name short. */
static int look_up(struct fid_av *fid, fi_addr_t address, void *name, size_t *size)
{
    struct rs_av *av = rs_av_of(&fid->fid);
    const struct rs_card *card;

    if (!size)
        return -FI_EINVAL;
    rs_loop_enter(&av->domain->loop);
    card = rs_roster_card(&av->roster, address);
    if (card)
        rs_copy_out(name, size, card, sizeof *card);
    rs_loop_leave(&av->domain->loop);
    return card ? 0 : -FI_EINVAL;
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

static const char *name_to_text(RS_UNUSED struct fid_av *fid, const void *name, char *buffer,
                                size_t *size)
{
    char text[TEXT_SIZE];

    describe_card(name, text);
    *size = (size_t)snprintf(buffer, buffer ? *size : 0, "%s", text) + 1;
    return buffer;
}

static int no_service(RS_UNUSED struct fid_av *fid, RS_UNUSED const char *node,
                      RS_UNUSED const char *service, RS_UNUSED fi_addr_t *address,
                      RS_UNUSED uint64_t flags, RS_UNUSED void *context)
{
    return -FI_ENOSYS;
}

static int no_service_range(RS_UNUSED struct fid_av *fid, RS_UNUSED const char *node,
                            RS_UNUSED size_t node_count, RS_UNUSED const char *service,
                            RS_UNUSED size_t service_count, RS_UNUSED fi_addr_t *addresses,
                            RS_UNUSED uint64_t flags, RS_UNUSED void *context)
{
    return -FI_ENOSYS;
}

static int no_set(RS_UNUSED struct fid_av *fid, RS_UNUSED struct fi_av_set_attr *attr,
                  RS_UNUSED struct fid_av_set **opened, RS_UNUSED void *context)
{
    return -FI_ENOSYS;
}

static int bind_av(struct fid *fid, struct fid *other, uint64_t flags)
{
    return flags ? -FI_EBADFLAGS : rs_eq_bind(&rs_av_of(fid)->eq, other);
}

static int close_av(struct fid *fid)
{
    struct rs_av *av = rs_av_of(fid);

    if (rs_loop_inherited(&av->domain->loop))
        return 0;
    if (atomic_load(&av->users) > 0)
        return -FI_EBUSY;
    rs_roster_destroy(&av->roster);
    rs_eq_release(av->eq);
    atomic_fetch_sub(&av->domain->users, 1);
    free(av);
    return 0;
}

static struct fi_ops object_ops = RS_OBJECT_OPS(close_av, bind_av, rs_no_control);

static struct fi_ops_av av_ops = {
    .size = sizeof av_ops,
    .insert = insert,
    .insertsvc = no_service,
    .insertsym = no_service_range,
    .remove = remove_addresses,
    .lookup = look_up,
    .straddr = name_to_text,
    .av_set = no_set,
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
    av->reports_events = attr->flags & FI_EVENT;
    rs_list_init(&av->watchers);
    if (attr->type == FI_AV_UNSPEC)
        attr->type = av->domain->av_type;
    atomic_fetch_add(&av->domain->users, 1);
    *opened = &av->fid;
    return 0;
}
